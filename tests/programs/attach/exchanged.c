/* Run on one CPU, the last thread exchanges its inherited perf events with short-lived children,
 * and the kernel then takes its slots for free ones. It waits once more, and writes `full`. No
 * thread from before the first wait is left by then, since the kernel counts theirs correctly. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cases/case.h"

_Alignas(8) long long full[4], extra;
static pthread_t previous;
static char **arguments;

static void *do_nothing(void *unused)
{
    return unused;
}

static int seems_to_have_a_free_slot(void)
{
    const struct perf_event_attr slot = {.size = sizeof slot,
                                         .type = PERF_TYPE_BREAKPOINT,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = 4096,
                                         .bp_len = 1,
                                         .disabled = 1};

    return !close((int)syscall(SYS_perf_event_open, &slot, 0, -1, -1, 0));
}

static void *exchange_and_write(void *unused)
{
    pthread_join(previous, NULL);
    for (int i = 0; i < 5000 && !seems_to_have_a_free_slot(); i++) {
        pthread_t child;

        if (pthread_create(&child, NULL, do_nothing, NULL) || pthread_join(child, NULL))
            exit(1);
    }
    ready(2, arguments);
    for (int i = 0; i < 4; i++)
        *(volatile char *)&full[i] = 1;
    exit(0);
    return unused;
}

static void exit_in_favour_of(void *(*successor)(void *))
{
    pthread_t next;

    previous = pthread_self();
    if (pthread_create(&next, NULL, successor, NULL))
        exit(1);
    pthread_exit(NULL);
}

static void *wait_to_be_armed(void *unused)
{
    pthread_join(previous, NULL);
    ready(2, arguments);
    exit_in_favour_of(exchange_and_write);
    return unused;
}

int main(int argc, char **argv)
{
    arguments = argv;
    if (argc == 2)
        exit_in_favour_of(wait_to_be_armed);
    return 1;
}
