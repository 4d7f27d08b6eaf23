/* Works out when a thread fell asleep in a call whose entry we did not see. */
#include "daemon/tracee/syscall/sleep_time.h"

#include <fcntl.h>
#include <sched.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/tracee/thread/tracee.h"

/* NTP makes the monotonic clock run slower than the scheduler's by at most half of this part. */
enum { DRIFT_DIVISOR = 1000 };

/* The file gives milliseconds, with six decimals. Returns 0 if the kernel has no such file. */
static uint64_t read_last_run(int dir, const char *name)
{
    AUTO_FREE char *text = proc_read(dir, name, NULL);
    const char *field = text ? strstr(text, "\nse.exec_start  ") : NULL;

    return field ? (uint64_t)(strtod(strchr(field, ':') + 1, NULL) * MILLISECOND) : 0;
}

/* The wait is identified first, so that the rest is known to belong to it. */
void sleep_time_note(struct thread *thread)
{
    const int dir = thread->tracee->dir;
    struct sleep_note *note = &thread->restart.sleep;
    const long wait = proc_identify_wait(dir, thread->tid, 'S');

    /* An earlier note still holds if an ignored signal has just stopped the thread. */
    if (wait == NOT_WAITING || (note->last_run && wait == note->wait))
        return;

    AUTO_FREE char *name = xasprintf("task/%d/sched", thread->tid);
    note->wait = wait;
    note->last_run = read_last_run(dir, name);
    note->cpu = (int)proc_stat(dir, thread->tid, STAT_CPU);
}

/* The scheduler has a clock for each CPU, which leaves out the time of interrupts and of the
 * hypervisor. Only a thread on that CPU shows it. Returns 0 if we are not allowed there. */
static uint64_t read_scheduler_clock(int cpu)
{
    cpu_set_t allowed, only = {0};

    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof allowed, &allowed) || !CPU_ISSET(cpu, &allowed) ||
        sched_setaffinity(0, sizeof only, &only))
        return 0;
    /* Asking for our CPU time makes the kernel bring the file up to date. */
    clock_ns(CLOCK_THREAD_CPUTIME_ID);

    const uint64_t now = read_last_run(AT_FDCWD, "/proc/thread-self/sched");
    sched_setaffinity(0, sizeof allowed, &allowed);
    return now;
}

uint64_t sleep_time_began(const struct thread *thread, const struct system_call *call)
{
    const struct sleep_note *note = &thread->restart.sleep;
    struct timespec tick;

    /* The stop is one more wait. After any other, the thread may be in a later call. */
    if (!note->last_run ||
        memcmp(call->arguments, thread->restart.slept_in.arguments, sizeof call->arguments) != 0 ||
        proc_identify_wait(thread->tracee->dir, thread->tid, 't') != note->wait + 1)
        return clock_now();
    /* Where the hardware's clock is unstable, the scheduler's can be wrong by one tick. */
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);

    const uint64_t start = note->last_run + tick.tv_nsec, end = read_scheduler_clock(note->cpu);
    const uint64_t slept = end - MIN(start, end);
    return clock_now() - (slept - slept / DRIFT_DIVISOR);
}
