/* pestered SCENE: makes blocking calls whose results a tracer could change. Most scenes also send a
 * stream of a signal that the program ignores. It writes `watched` once, and fails if a call
 * returns anything unusual. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "../cases/case.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, #condition ": %m\n"), exit(1)))

enum { HAIL_MS = 60, TIMEOUT_MS = 150, MILLION = 1000000, SIZE = 1 << 20, PIECES = 4 };

/* On one page, so that page protection has to copy the buffer. */
volatile long watched __attribute__((section(".data.page"), aligned(64)));
static char beside[2 * PIECES + 1] __attribute__((section(".data.page")));
static char sent[SIZE], received[SIZE];
static int ends[2];

static void start_hail(void)
{
    const struct timespec period = {.tv_nsec = HAIL_MS * MILLION};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH};
    timer_t timer;

    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
    CHECK(!timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL));
}

static long milliseconds(void)
{
    struct timespec now;

    /* When the vDSO's clock_gettime is single-stepped under emulation, it retries for ever, because
     * each timer tick invalidates its reading. */
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec % MILLION * 1000 + now.tv_nsec / MILLION;
}

/* A timeout that starts anew at each signal never runs out. */
static void time_out(void)
{
    const struct timeval patience = {.tv_usec = TIMEOUT_MS * 1000};
    const int poller = epoll_create1(0);
    struct epoll_event event;
    sigset_t none;

    sigemptyset(&none);
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    start_hail();

    const long start = milliseconds();
    CHECK(epoll_wait(poller, &event, 1, TIMEOUT_MS) == 0);
    CHECK(milliseconds() - start >= TIMEOUT_MS);
    CHECK(sigtimedwait(&none, NULL, &(struct timespec){0, TIMEOUT_MS * MILLION}) < 0 &&
          errno == EAGAIN);
    CHECK(milliseconds() - start >= 2 * TIMEOUT_MS);
    CHECK(read(ends[0], received, 1) < 0 && errno == EAGAIN);
}

static void on_alarm(int signal)
{
    (void)signal;
}

/* A handler still ends a call, and cuts a write short. */
static void be_handled(void)
{
    const struct timeval period = {.tv_usec = 2 * TIMEOUT_MS * 1000};
    struct epoll_event event;

    CHECK(!pipe(ends) && !sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL));
    start_hail();
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) < 0 && errno == EINTR);

    const ssize_t written = write(ends[1], sent, SIZE);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(written > 0 && written == read(ends[0], received, SIZE));
}

/* This thread must not take the signal that has woken the caller. The tracer would then see no stop
 * of the caller. */
static void start_deaf(pthread_t *thread, void *(*run)(void *))
{
    sigset_t all, own;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &own);
    CHECK(!pthread_create(thread, NULL, run, NULL));
    pthread_sigmask(SIG_SETMASK, &own, NULL);
}

static void *drain(void *result)
{
    for (int piece = 0; piece < PIECES; piece++) {
        usleep(2 * HAIL_MS * 1000);
        for (ssize_t left = SIZE / PIECES, got; left; left -= got)
            CHECK((got = read(ends[0], received + (piece + 1) * (SIZE / PIECES) - left, left)) > 0);
    }
    return result;
}

static void mark_data(void)
{
    for (int i = 0; i < PIECES * PIECES; i++)
        sent[i * (SIZE / PIECES / PIECES) + i]++;
}

static void write_all(void)
{
    struct iovec parts[] = {{sent, 1000}, {sent, 0}, {sent + 1000, SIZE / 2}, {0}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
    pthread_t reader;

    parts[3] = (struct iovec){sent + 1000 + SIZE / 2, SIZE / 2 - 1000};
    start_hail();
    /* i386's libc sends through socketcall, whose arguments are in memory. */
    for (int way = 0; way < (sizeof(long) == 4 ? 2 : 3); way++) {
        mark_data();
        CHECK(!(way ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)));
        start_deaf(&reader, drain);
        CHECK((way == 0   ? write(ends[1], sent, SIZE)
               : way == 1 ? writev(ends[1], parts, 4)
                          : sendmsg(ends[1], &message, 0)) == SIZE);
        pthread_join(reader, NULL);
        for (int i = 0; i < PIECES * PIECES; i++)
            CHECK(received[i * (SIZE / PIECES / PIECES) + i] == way + 1);
    }
}

/* It sends all but the last piece, and hangs up. */
static void *feed(void *result)
{
    for (int piece = 0; piece < 2 * PIECES - 1; piece++) {
        CHECK(write(ends[1], sent + piece, 1) == 1);
        usleep(2 * HAIL_MS * 1000);
    }
    close(ends[1]);
    return result;
}

static void receive_all(void)
{
    pthread_t writer;

    strcpy(beside, "--------");
    strcpy(sent, "abcdefg");
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    start_hail();
    start_deaf(&writer, feed);
    /* i386's libc would use socketcall. */
    CHECK(syscall(SYS_recvfrom, ends[0], beside, PIECES, MSG_WAITALL, 0, 0) == PIECES);
    CHECK(syscall(SYS_recvfrom, ends[0], beside + PIECES, PIECES, MSG_WAITALL, 0, 0) == PIECES - 1);
    CHECK(!strcmp(beside, "abcdefg-"));
    pthread_join(writer, NULL);

    CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) && write(ends[1], sent, 1) == 1);
    CHECK(syscall(SYS_recvfrom, ends[0], beside, PIECES, MSG_WAITALL, 0, 0) == 1);
}

static void *write_once(void *result)
{
    CHECK(write(ends[1], sent, SIZE) == SIZE);
    return result;
}

int main(int argc, char **argv)
{
    pthread_t writer;
    int queued = 0;

    if (!strcmp(argv[1], "half_written")) {
        CHECK(!pipe(ends) && !pthread_create(&writer, NULL, write_once, NULL));
        while (!ioctl(ends[0], FIONREAD, &queued) && !queued)
            usleep(1000);
    }
    ready(argc, argv);
    if (queued) {
        drain(NULL);
        pthread_join(writer, NULL);
    } else if (!strcmp(argv[1], "timeouts")) {
        time_out();
    } else if (!strcmp(argv[1], "handled")) {
        be_handled();
    } else if (!strcmp(argv[1], "receives")) {
        receive_all();
    } else {
        write_all();
    }
    watched = 1;
    return 0;
}
