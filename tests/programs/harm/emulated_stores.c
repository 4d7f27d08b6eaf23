/* emulated_stores SCENE: the kernel stores to `watched.value` in place of the CPU, and the very
 * next instruction stores 7 there. It prints what the kernel has stored. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../cases/case.h"

enum { PAGE = 4096, UNSUPPORTED = 77 };

#define VSYSCALL_TIME 0xffffffffff600400

struct {
    char unwatched_page[PAGE];
    volatile long value;
    char rest[PAGE - sizeof(long)];
} watched __attribute__((aligned(PAGE)));

static volatile int status_at_fault = UNSUPPORTED;

static void on_fault(int signal)
{
    _exit(signal == SIGSEGV ? status_at_fault : 1);
}

static DISTINCT long store_table(volatile void *place)
{
    long value = 7;

    __asm__ volatile("sgdt (%2); xchg %0, %1"
                     : "+r"(value), "+m"(watched.value)
                     : "r"(place)
                     : "memory");
    return value;
}

static DISTINCT long store_time(volatile void *place)
{
    long value = 7, function = VSYSCALL_TIME;

    __asm__ volatile("call *%2; xchg %0, %1"
                     : "+b"(value), "+m"(watched.value), "+a"(function), "+D"(place)
                     :
                     : "memory");
    return value;
}

int main(int argc, char **argv)
{
    long (*const store)(volatile void *) = strstr(argv[1], "sgdt") ? store_table : store_time;

    signal(SIGSEGV, on_fault);
    store(watched.unwatched_page);
    status_at_fault = 1;
    ready(argc, argv);
    watched.value = -1;
    if (strstr(argv[1], "read-only")) {
        status_at_fault = 0;
        mprotect((void *)&watched.value, PAGE, PROT_READ);
    }
    fprintf(stderr, "stored %ld\n",
            store((volatile char *)&watched.value - (strstr(argv[1], "across") ? 4 : 0)));
    return !status_at_fault;
}
