/* Counts until its input ends, and prints how far it got. Meanwhile signals keep coming; or, with
 * `pester`, a tracer keeps stopping it. */
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

enum { STOPS = 200, TURNS_PER_SIGNAL = 16, MICROSECONDS = 500 };

volatile long turns;
static _Atomic int is_over;

static void on_alarm(int signal)
{
    (void)signal;
}

static void pester(pid_t pid)
{
    ptrace(PTRACE_SEIZE, pid, 0, 0);
    for (int i = 1; i <= STOPS; i++) {
        usleep(MICROSECONDS);
        ptrace(PTRACE_INTERRUPT, pid, 0, 0);
        waitpid(pid, NULL, __WALL);
        ptrace(i == STOPS ? PTRACE_DETACH : PTRACE_CONT, pid, 0, 0);
    }
    _exit(0);
}

static void *await_end(void *is_pestered)
{
    if (!is_pestered)
        getchar();
    else if (fork())
        wait(NULL);
    else
        pester(getppid());
    is_over = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    const struct itimerval soon = {.it_value.tv_usec = MICROSECONDS};
    char *is_pestered = strstr(argv[1], "pester");
    pthread_t waiter;

    ready(argc, argv);
    pthread_create(&waiter, NULL, await_end, is_pestered);
    signal(SIGALRM, on_alarm);
    while (!is_over)
        if (++turns % TURNS_PER_SIGNAL == 0 && !is_pestered)
            setitimer(ITIMER_REAL, &soon, NULL);
    printf("%ld\n", turns);
    return 0;
}
