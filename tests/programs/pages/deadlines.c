/* Threads block with a timeout, each with its buffer in `arena`. The program says so when half of
 * the time has passed, and fails if a call ends early. With the argument `timed` it also fails if
 * one takes as long as if it had started again. */
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>

#include "scene.h"

enum { TIMEOUT_MS = 2400 };
enum kind { POLL, POLL_FOR_INPUT, SLEEP, CLOCK_SLEEP, SLEEP_WITHOUT_REST, KINDS };

struct {
    struct pollfd never, input;
    struct timespec timeout, rests[KINDS];
} arena PAGE_ALIGNED = {.never.fd = -1,
                        .timeout = {TIMEOUT_MS / 1000, TIMEOUT_MS % 1000 * 1000000}};

static atomic_int tids[KINDS];
static int is_timed;

static long long now_in_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void *block(void *argument)
{
    const enum kind kind = (long)argument;
    const long long start = now_in_ms();

    tids[kind] = gettid();
    switch (kind) {
    case POLL_FOR_INPUT:
        CHECK(poll(&arena.input, 1, 1000 * TIMEOUT_MS) == 1 && arena.input.revents == POLLIN);
        return NULL;
    case POLL:
        CHECK(!poll(&arena.never, 1, TIMEOUT_MS));
        break;
    case SLEEP:
        CHECK(!syscall(SYS_nanosleep, &arena.timeout, &arena.rests[kind]));
        break;
    default:
        CHECK(!clock_nanosleep(CLOCK_MONOTONIC, 0, &arena.timeout,
                               kind == CLOCK_SLEEP ? &arena.rests[kind] : NULL));
    }

    const long long taken = now_in_ms() - start;
    printf("call %d took %lld ms\n", kind, taken);
    fflush(stdout);
    CHECK(taken >= TIMEOUT_MS && (!is_timed || taken < TIMEOUT_MS * 3 / 2));
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[KINDS];
    int ends[2];

    is_timed = !strcmp(argv[1], "timed");
    CHECK(!pipe(ends));
    arena.input = (struct pollfd){ends[0], .events = POLLIN};
    ready(argc, argv);
    for (long kind = 0; kind < KINDS; kind++) {
        threads[kind] = start(block, (void *)kind);
        while (!tids[kind])
            usleep(1000);
        await_sleep(tids[kind]);
    }
    usleep(TIMEOUT_MS * 1000 / 2);
    puts("half");
    fflush(stdout);
    for (int kind = KINDS; kind-- > 0;) {
        CHECK(kind != POLL_FOR_INPUT || write(ends[1], "", 1) == 1);
        CHECK(!pthread_join(threads[kind], NULL));
    }
    return 0;
}
