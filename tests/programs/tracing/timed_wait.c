/* timed_wait CALL MILLISECONDS: a second thread waits until its timeout, in a call that any wake-up
 * fails. CALL is `epoll`, `signal`, `socket`, `connect`, `connect-unix`, `aio`, `io_uring`,
 * `select` or `ppoll` with a timeout in read-only memory,
 * `inline` for an epoll_wait that libc does not make, or `busy` for one that comes after a line of
 * input and many other calls.
 *
 * It prints that thread's id, and later how long it has waited. At each line on its input it prints
 * the time since the call. */
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/time_types.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "check.h"

volatile long watched;
static double start;
static bool is_busy;
static sem_t first_line;

static double milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The process stays, so that the test can attach. */
static void give_up(const char *call)
{
    printf("waited for no %s\n", call);
    pthread_exit(NULL);
}

/* The compiler may keep a value in an argument's register across such a call. */
static void wait_inline(long poller, long timeout)
{
#ifdef __x86_64__
    register long kept __asm__("r10") = timeout;
    long result = SYS_epoll_wait;

    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(kept)
                     : "D"(poller), "S"(&(struct epoll_event){0}), "d"(1)
                     : "rcx", "r11", "memory");
    CHECK(!result && kept == timeout);
#endif
}

static void wait_for_io_uring(struct timeval time)
{
    const struct __kernel_timespec timeout = {time.tv_sec, time.tv_usec * 1000};
    const struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&timeout};
    const long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});

    if (ring < 0)
        give_up("io_uring");
    CHECK(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                  &wait, sizeof wait) < 0 &&
          errno == ETIME);
}

static void wait_for_aio(struct timeval time)
{
    const struct timespec timeout = {time.tv_sec, time.tv_usec * 1000};
    unsigned long context = 0;

    if (syscall(SYS_io_setup, 1, &context))
        give_up("AIO");
    CHECK(!syscall(SYS_io_pgetevents, context, 1L, 1L, (char[32]){0}, &timeout, NULL));
}

static void wait_with_constant(const char *call, int fd, struct timeval time)
{
    struct timespec *timeout = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fd_set readable = {0};

    *timeout = (struct timespec){time.tv_sec, time.tv_usec * 1000};
    CHECK(!mprotect(timeout, 1, PROT_READ));
    FD_SET(fd, &readable);
    if (!strcmp(call, "ppoll"))
        CHECK(!syscall(SYS_ppoll, NULL, 0L, timeout, NULL, 0L));
    else
        CHECK(!syscall(SYS_pselect6, fd + 1L, &readable, NULL, NULL, timeout, NULL) &&
              !FD_ISSET(fd, &readable));
}

/* The first connection fills the listener's queue. The kernel picks the address. */
static void wait_to_connect(int domain, struct timeval time)
{
    struct sockaddr_in place = {domain, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    const int listener = socket(domain, SOCK_STREAM, 0), first = socket(domain, SOCK_STREAM, 0);
    const int second = socket(domain, SOCK_STREAM, 0);
    socklen_t size = sizeof place;

    CHECK(listener >= 0 && first >= 0 && second >= 0);
    CHECK(!bind(listener, address, domain == AF_UNIX ? sizeof place.sin_family : size));
    CHECK(!listen(listener, 0) && !getsockname(listener, address, &size));
    CHECK(!connect(first, address, size));
    CHECK(!setsockopt(second, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time));
    CHECK(connect(second, address, size) < 0 &&
          errno == (domain == AF_UNIX ? EAGAIN : EINPROGRESS));
}

static void *run(void *arguments)
{
    const char *call = ((char **)arguments)[1];
    const int timeout = (int)strtol(((char **)arguments)[2], NULL, 10), poller = epoll_create1(0);
    const struct timeval time = {timeout / 1000, timeout % 1000 * 1000L};
    sigset_t none;
    int ends[2];

    CHECK(!sigemptyset(&none) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time));
    printf("thread %d\n", gettid());
    if (is_busy) {
        sem_wait(&first_line);
        become_busy();
    }
    start = milliseconds();
    if (!strcmp(call, "epoll") || is_busy)
        CHECK(!epoll_wait(poller, &(struct epoll_event){0}, 1, timeout));
    else if (!strcmp(call, "signal"))
        CHECK(sigtimedwait(&none, NULL, &(struct timespec){time.tv_sec, time.tv_usec * 1000}) < 0 &&
              errno == EAGAIN);
    else if (!strcmp(call, "socket"))
        CHECK(recv(ends[0], &(char){0}, 1, 0) < 0 && errno == EAGAIN);
    else if (strstr(call, "connect"))
        wait_to_connect(strstr(call, "unix") ? AF_UNIX : AF_INET, time);
    else if (!strcmp(call, "select") || !strcmp(call, "ppoll"))
        wait_with_constant(call, ends[0], time);
    else if (!strcmp(call, "aio"))
        wait_for_aio(time);
    else if (!strcmp(call, "io_uring"))
        wait_for_io_uring(time);
    else
        wait_inline(poller, timeout);
    printf("waited %f\n", milliseconds() - start);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    setlinebuf(stdout);
    CHECK(argc > 2 && !sem_init(&first_line, 0, 0));
    is_busy = !strcmp(argv[1], "busy");
    CHECK(!pthread_create(&thread, NULL, run, argv));
    if (is_busy && getchar() != EOF)
        sem_post(&first_line);
    while (getchar() != EOF)
        printf("now %f\n", milliseconds() - start);
}
