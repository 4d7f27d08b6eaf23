/* The engine of last resort: it runs one instruction of one thread at a time, and decodes each to
 * see what it touches. */
#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/step_access.h"

static struct error *arm(struct probe *probe)
{
    if (probe->state->size > VALUE_MAX)
        return error_new(ERROR_UNSUPPORTED, "a watch has at most %d bytes", VALUE_MAX);
    TRY(target_trace(probe->target, FREEZE_CODE));
    probe_remember(probe);
    probe->how = "single-stepping";
    return NULL;
}

static void disarm(UNUSED struct probe *probe)
{
}

/* After a system call or a signal. Every instruction has been seen, so any change is the
 * kernel's. */
static void report_kernel_write(struct probe *probe, struct thread *thread)
{
    if (!probe_has_changed(probe))
        return;
    if (!thread->step.signal)
        probe_explain_change(probe, thread);
    else if (probe->access == ACCESS_READ || (probe->state->flags & PROBE_SHARED))
        probe_remember(probe);
    else
        probe_on_trap(probe, &(struct trap){.thread = thread,
                                            .flags = HIT_KERNEL | HIT_WRITE,
                                            .pc = thread_pc(thread),
                                            .syscall = -1});
}

static void on_step(struct target *target, struct thread *thread)
{
    const struct step *step = &thread->step;

    PROBES_FOREACH (probe, target, BY_STEPPING) {
        if (!probe_covers(probe, thread))
            continue;
        if (probe->access == ACCESS_EXECUTE) {
            if (!step->partial && thread_pc(thread) == probe->state->address)
                probe_on_trap(probe, &(struct trap){.thread = thread, .pc = thread_pc(thread)});
        } else if (step->signal || thread->stop.ends_step) {
            report_kernel_write(probe, thread);
        } else {
            probe_on_step(probe, thread);
        }
    }
}

static unsigned prepare(UNUSED struct target *target, UNUSED struct thread *thread)
{
    return NEED_STEP;
}

const struct engine step_engine = {
    .kind = ENGINE_STEP, .arm = arm, .disarm = disarm, .on_step = on_step, .prepare = prepare};
