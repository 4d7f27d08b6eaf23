/* A target that does as each line of its input says, and answers "done". */
#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

volatile long watched;
/* Each is far enough from the others to need a slot of its own. */
volatile long spare[6][8];
volatile int32_t pair[2] __attribute__((aligned(8)));
volatile char bytes[8] __attribute__((aligned(8)));

static DISTINCT void store(long count)
{
    while (count--)
        watched++;
}

static DISTINCT void store_half(long index, int32_t more)
{
    pair[index] += more;
}

static void pin(long cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

static void store_in_child(long count)
{
    const pid_t child = fork();

    if (!child) {
        store(count);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void obey(const char *verb, const char *word, long number)
{
    if (!strcmp(verb, "write"))
        store(number);
    else if (!strcmp(verb, "half") || !strcmp(verb, "same"))
        store_half(number, *verb == 'h');
    else if (!strcmp(verb, "byte"))
        bytes[number]++;
    else if (!strcmp(verb, "dumpable"))
        prctl(PR_SET_DUMPABLE, number);
    else if (!strcmp(verb, "become"))
        syscall(SYS_setresuid, number, number, number), prctl(PR_SET_DUMPABLE, 1);
    else if (!strcmp(verb, "pin"))
        pin(number);
    else if (!strcmp(verb, "fork"))
        store_in_child(number);
    else if (!strcmp(verb, "exec"))
        execl(word, word, NULL);
    else if (!strcmp(verb, "hostname"))
        (void)!sethostname(word, strlen(word));
}

int main(int argc, char **argv)
{
    char verb[16], word[256];

    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (argc > 2) {
        obey(argv[1], argv[2], atol(argv[2]));
        return 0;
    }
    printf("ready %p %d %d\n", (void *)&watched, getpid(), geteuid());
    while (scanf("%15s %255s", verb, word) == 2) {
        obey(verb, word, atol(word));
        puts("done");
    }
    return 0;
}
