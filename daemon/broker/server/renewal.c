/* Replaces the perf events of a probe's slots, one slot at a time. */
#include "daemon/broker/server/renewal.h"

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/broker/arm_threads.h"
#include "daemon/broker/lock.h"

/* The worker reads no hits until this is done, and its ring can fill up in 50 ms. */
#define CATCH_UP_LIMIT (5 * MILLISECOND)
enum { THREADS_MAX = 64 };

/* Another process in the same address space would lose the slot, just as the forked children do.
 * It is usually a vfork child, and soon gone. */
static struct error *check_no_sharer(const struct authorized_target *target)
{
    AUTO(array_free) UT_array *sharers = proc_memory_sharers(target->pid);

    return utarray_len(sharers) ? error_new(ERROR_AGAIN, "another process shares the memory")
                                : NULL;
}

static struct error *arm_thread(pid_t tid, void *slot)
{
    return slot_arm(slot, tid, -1);
}

static struct error *renew_slot(const struct authorized_target *target, struct slot *slot)
{
    const struct thread_arming arming = {.dispatch = target->pool->registry->dispatch,
                                         .target = target,
                                         .slots = 1,
                                         .arm = arm_thread,
                                         .context = slot,
                                         .catch_up_limit = CATCH_UP_LIMIT};
    const uint64_t clones = dispatch_clones(arming.dispatch, slot->index);
    struct slot_events old;

    slot_begin_renewal(slot, &old);

    /* Once every thread has the new event, so has each child that is created from then on. */
    struct error *error =
        arm_threads(&arming) ?: check_no_sharer(target) ?: authorized_target_confirm(target, 0);
    /* A thread or child from meanwhile may have copied a new event before that had its program. */
    if (!error && dispatch_clones(arming.dispatch, slot->index) != clones)
        error = error_new(ERROR_AGAIN, "the process has created a thread or a child meanwhile");
    slot_end_renewal(slot, &old, !error);
    return error;
}

struct error *renew_slots(const struct reservation *reservation)
{
    const struct authorized_target *target = reservation->target;
    HOLD(&target->pool->lock);

    if (proc_stat(target->dir, 0, STAT_THREADS) > THREADS_MAX)
        return error_new(ERROR_UNSUPPORTED, "the process has too many threads");
    TRY(authorized_target_confirm(target, 0));
    ARRAY_FOREACH (struct subscriber *, subscriber, reservation->subscribers) {
        struct slot *slot = (*subscriber)->slot;

        if (slot_keeps_old_value(slot) && slot->attributes.inherit &&
            !slot->attributes.inherit_thread && slot_is_current(slot, target))
            TRY(renew_slot(target, slot));
    }
    return NULL;
}
