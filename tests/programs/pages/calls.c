/* System calls whose pointers lead into `arena`. */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "scene.h"

struct {
    char first[8], second[8];
    volatile long turns;
    struct iovec vector[2];
    struct msghdr message;
    struct pollfd waits[1];
    struct epoll_event events[4];
    struct timespec time;
    fd_set readable;
    struct stat status;
    int fds[2], ending, word, count;
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    char path[16];
    char bulk[300000];
} arena PAGE_ALIGNED;

static int line[2];

/* While the main thread sleeps, it writes five times, and works for too long to be stepped. */
static void *supply(void *unused)
{
    await_sleep(getpid());
    for (int i = 0; i < 5; i++)
        arena.turns = i + 1;
    for (volatile int i = 0; i < 3000000; i++)
        continue;
    CHECK(write(line[1], "0123456789abcdef", 16) == 16);
    return unused;
}

static pthread_t start_supplier(void)
{
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, line));
    return start(supply, NULL);
}

static void by_read(void)
{
    start_supplier();
    CHECK(read(line[0], arena.first, 8) == 8 && !memcmp(arena.first, "01234567", 8));
}

static void set_vector(void)
{
    arena.vector[0] = (struct iovec){arena.second, 8};
    arena.vector[1] = (struct iovec){arena.first, 8};
}

static void check_vector(void)
{
    CHECK(!memcmp(arena.second, "01234567", 8) && !memcmp(arena.first, "89abcdef", 8));
    CHECK(arena.vector[0].iov_base == arena.second);
}

static void by_readv(void)
{
    set_vector();
    start_supplier();
    CHECK(readv(line[0], arena.vector, 2) == 16);
    check_vector();
}

static void by_recvmsg(void)
{
    set_vector();
    arena.message = (struct msghdr){.msg_iov = arena.vector, .msg_iovlen = 2, .msg_flags = -1};
    start_supplier();
    CHECK(recvmsg(line[0], &arena.message, 0) == 16);
    CHECK(arena.message.msg_flags != -1 && arena.message.msg_iov == arena.vector);
    check_vector();
}

static void by_poll(void)
{
    start_supplier();
    arena.waits[0] = (struct pollfd){line[0], POLLIN};
    CHECK(poll(arena.waits, 1, 600000) == 1 && arena.waits[0].revents == POLLIN);
}

static void by_select(void)
{
    start_supplier();
    FD_SET(line[0], &arena.readable);
    FD_SET(line[1], &arena.readable);
    CHECK(select(line[1] + 1, &arena.readable, NULL, NULL, NULL) == 1);
    CHECK(FD_ISSET(line[0], &arena.readable) && !FD_ISSET(line[1], &arena.readable));
}

static void by_epoll(void)
{
    const int set = epoll_create1(0);

    start_supplier();
    CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, line[0], &(struct epoll_event){EPOLLIN, {.u64 = 77}}));
    CHECK(epoll_wait(set, arena.events, 4, -1) == 1 && arena.events[0].data.u64 == 77);
}

static void *wake(void *unused)
{
    await_sleep(getpid());
    for (volatile int i = 0; i < 3000000; i++)
        continue;
    pthread_mutex_lock(&arena.mutex);
    arena.word = 1;
    pthread_cond_broadcast(&arena.condition);
    pthread_mutex_unlock(&arena.mutex);
    return unused;
}

static void by_condition(void)
{
    pthread_condattr_t shared;

    pthread_condattr_init(&shared);
    pthread_condattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        arena.word = 0;
        pthread_cond_init(&arena.condition, is_shared ? &shared : NULL);
        pthread_mutex_lock(&arena.mutex);
        const pthread_t waker = start(wake, NULL);
        while (!arena.word)
            CHECK(!pthread_cond_wait(&arena.condition, &arena.mutex));
        pthread_mutex_unlock(&arena.mutex);
        pthread_join(waker, NULL);
    }
}

static void *count_under_lock(void *unused)
{
    for (int i = 0; i < 20; i++) {
        CHECK(!pthread_mutex_lock(&arena.mutex));
        arena.count++;
        sched_yield();
        CHECK(!pthread_mutex_unlock(&arena.mutex));
    }
    return unused;
}

static void by_inheriting_mutex(void)
{
    pthread_mutexattr_t kind;

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&arena.mutex, &kind);
    const pthread_t other = start(count_under_lock, NULL);
    count_under_lock(NULL);
    pthread_join(other, NULL);
    CHECK(arena.count == 40);
    CHECK(!syscall(SYS_futex, &arena.count, FUTEX_WAKE_OP_PRIVATE, 1, 1, &arena.word,
                   FUTEX_OP(FUTEX_OP_SET, 9, FUTEX_OP_CMP_EQ, 0)));
    CHECK(arena.word == 9);
}

static void *die_holding(void *unused)
{
    pthread_mutex_lock(&arena.mutex);
    return unused;
}

static void by_robust_mutex(void)
{
    pthread_mutexattr_t kind;

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&arena.mutex, &kind);
    pthread_join(start(die_holding, NULL), NULL);
    CHECK(pthread_mutex_trylock(&arena.mutex) == EOWNERDEAD);
}

static void by_small_calls(void)
{
    strcpy(arena.path, "/dev/zero");
    const int zeros = open(arena.path, O_RDONLY);

    CHECK(!pipe(arena.fds) && !stat(arena.path, &arena.status) && S_ISCHR(arena.status.st_mode));
    CHECK(write(arena.fds[1], arena.path, 9) == 9);
    CHECK(!ioctl(arena.fds[0], FIONREAD, &arena.count) && arena.count == 9);
    CHECK(!syscall(SYS_sched_rr_get_interval, 0, &arena.time));
    CHECK(read(zeros, arena.bulk, sizeof arena.bulk) == sizeof arena.bulk);
    CHECK(read(zeros, (void *)"constant", 8) == -1 && errno == EFAULT);
}

static void by_children(void)
{
    char *const arguments[] = {arena.path, "exit", NULL};
    pid_t child = fork();

    if (!child) {
        arena.turns = 5;
        _exit(pipe(arena.fds) ? 1 : 3);
    }
    CHECK(waitpid(child, &arena.ending, 0) == child && WEXITSTATUS(arena.ending) == 3);
    if (!(child = vfork())) {
        arena.turns = 6;
        _exit(4);
    }
    CHECK(waitpid(child, &arena.ending, 0) == child && WEXITSTATUS(arena.ending) == 4);
    CHECK(arena.turns == 6);
    strcpy(arena.path, "/proc/self/exe");
    CHECK(!posix_spawn(&child, arena.path, NULL, NULL, arguments, environ));
    CHECK(waitpid(child, &arena.ending, 0) == child && !arena.ending);
    execv(arena.path, arguments);
    CHECK(!"exec");
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void by_children_of_threads(void)
{
    start(idle, NULL);
    by_children();
}

static void do_nothing(void)
{
}

/* It sleeps in calls while the test arms and disarms, and each line ends one. */
static void by_input(void)
{
    start(idle, NULL);
    for (long turn = 1; puts("waiting") >= 0 && !fflush(stdout); turn++) {
        arena.waits[0] = (struct pollfd){0, POLLIN};
        CHECK(turn % 2 || (poll(arena.waits, 1, 600000) == 1 && arena.waits[0].revents));
        arena.first[0] = 0;
        const ssize_t got = read(0, arena.first, 1);
        if (!got)
            return;
        CHECK(got == 1 && arena.first[0] == '\n');
    }
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"read", by_read},
        {"readv", by_readv},
        {"recvmsg", by_recvmsg},
        {"poll", by_poll},
        {"select", by_select},
        {"epoll", by_epoll},
        {"condition", by_condition},
        {"inheriting_mutex", by_inheriting_mutex},
        {"robust_mutex", by_robust_mutex},
        {"small_calls", by_small_calls},
        {"children", by_children},
        {"children_of_threads", by_children_of_threads},
        {"input", by_input},
        {"exit", do_nothing},
        {0},
    };

    return play(scenes, argc, argv);
}
