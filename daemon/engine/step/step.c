/* The engine of last resort: it runs one instruction of one thread at a time, and decodes each to
 * see what it touches. */
#include "daemon/engine/engine.h"
#include "daemon/engine/missed_writes.h"
#include "daemon/engine/shared_address_space.h"
#include "daemon/engine/step_access.h"
#include "daemon/engine/vsyscall.h"

/* Several times as many as a call of the vDSO takes when it does not have to start again. */
enum { VDSO_STEPS_MAX = 400 };

struct vdso {
    uint64_t start, size;
};

static void find_vdso(const struct mapping *mapping, void *vdso)
{
    if (!strcmp(mapping->path, "[vdso]"))
        *(struct vdso *)vdso = (struct vdso){mapping->start, mapping->end - mapping->start};
}

static struct error *arm(struct probe *probe)
{
    struct target *target = probe->target;

    if (probe->state->size > VALUE_MAX)
        return error_new(ERROR_UNSUPPORTED, "a watch has at most %d bytes", VALUE_MAX);
    TRY(target_trace(target, FREEZE_CODE));
    if (!target->uses[BY_STEPPING].probes) {
        AUTO_CLOSE int live = proc_open_live(target->dir);

        proc_mappings(live, find_vdso, target->uses[BY_STEPPING].data = NEW(struct vdso));
        for (struct thread *thread = target->tracee->threads; thread; thread = thread->next)
            thread->vdso_return = 0;
    }
    probe_remember(probe);
    probe->how = "single-stepping";
    return NULL;
}

static void disarm(struct probe *probe)
{
    struct target *target = probe->target;

    if (target->uses[BY_STEPPING].probes == probe && !probe->next)
        free(TAKE(target->uses[BY_STEPPING].data));
}

/* For a thread at the first instruction of a function. */
static uint64_t return_address(struct thread *thread)
{
    const struct arch *arch = thread->tracee->arch;
    const uint64_t *values = thread_registers(thread)->value;

    return arch->link == REGISTER_NONE ? tracee_read_word(thread->tracee, values[arch->sp], 0)
                                       : values[arch->link];
}

/* The return address is known only if the vDSO was entered by a call or a jump, and not by the
 * return from a signal handler. A function of the vsyscall page cannot be stepped at all. */
static void count_vdso_steps(const struct vdso *vdso, struct thread *thread)
{
    const struct step *step = &thread->step;

    if (thread_is_in_vsyscall(thread)) {
        thread->vdso_return = return_address(thread);
        thread->vdso_steps = VDSO_STEPS_MAX;
    } else if (thread_pc(thread) - vdso->start >= vdso->size || step->signal ||
               thread->stop.ends_step) {
        thread->vdso_return = 0;
    } else if (step->pc - vdso->start < vdso->size) {
        thread->vdso_steps++;
    } else if (step->decoded && (step->insn.flow == FLOW_CALL || step->insn.flow == FLOW_JUMP)) {
        thread->vdso_return = return_address(thread);
        thread->vdso_steps = 0;
    }
}

/* The vDSO starts reading the clock again whenever a timer tick has passed meanwhile. Stepped on a
 * busy machine it would never finish, so it is then run to its return at full speed. */
static bool leave_vdso(struct thread *thread, const struct resume_request *how,
                       enum step_result *result)
{
    if (!thread->vdso_return || thread->vdso_steps < VDSO_STEPS_MAX || how->is_stepped ||
        thread->signal || thread_is_in_call(thread) || thread_must_step_over(thread))
        return false;
    *result = thread_step_out(thread, thread->vdso_return);
    return true;
}

/* A gather clears its mask, so that has to be read before the step. */
static bool step_scattered(struct target *target, struct thread *thread,
                           const struct resume_request *how, enum step_result *result)
{
    const struct memory memory = breakpoints_memory(thread->tracee->breakpoints);
    struct elements elements;
    struct insn insn;

    /* This runs for every thread before the step of any. */
    if (thread->signal || thread->unscattered_pc == thread_pc(thread) || thread_is_in_call(thread))
        return false;
    if (!decoder_read(thread->tracee->decoder, &memory, thread_pc(thread), &insn, NULL) ||
        !insn_is_scattered(&insn)) {
        thread->unscattered_pc = thread_pc(thread);
        return false;
    }
    /* The other engines must be ready for this step, as for any other. */
    engines_prepare(target, thread);
    *result = STEP_NOTHING;
    if (thread->state != THREAD_STOPPED || thread->waiting || target->has_aborted)
        return true;
    thread_describe_step(thread, how->method);
    step_find_elements(thread, &elements);
    *result = step_note_elements(thread, &elements, step_whole_instruction(thread, how->method));
    return true;
}

static bool intercept_resume(struct target *target, struct thread *thread,
                             const struct resume_request *how, enum step_result *result)
{
    return leave_vdso(thread, how, result) || step_scattered(target, thread, how, result);
}

/* The vDSO has stored its result, by an instruction that we have not seen. */
static void report_vdso_write(struct probe *probe, struct thread *thread)
{
    if (!probe_has_changed(probe))
        return;
    if (probe->access == ACCESS_READ)
        probe_remember(probe);
    else
        probe_on_trap(probe, &(struct trap){.thread = thread,
                                            .flags = HIT_WRITE | HIT_UNCERTAIN,
                                            .pc = thread_pc(thread)});
}

/* Every instruction has been seen, so a change is the signal frame that the kernel has built. */
static void report_signal_frame(struct probe *probe, struct thread *thread)
{
    if (!probe_has_changed(probe))
        return;
    if (probe->access == ACCESS_READ || (probe->state->flags & PROBE_SHARED))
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

    /* A process that only borrows probes has its vDSO where their owner has. */
    const struct probe *first = target_next_probe(target, BY_STEPPING, NULL);

    if (first)
        count_vdso_steps(first->target->uses[BY_STEPPING].data, thread);
    CATCHING_PROBES_FOREACH (probe, target, BY_STEPPING) {
        if (!probe_covers(probe, thread))
            continue;
        if (probe->access == ACCESS_EXECUTE) {
            if (!step->partial && thread_pc(thread) == probe->state->address)
                probe_on_trap(probe, &(struct trap){.thread = thread, .pc = thread_pc(thread)});
        } else if (step->signal) {
            report_signal_frame(probe, thread);
        } else if (thread->stop.ends_step) {
            probe_check_after_call(probe, thread);
        } else if (step->exit) {
            report_vdso_write(probe, thread);
        } else {
            probe_on_step(probe, thread);
        }
    }
}

static void on_stop(struct target *target, struct thread *thread)
{
    if (thread->stop.kind == STOP_EXEC)
        target_update_borrowing(target, BY_STEPPING);
    if (thread->stop.kind == STOP_CALL_ENTRY)
        probes_note_call_entry(target, thread);
}

static unsigned prepare(struct target *target, UNUSED struct thread *thread)
{
    if (target->uses[BY_STEPPING].serves_others)
        target_update_borrowing(target, BY_STEPPING);
    probes_settle_exits(target);
    return NEED_STEP;
}

static void share(UNUSED struct target *target, struct target *sharer)
{
    target_update_borrowing(sharer, BY_STEPPING);
}

const struct engine step_engine = {.kind = ENGINE_STEP,
                                   .arm = arm,
                                   .disarm = disarm,
                                   .on_armed = probe_find_other_writers,
                                   .on_stop = on_stop,
                                   .on_step = on_step,
                                   .intercept_resume = intercept_resume,
                                   .prepare = prepare,
                                   .share = share};
