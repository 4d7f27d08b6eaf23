/* Has a signal handler on an alternate stack, and fails if a call ends early for any other reason.
 * "writes" keeps a writer and a reader busy until a line comes. "waits" has the handler interrupt
 * epoll_wait, and then gets ignored signals in the same call. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cases/case.h"

#define CHECK(holds) ((holds) ? (void)0 : exit(fprintf(stderr, "line %d: %m\n", __LINE__)))

enum { SIZE = 1 << 20, PIECE = 4096, ROUNDS = 3 };

volatile long watched;
static int ends[2];
static _Atomic int waiter, waits;
static char bytes[SIZE];

static void on_signal(int signal)
{
    (void)signal;
    syscall(SYS_getppid);
}

static void use_alternate_stack(void)
{
    CHECK(!sigaltstack(&(stack_t){.ss_sp = malloc(SIZE), .ss_size = SIZE}, NULL));
}

static void *write_all(void *nothing)
{
    use_alternate_stack();
    for (;;)
        CHECK(write(ends[1], bytes, SIZE) == SIZE);
    return nothing;
}

/* Each piece wakes the writer, which is then awake inside its call. */
static void *read_all(void *nothing)
{
    for (char piece[PIECE];;)
        CHECK(read(ends[0], piece, PIECE) > 0);
    return nothing;
}

static void *wait_in_epoll(void *nothing)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    char byte;

    use_alternate_stack();
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event);
    waiter = gettid();
    for (int i = 0; i < 2 * ROUNDS; i++) {
        waits++;
        if (epoll_wait(poller, &event, 1, -1) < 0)
            CHECK(i % 2 == 0 && errno == EINTR);
        else
            CHECK(i % 2 == 1 && read(ends[0], &byte, 1) == 1);
    }
    return nothing;
}

/* Waits until the other thread is asleep in that turn's call, with no signal pending. */
static void await_sleep(int turn)
{
    char path[64], text[4096];

    while (waits < turn)
        sched_yield();
    snprintf(path, sizeof path, "/proc/self/task/%d/status", waiter);
    do {
        FILE *status = fopen(path, "r");

        CHECK(status);
        text[fread(text, 1, sizeof text - 1, status)] = 0;
        fclose(status);
    } while (!strstr(text, "(sleeping)") || !strstr(text, "SigPnd:\t0000000000000000"));
}

int main(int argc, char **argv)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    pthread_t thread;

    CHECK(argc > 1 && !pipe(ends) && !sigaction(SIGUSR1, &action, NULL));
    if (!strcmp(argv[1], "writes")) {
        pthread_create(&thread, NULL, write_all, NULL);
        pthread_create(&thread, NULL, read_all, NULL);
        ready(argc, argv);
        return 0;
    }
    pthread_create(&thread, NULL, wait_in_epoll, NULL);
    ready(argc, argv);
    for (int round = 0; round < ROUNDS; round++) {
        await_sleep(2 * round + 1);
        pthread_kill(thread, SIGUSR1);
        await_sleep(2 * round + 2);
        pthread_kill(thread, SIGWINCH);
        await_sleep(2 * round + 2);
        CHECK(write(ends[1], "", 1) == 1);
    }
    pthread_join(thread, NULL);
    watched = 1;
    return 0;
}
