/* Calls tick() CALLS times, from several threads and amid queued signals, which must all arrive in
 * order. Its children by fork, vfork and spawn call tick() too, and must live. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cases/case.h"

enum { THREADS = 3, EACH = 100, SIGNALS = 100 };

atomic_long ticks;
long spare[3];
static volatile int received, misplaced;

DISTINCT void tick(void)
{
    ticks++;
}

DISTINCT void idle(void)
{
    __asm__ volatile("nop");
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    misplaced |= !number || !context || info->si_value.sival_int != received++;
}

static void *run(void *expected)
{
    for (int i = 0; i < EACH; i++) {
        tick();
        idle();
    }
    while (received < (long)expected)
        usleep(1000);
    return NULL;
}

static int succeeds(pid_t child)
{
    int status;

    return waitpid(child, &status, 0) == child && !status;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int lived = 1;

    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    ready(argc, argv);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, (void *)(i ? 0L : SIGNALS));
    for (int i = 0; i < SIGNALS; i++) {
        pthread_sigqueue(threads[0], SIGRTMIN, (union sigval){i});
        if (i % 25)
            continue;

        const pid_t child = i % 50 ? fork() : vfork();
        if (!child) {
            idle();
            _exit(0);
        }
        lived &= succeeds(child) && !system("exit 0");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return !lived || misplaced;
}
