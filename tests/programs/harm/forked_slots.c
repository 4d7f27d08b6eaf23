/* forked_slots SCENE: forks while `counter` is watched.
 *
 * "child": the child waits until all four of its slots are free, and the parent then adds 1.
 * "busy": one thread keeps forking, while the main thread and its vfork children count up. It
 * prints the number of writes. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../cases/case.h"

enum { SLOTS = 4, SECONDS = 2, PATIENCE_SECONDS = 20 };

volatile long counter;
static volatile int is_over;

static int count_free_slots(void)
{
    static long unused;
    const struct perf_event_attr slot = {.type = PERF_TYPE_BREAKPOINT,
                                         .size = sizeof slot,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = (unsigned long)&unused,
                                         .bp_len = sizeof unused,
                                         .exclude_kernel = 1};
    int events[SLOTS], count = 0;

    while (count < SLOTS &&
           (events[count] = syscall(SYS_perf_event_open, &slot, 0, -1, -1, 0)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(events[i]);
    return count;
}

static int wait_for_childs_slots(void)
{
    const time_t end = time(NULL) + PATIENCE_SECONDS;
    int status;

    if (!fork()) {
        while (count_free_slots() < SLOTS && time(NULL) < end)
            usleep(1000);
        _exit(count_free_slots() < SLOTS);
    }
    wait(&status);
    counter++;
    return status != 0;
}

static void *fork_until_over(void *unused)
{
    while (!is_over) {
        if (!fork()) {
            counter = -1;
            _exit(0);
        }
        wait(NULL);
        usleep(5000);
    }
    return unused;
}

static int count_beside_forks(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, fork_until_over, NULL);
    for (const time_t end = time(NULL) + SECONDS; time(NULL) < end;) {
        if (++counter % 4096 || vfork())
            continue;
        counter++;
        _exit(0);
    }
    is_over = 1;
    pthread_join(thread, NULL);
    fprintf(stderr, "writes=%ld\n", counter);
    return 0;
}

int main(int argc, char **argv)
{
    signal(SIGCHLD, strcmp(argv[1], "busy") ? SIG_DFL : SIG_IGN);
    ready(argc, argv);
    return strcmp(argv[1], "busy") ? wait_for_childs_slots() : count_beside_forks();
}
