/* Finds the threads that are in a long uninterruptible wait. */
#include "daemon/tracee/thread/uninterruptible.h"

#include "base/clock.h"
#include "base/proc.h"

enum { LOOK_INTERVAL_US = 1000 };

struct wait {
    pid_t tid;
    long number;
};

/* A thread that is busy with a disk is nearly always in such a wait, but each time in a different
 * one. */
UT_array *uninterruptible_threads(int dir, uint64_t patience)
{
    AUTO(array_free) UT_array *tids = proc_threads(dir), *waits = ARRAY_NEW(struct wait);
    UT_array *sleepers = ARRAY_NEW(pid_t);

    ARRAY_FOREACH (const pid_t, tid, tids) {
        const struct wait wait = {*tid, proc_identify_wait(dir, *tid, 'D')};

        if (wait.number != NOT_WAITING)
            array_push(waits, &wait);
    }

    const uint64_t deadline = clock_now() + patience;
    ARRAY_FOREACH (const struct wait, wait, waits) {
        while (proc_identify_wait(dir, wait->tid, 'D') == wait->number) {
            if (clock_now() > deadline) {
                array_push(sleepers, &wait->tid);
                break;
            }
            usleep(LOOK_INTERVAL_US);
        }
    }
    return sleepers;
}

bool uninterruptible_registers(const struct arch *arch, int dir, pid_t tid,
                               struct registers *registers)
{
    struct blocked_thread blocked;

    *registers = (struct registers){0};
    if (!proc_blocked_thread(dir, tid, &blocked))
        return false;
    register_set(registers, arch->pc, blocked.pc);
    register_set(registers, arch->sp, blocked.sp);
    return true;
}
