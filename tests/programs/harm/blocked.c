/* Each thread waits in a call that a stop would end with EINTR. After ready(), main writes
 * `watched`, gets a signal that it ignores, and wakes them. It fails if any call did. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../cases/case.h"

enum { IN_EPOLL, IN_SIGTIMEDWAIT, IN_SEMOP, IN_RECV, IN_POLL, CALLS, HOUR = 3600 };

volatile long watched;
static int pair[2], semaphores;
static sigset_t wake;

static long block_in(long call)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    char byte;

    epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &event);
    switch (call) {
    case IN_EPOLL:
        return epoll_wait(poller, &event, 1, -1);
    case IN_SIGTIMEDWAIT:
        return sigtimedwait(&wake, NULL, &(struct timespec){.tv_sec = HOUR});
    case IN_SEMOP:
        return semaphores < 0 ? 0 : semop(semaphores, &(struct sembuf){.sem_op = -1}, 1);
    case IN_RECV:
        return recv(pair[0], &byte, 1, MSG_PEEK);
    default:
        return poll(&(struct pollfd){.fd = pair[0], .events = POLLIN}, 1, HOUR * 1000);
    }
}

static void *run(void *call)
{
    if (block_in((long)call) >= 0)
        return NULL;
    fprintf(stderr, "call %ld: %m\n", (long)call);
    return &wake;
}

int main(int argc, char **argv)
{
    pthread_t threads[CALLS];
    void *failed = NULL, *result;

    sigaddset(&wake, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wake, NULL);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR, 0},
               sizeof(struct timeval));
    semaphores = semget(IPC_PRIVATE, 1, 0600);
    for (long i = 0; i < CALLS; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    ready(argc, argv);

    watched = 1;
    for (int i = 0; i < CALLS; i++)
        pthread_kill(threads[i], SIGWINCH);
    watched = 2;
    pthread_kill(threads[IN_SIGTIMEDWAIT], SIGUSR1);
    semop(semaphores, &(struct sembuf){.sem_op = 1}, 1);
    send(pair[1], "", 1, 0);
    for (int i = 0; i < CALLS; i++)
        failed = !pthread_join(threads[i], &result) && result ? result : failed;
    semctl(semaphores, 0, IPC_RMID);
    return failed != NULL;
}
