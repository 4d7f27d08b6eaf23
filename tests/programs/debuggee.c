/* The program that the tests debug with gdb and lldb. The argument chooses what it does. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long counter, spins;
volatile int flag;
__thread int own = 7;
char pattern[300000];
struct ledger {
    long total;
} *ledger;

volatile union {
    struct {
        short left, right;
    };
    int both;
} pair;

double twice(double x)
{
    return 2 * x;
}

void bump(long value)
{
    counter = value;
}

static void *worker(void *unused)
{
    own = 9;
    bump(-1); /* IN THE THREAD */
    return unused;
}

static void on_signal(int number)
{
    flag = number;
}

static int count(void)
{
    volatile int local = 0;
    pthread_t thread;

    for (long i = 1; i <= 1000; i++)
        bump(i);
    local = flag + 5;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    return local - 2;
}

static void *spin(void *unused)
{
    while (!flag)
        spins++;
    return unused;
}

static int run_beside(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, spin, NULL);
    for (long i = 1; i <= 3; i++)
        bump(i);
    flag = 1;
    return pthread_join(thread, NULL);
}

static int loop(void)
{
    ledger = calloc(1, sizeof *ledger);
    /* clang-format off */
    for (long i = 0; i < 200000000; i++) spins += i & 1;
    for (volatile int i = 0; i < 50000000; i++) continue; /* gcc gives it several rows */
    /* clang-format on */
    ledger->total = spins; /* AFTER THE LOOP */
    return 0;
}

static int touch(void)
{
    int ends[2];

    flag = 0;
    counter = flag; /* READS */
    pair.both = 0x10001;
    pair.both = 0x10002;
    pair.both = 0x20002;
    if (pipe(ends) || write(ends[1], "x", 1) != 1 || read(ends[0], pattern, 1) != 1)
        return 1;
    return 0;
}

static int spawn(char *program, int shares_memory)
{
    int status;

    if (!(shares_memory ? vfork()
                        : fork())) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        execl(program, program, "count", NULL);
        _exit(1);
    }
    wait(&status);
    bump(-2);
    return WEXITSTATUS(status) + 10;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "count";

    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i / 7 % 3 ? i : i / 100);
    if (!strcmp(mode, "count"))
        return count();
    if (!strcmp(mode, "beside"))
        return run_beside();
    if (!strcmp(mode, "touch"))
        return touch();
    if (!strcmp(mode, "loop"))
        return loop();
    if (strstr(mode, "fork"))
        return spawn(argv[0], mode[0] == 'v');
    if (!strcmp(mode, "signal")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
        return flag == SIGUSR1;
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    printf("ready %d %s\n", argc, getenv("GREETING") ?: "");
    fflush(stdout);
    for (int letter; (letter = getchar()) != EOF;) {
        bump(letter);
        putchar(letter);
        fflush(stdout);
    }
    while (!strcmp(mode, "spin") && !flag)
        spins++;
    return 0;
}
