/* diverted CHILDREN SIGNALS: the main thread waits in epoll_wait for one child after another. Each
 * sends that many signals and ends, all of which the process ignores. Another thread keeps changing
 * its mask, and so takes them first. With no children, a thread sends the signals during one long
 * wait, or with CHILDREN `busy` during many short ones. Prints how often a wait was cut short. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "asleep.h"

volatile long watched;

static void *change_mask(void *result)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    for (int i = 0; !watched; i++)
        pthread_sigmask(i % 2 ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL);
    return result;
}

static int count_failures(long signals)
{
    const int poller = epoll_create1(0);
    struct epoll_event event;
    int failures = 0;
    const pid_t child = fork();

    if (!child) {
        for (usleep(2000); signals--; usleep(1000))
            kill(getppid(), SIGWINCH);
        _exit(0);
    }
    do
        failures += epoll_wait(poller, &event, 1, 10) < 0;
    while (waitpid(child, NULL, WNOHANG) != child);
    close(poller);
    return failures;
}

static int ends[2];
static pthread_t changer;

static void *send_signals(void *count)
{
    sigset_t all;

    /* A busy thread could use up the calls that debugd follows before the wait has begun. */
    await_sleep(&(pid_t){getpid()});
    CHECK(!pthread_create(&changer, NULL, change_mask, NULL));
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    /* The first signals are so far apart that none tells of the next. */
    for (long i = 0; i < (long)count; i++) {
        usleep(i < 10 ? 30000 : 1000);
        kill(getpid(), SIGWINCH);
    }
    close(ends[1]);
    return NULL;
}

static int count_failures_of_waits(long signals, int timeout)
{
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    int failures = 0;

    CHECK(!pipe(ends) && !epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event));
    CHECK(!pthread_create(&(pthread_t){0}, NULL, send_signals, (void *)signals));
    for (int result; (result = epoll_wait(poller, &event, 1, timeout)) <= 0;)
        failures += result < 0;
    return failures;
}

int main(int argc, char **argv)
{
    int failures = 0;

    CHECK(argc == 3);
    if (!strtol(argv[1], NULL, 10))
        failures = count_failures_of_waits(strtol(argv[2], NULL, 10), *argv[1] == '0' ? -1 : 1);
    else
        CHECK(!pthread_create(&changer, NULL, change_mask, NULL));
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
        failures += count_failures(strtol(argv[2], NULL, 10));
    watched = 1;
    printf("%d failures\n", failures);
    return pthread_join(changer, NULL);
}
