/* Writes `counter`, and then fails in the way that its argument names. */
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))

volatile int counter;
static volatile int zero;
static int *volatile pointer;
static void (*volatile callback)(void);
static sigjmp_buf recovery;

FUNCTION void read_it(void)
{
    zero = *pointer; /* READ */
}

FUNCTION void write_it(void)
{
    *pointer = 1; /* WRITE */
}

FUNCTION void call_it(void)
{
    callback();
    zero = 0;
}

FUNCTION void divide(void)
{
    zero = counter / zero; // NOLINT: on purpose
}

FUNCTION void check(void)
{
    assert(counter == 7);
}

FUNCTION void free_twice(void)
{
    pointer = malloc(24);
    free(pointer);
    free(pointer);
    zero = 0;
}

FUNCTION int recurse(int depth)
{
    volatile char frame[100] = {0};

    return zero ? 0 : recurse(depth + 1) + frame[depth % 100];
}

FUNCTION void *in_thread(void *argument)
{
    pthread_setname_np(pthread_self(), "doomed");
    read_it();
    return argument;
}

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void survive(void)
{
    signal(SIGSEGV, recover);
    signal(SIGABRT, SIG_IGN);
    if (!sigsetjmp(recovery, 1))
        read_it();
    raise(SIGABRT);
    counter = 2;
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    pthread_t thread;

    if (argc > 2 && puts("ready") && !fflush(stdout))
        getchar();
    counter = 1;
    pointer = (int *)(uintptr_t)(strstr(way, "wild") ? 0x4141414141414140 : 8);
    callback = (void (*)(void))(uintptr_t)pointer;
    if (strstr(way, "child") && fork())
        return wait(NULL) < 0;
    if (strstr(way, "read"))
        read_it();
    if (strstr(way, "write"))
        write_it();
    if (strstr(way, "call"))
        call_it();
    if (strstr(way, "divide"))
        divide();
    if (strstr(way, "assert"))
        check();
    if (strstr(way, "free"))
        free_twice();
    if (strstr(way, "abort"))
        abort();
    if (strstr(way, "recurse"))
        recurse(0);
    if (strstr(way, "task") && !pthread_create(&thread, NULL, in_thread, NULL))
        pthread_join(thread, NULL);
    if (strstr(way, "survive"))
        survive();
    return 0;
}
