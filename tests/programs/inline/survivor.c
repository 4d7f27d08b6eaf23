/* survivor THREADS: stores and forks until its input ends, and checks its data all the while. It
 * forks once its stores are patched, and says so. At the end it checks that nothing slows them. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "patched.h"

enum { PAGE = 4096, THREADS_MAX = 4, BURST = 200, SLOTS = 4 };

/* Each thread also counts in a word of this page that is not watched. */
struct {
    volatile long counter;
    char gap[256];
    volatile long made[THREADS_MAX];
} __attribute__((aligned(PAGE))) page;

static volatile bool is_over;

__attribute__((noinline)) static void store_burst(long thread, long *made)
{
    for (int i = 0; i < BURST; i++) {
        CHECK(__atomic_fetch_add(&page.counter, 1, __ATOMIC_SEQ_CST) >= *made);
        CHECK(page.made[thread]++ == (*made)++);
    }
}

static void *run_thread(void *number)
{
    long made = 0;

    while (!is_over)
        store_burst((long)number, &made);
    return (void *)made;
}

/* Parent and child both write to the page, and neither may see the other's stores. */
static void fork_and_check(long *made)
{
    const pid_t child = *made / BURST % 2 ? fork() : (pid_t)syscall(SYS_fork);
    int status;

    CHECK(child >= 0);
    store_burst(0, made);
    if (!child) {
        memset(&page, 0xff, sizeof page);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && !status);
}

/* The kernel frees a slot a moment after its owner has died. */
static void await_free_slots(void)
{
    static long unwritten;
    const struct perf_event_attr slot = {.type = PERF_TYPE_BREAKPOINT,
                                         .size = sizeof slot,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = (uintptr_t)&unwritten,
                                         .bp_len = sizeof unwritten,
                                         .exclude_kernel = true,
                                         .exclude_hv = true};

    for (int i = 0; i < SLOTS; i++)
        while (syscall(SYS_perf_event_open, &slot, 0, -1, -1, 0) < 0 && errno == ENOSPC)
            usleep(1000);
}

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    pthread_t threads[THREADS_MAX];
    long made = 0, bursts = 0, others = 0;

    setlinebuf(stdout);
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, run_thread, (void *)i);
    puts("ready");
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0)) {
        store_burst(0, &made);
        /* Once it has begun to fork, it also goes on without patches. */
        const bool is_fast = is_patched(&page);
        bursts += is_fast || bursts;
        if (!bursts || bursts % (is_fast ? 8 : 64))
            continue;
        puts("forking");
        fork_and_check(&made);
    }
    await_free_slots();
    store_burst(0, &made);
    fork_and_check(&made);
    CHECK(!is_patched(&page));
    is_over = true;
    for (long i = 1; i < count; i++) {
        void *result;

        pthread_join(threads[i], &result);
        others += (long)result;
    }
    CHECK(page.counter == made + others);
    return 0;
}
