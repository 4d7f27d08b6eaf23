/* completions KIND SCENE: a thread waits for two requests, of which one has finished, while it
 * gets ignored signals. KIND is `aio`, `io_uring`, or `io_uring-wait` for a call that submits
 * nothing. The scenes are:
 *
 *   endless   the call has no timeout;
 *   timed     the second request never finishes, and the signals go on until the call times out;
 *   diverted  the signals are for the process, and another thread takes them first.
 *
 * It fails if the call returns early. */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "check.h"

enum { REQUESTS = 2, SIGNALS = 20, TIMEOUT_NS = 300000000 };

volatile long watched;
static volatile pid_t caller;
static _Atomic bool has_returned;
static int pipes[REQUESTS][2];
static const char *kind;
static const struct timespec *timeout;

static void give_up_if(bool is_forbidden)
{
    if (is_forbidden)
        exit(puts("forbidden") < 0);
}

static long wait_for_aio(void)
{
    struct io_event events[REQUESTS] = {0};
    aio_context_t context = 0;

    give_up_if(syscall(SYS_io_setup, REQUESTS, &context));
    for (int i = 0; i < REQUESTS; i++) {
        struct iocb request = {.aio_data = i + 1,
                               .aio_lio_opcode = IOCB_CMD_POLL,
                               .aio_fildes = pipes[i][0],
                               .aio_buf = POLLIN};

        CHECK(syscall(SYS_io_submit, context, 1L, &(struct iocb *){&request}) == 1);
    }
    caller = gettid();

    const long count = syscall(SYS_io_getevents, context, 2L, 2L, events, timeout);
    CHECK(events[0].data == 1 && events[1].data == (count == REQUESTS ? 2 : 0));
    return count;
}

static void *map_ring(int ring, off_t offset)
{
    void *start = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset);

    CHECK(start != MAP_FAILED);
    return start;
}

static long wait_for_io_uring(void)
{
    struct io_uring_params layout = {0};
    const struct io_uring_getevents_arg wait = {.ts = (uintptr_t)timeout};
    const int ring = (int)syscall(SYS_io_uring_setup, REQUESTS, &layout);
    long to_submit = REQUESTS;

    give_up_if(ring < 0);

    volatile uint32_t *words = map_ring(ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests = map_ring(ring, IORING_OFF_SQES);
    for (int i = 0; i < REQUESTS; i++) {
        requests[i] = (struct io_uring_sqe){
            .opcode = IORING_OP_POLL_ADD, .fd = pipes[i][0], .poll32_events = POLLIN};
        words[layout.sq_off.array / sizeof *words + i] = i;
    }
    words[layout.sq_off.tail / sizeof *words] = REQUESTS;
    if (strstr(kind, "wait"))
        to_submit -= syscall(SYS_io_uring_enter, ring, REQUESTS, 0, 0, NULL, 0L);
    caller = gettid();
    CHECK(syscall(SYS_io_uring_enter, ring, to_submit, REQUESTS,
                  IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &wait, sizeof wait) == to_submit);
    return words[layout.cq_off.tail / sizeof *words];
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *spin(void *result)
{
    while (!has_returned)
        continue;
    return result;
}

/* A thread of SCHED_BATCH preempts none when it wakes, and so has to wait for the spinning one. */
static void delay_wake_ups(pthread_t thread)
{
    cpu_set_t one = {0};
    pthread_t spinner;

    CPU_SET(sched_getcpu(), &one);
    CHECK(!pthread_create(&spinner, NULL, spin, NULL) &&
          !pthread_setaffinity_np(spinner, sizeof one, &one) &&
          !pthread_setaffinity_np(thread, sizeof one, &one) &&
          !pthread_setschedparam(thread, SCHED_BATCH, &(struct sched_param){0}));
}

static void *run(void *result)
{
    become_busy();

    const double start = now();
    const long finished = strcmp(kind, "aio") ? wait_for_io_uring() : wait_for_aio();
    CHECK(timeout ? finished == 1 && now() - start >= TIMEOUT_NS : finished == REQUESTS);
    has_returned = true;
    return result;
}

int main(int argc, char **argv)
{
    static const struct timespec limit = {.tv_nsec = TIMEOUT_NS};
    pthread_t thread;

    kind = argv[1];
    CHECK(argc > 2);
    timeout = strcmp(argv[2], "timed") ? NULL : &limit;
    CHECK(!pipe(pipes[0]) && !pipe(pipes[1]) && write(pipes[0][1], "", 1) == 1);
    CHECK(!pthread_create(&thread, NULL, run, NULL));
    while (!caller)
        usleep(1000);

    const bool is_diverted = !strcmp(argv[2], "diverted");
    if (is_diverted)
        delay_wake_ups(thread);
    for (int i = 0; timeout ? !has_returned : i < SIGNALS; i++, usleep(2000))
        CHECK(!(is_diverted ? kill(caller, SIGWINCH) : pthread_kill(thread, SIGWINCH)) || timeout);
    CHECK(write(pipes[1][1], "", 1) == 1 && !pthread_join(thread, NULL));
}
