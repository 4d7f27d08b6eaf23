/* The engine of last resort: runs one instruction of one thread at a time, and decodes it. */
#include "daemon/engine/accesses.h"
#include "daemon/engine/engine.h"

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

static bool others_are_in_calls(const struct thread *thread)
{
    for (const struct thread *other = thread->tracee->threads; other; other = other->next)
        if (other != thread && other->step.unfinished)
            return true;
    return false;
}

/* No code of the program has run unseen, so a change is the kernel's work. */
static void judge_kernel(struct probe *probe, struct thread *thread)
{
    const struct trap trap = {.thread = thread,
                              .flags = HIT_KERNEL | HIT_WRITE |
                                       (others_are_in_calls(thread) ? HIT_UNCERTAIN : 0),
                              .pc = thread_pc(thread),
                              .syscall = thread->step.signal ? -1 : thread->call};

    if (probe->access == ACCESS_READ || (probe->state->flags & PROBE_SHARED))
        probe_remember(probe);
    else if (probe_has_changed(probe))
        probe_judge(probe, &trap);
}

static void on_step(struct target *target, struct thread *thread)
{
    const struct step *step = &thread->step;

    PROBES_FOREACH (probe, target, BY_STEPPING) {
        if (!probe_covers(probe, thread))
            continue;
        if (probe->access == ACCESS_EXECUTE) {
            if (!step->partial && thread_pc(thread) == probe->state->address)
                probe_judge(probe, &(struct trap){.thread = thread, .pc = thread_pc(thread)});
        } else if (step->signal || thread->stop.ends_step) {
            judge_kernel(probe, thread);
        } else {
            probe_judge_step(probe, thread);
        }
    }
}

static unsigned prepare(UNUSED struct target *target, UNUSED struct thread *thread)
{
    return NEED_STEP;
}

const struct engine step_engine = {
    .kind = ENGINE_STEP, .arm = arm, .disarm = disarm, .on_step = on_step, .prepare = prepare};
