/* Adds and removes the probes of a watch, and finds hardware slots for them. */
#include "daemon/worker/watch_probes.h"

#include <utlist.h>

#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/unmapped.h"
#include "daemon/worker/thread_copies.h"

static bool can_become_software(const struct probe *probe)
{
    return probe && probe->target->tracee && probe->access == ACCESS_EXECUTE &&
           probe->placement == PLACEMENT_ANY && probe->slots;
}

static bool can_free_a_slot(const struct target *target)
{
    for (enum engine_id engine_id = 0; engine_id < BY_BREAKPOINTS; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (can_become_software(probe) || thread_copy_can_be_confined(probe))
                return true;
    return false;
}

/* Frees a slot by turning a hardware breakpoint into a software one. The threads are stopped
 * meanwhile, so that none passes the address unseen. False if there is no such breakpoint. */
static bool make_breakpoint_software(struct attachment *process)
{
    struct watchpoint *watch;

    DL_FOREACH (process->watches, watch) {
        struct probe *probe = watchpoint_first_probe(watch);

        if (!can_become_software(probe))
            continue;
        tracee_freeze(process->target.tracee, FREEZE_CODE);
        engines_disarm(probe);
        probe->placement = PLACEMENT_SOFTWARE;
        AUTO(error_free) struct error *error = engines_arm(probe, ENGINE_AUTO);
        if (error) {
            watchpoint_end(watch, error->message);
            return true;
        }
        /* A thread whose hit the slot has just reported must not hit the new breakpoint too. */
        for (struct thread *thread = process->target.tracee->stopped; thread;
             thread = thread->next_stopped)
            if (thread_pc(thread) == probe->state->address)
                thread->breakpoint_to_pass = probe->state->address;
        return true;
    }
    return false;
}

struct error *watchpoint_add_probe(struct watchpoint *watch, const struct probe *pattern)
{
    AUTO_FREE struct probe *probe = xmemdup(pattern, sizeof *probe);
    /* One copy of a thread-local is not confined so that another can be watched in all threads. */
    const bool may_confine = !probe->owner || probe->tid;
    struct error *error = NULL;

    probe->state = &probe->own_state;
    probe->state->stack_gap = probe->target->stack_gap;
    TRY(probe_check_memory(probe, watch->engine));
    do {
        error_free(error);
        probe->may_use_pages = pattern->may_use_pages &&
                               (probe->state->size > VALUE_MAX || !can_free_a_slot(probe->target));
        error = engines_arm(probe, watch->engine);
    } while (error && error->code == ERROR_NO_SLOT &&
             ((may_confine && thread_copies_free_a_slot(watch->process)) ||
              make_breakpoint_software(watch->process)));
    if (error)
        return error;
    probe_notice_sharing(probe);
    array_push(watch->probes, &probe);
    probe = NULL;
    return NULL;
}

void watchpoint_remove_probe(struct watchpoint *watch, size_t index)
{
    AUTO_FREE struct probe *probe = ARRAY_DATA(struct probe *, watch->probes)[index];

    engines_disarm(probe);
    probe_check_at_end(probe);
    probe_take_drops(probe, &watch->drops);
    /* Its delayed hits are released now, since that needs the probe's count of races. */
    watchpoints_release_hits(watch->process->worker);
    array_erase(watch->probes, index);
}
