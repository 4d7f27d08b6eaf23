/* Runs one instruction of a stopped thread. */
#include "daemon/tracee/step.h"

#include "daemon/tracee/freeze.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/sigtrap_tracking.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/wait.h"

bool thread_must_step_over(struct thread *thread)
{
    return thread->breakpoint_to_pass && thread->breakpoint_to_pass == thread_pc(thread) &&
           breakpoints_has(thread->tracee->breakpoints, thread->breakpoint_to_pass);
}

static void continue_and_wait(struct thread *thread, int request)
{
    thread_continue(thread, request == PTRACE_CONT && thread_is_in_kernel_step(thread)
                                ? PTRACE_SINGLESTEP
                                : request);
    while (thread->state == THREAD_RUNNING)
        tracer_wait(thread->tracee->tracer);
}

static void describe(struct thread *thread, uint64_t pc, enum step_method method)
{
    const struct tracee *tracee = thread->tracee;
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    struct step *step = &thread->step;

    *step = (struct step){.pc = pc, .before = *thread_registers(thread), .method = method};
    const size_t size = memory.read(&memory, pc, step->code, sizeof step->code);
    step->decoded = tracee->arch->decode(tracee->decoder, step->code, size, pc, &step->insn);
    if (step->decoded && step->insn.operand_count && step->insn.operands[0].length != REGISTER_NONE)
        step->before = *thread_registers_for_vectors(thread);
}

/* Delivers the thread's signal. Our interrupt stops it once the kernel has built the handler's
 * frame. */
static enum step_result enter_handler(struct thread *thread)
{
    const uint64_t pc = thread_pc(thread);
    const int signal = thread->signal;

    thread_interrupt(thread);
    continue_and_wait(thread, PTRACE_CONT);
    if (thread->state != THREAD_STOPPED || thread_pc(thread) == pc)
        return STEP_NOTHING;
    thread->step = (struct step){.pc = pc, .method = thread->step.method, .signal = signal};
    thread->breakpoint_to_pass = 0;
    return STEP_DONE;
}

/* Describes the step of a thread that is already inside a call, with its pc past the
 * instruction. */
static enum step_result continue_call(struct thread *thread, enum step_method method)
{
    struct step *step = &thread->step;

    for (unsigned length = 2; !step->unfinished && length <= 4; length += 2) {
        describe(thread, thread_pc(thread) - length, method);
        step->unfinished = length == 4 || (step->decoded && step->insn.flow == FLOW_SYSCALL &&
                                           step->insn.length == length);
    }
    return STEP_IN_CALL;
}

static enum step_result enter_call(struct thread *thread)
{
    continue_and_wait(thread, PTRACE_SYSCALL);
    if (thread->state != THREAD_STOPPED || thread->stop.kind != STOP_CALL_ENTRY)
        return STEP_NOTHING;
    thread->step.unfinished = true;
    return STEP_IN_CALL;
}

/* Decides whether the instruction has run, after a stop that was not the step's own. */
static enum step_result check_progress(struct thread *thread, bool arrived)
{
    struct step *step = &thread->step;

    if (thread->state != THREAD_STOPPED || thread->stop.kind == STOP_EXEC)
        return STEP_NOTHING;
    if (arrived)
        return STEP_DONE;

    const struct registers *now = thread_registers(thread);
    step->partial = thread_pc(thread) != step->pc;
    for (int i = 0; step->decoded && step->insn.repeats && i < ARCH_MAX_REGISTERS; i++)
        step->partial |=
            (step->insn.writes & REGISTER_BIT(i)) && now->value[i] != step->before.value[i];
    return step->partial ? STEP_DONE : STEP_NOTHING;
}

static enum step_result step_by_hardware(struct thread *thread)
{
    thread->step.method = STEP_HARDWARE;
    continue_and_wait(thread, PTRACE_SINGLESTEP);
    if (thread->state == THREAD_STOPPED && thread->stop.kind == STOP_STEPPED) {
        tracer_dequeue(thread);
        return STEP_DONE;
    }
    return check_progress(thread, thread_pc(thread) != thread->step.pc);
}

/* Steps by breakpoints at each place where the instruction can go on. Another thread that runs into
 * one of them is simply resumed, since they are gone by the time that its stop is handled. */
static enum step_result step_by_breakpoints(struct thread *thread, bool passes_breakpoint)
{
    struct breakpoints *breakpoints = thread->tracee->breakpoints;
    const struct memory memory = breakpoints_memory(breakpoints);
    const struct step *step = &thread->step;
    uint64_t exits[STEP_MAX_EXITS] = {step->exit ?: step->pc + step->insn.length};
    /* An atomic sequence is normally one step. But if the kernel is stepping past a slot, the
     * sequence would never succeed, so only its first instruction is run. */
    const size_t count = !step->decoded ? !!step->exit
                         : step->insn.load_reserved && thread_is_in_kernel_step(thread)
                             ? 1
                             : decoder_step_exits(thread->tracee->decoder, &step->insn,
                                                  &step->before, &memory, exits);
    const bool had_breakpoint = !passes_breakpoint && breakpoints_has(breakpoints, step->pc);
    size_t placed = 0;
    bool arrived = false;

    /* A jump to itself changes nothing, and would never stop with its breakpoint lifted. */
    if (passes_breakpoint && count == 1 && exits[0] == step->pc)
        return STEP_DONE;
    while (placed < count && breakpoints_insert(breakpoints, exits[placed]))
        placed++;
    const bool ready = count && placed == count;
    if (ready)
        continue_and_wait(thread, PTRACE_CONT);
    /* After an exec, the breakpoints have gone with the old memory. */
    for (size_t i = 0; i < placed && breakpoints == thread->tracee->breakpoints; i++) {
        breakpoints_remove(breakpoints, exits[i]);
        arrived |= thread_pc(thread) == exits[i];
    }
    if (!ready)
        return STEP_UNKNOWN;
    if (thread_pc(thread) == step->pc)
        arrived &= !had_breakpoint && thread->stop.kind == STOP_BREAKPOINT;
    if (arrived && (thread->stop.kind == STOP_BREAKPOINT || thread->stop.kind == STOP_STEPPED))
        tracer_dequeue(thread);
    return check_progress(thread, arrived);
}

static enum step_result run_by_best_method(struct thread *thread, bool passes_breakpoint)
{
    const struct step *step = &thread->step;
    const bool has_hardware = thread->tracee->arch->has_hardware_step;
    /* A hardware step would stop after each repetition of `rep`, make an atomic sequence fail, and
     * leave the trap flag in what `pushf` stores. After `popf`, the kernel's enable_single_step
     * takes that flag for the program's own, and never clears it again. It would also run on
     * past an instruction that the kernel emulates. */
    const bool defeats_hardware =
        step->decoded && (step->insn.repeats || step->insn.load_reserved ||
                          step->insn.uses_step_flag || step->insn.may_be_emulated);

    if (step->decoded && step->insn.flow == FLOW_SYSCALL)
        return enter_call(thread);
    if ((step->method == STEP_SOFTWARE && !(has_hardware && step_is_trap(step))) ||
        defeats_hardware || step->exit || thread_is_in_kernel_step(thread)) {
        const enum step_result result = step_by_breakpoints(thread, passes_breakpoint);

        if (result != STEP_UNKNOWN || !has_hardware)
            return result;
    }
    return step_by_hardware(thread);
}

/* A trap instruction that raises no signal was a uprobe. The kernel has run the real instruction,
 * which we have not decoded. */
static enum step_result run_instruction(struct thread *thread, bool passes_breakpoint)
{
    const enum step_result result = run_by_best_method(thread, passes_breakpoint);

    if (result == STEP_DONE)
        thread->is_in_kernel_step = false;
    if (result == STEP_DONE && step_is_trap(&thread->step) && !thread->waiting)
        thread->step.decoded = false;
    return result;
}

/* Whether the step has only fetched a SIGTRAP that a process has sent. */
static bool has_taken_sent_trap(const struct thread *thread, enum step_result result)
{
    return result == STEP_NOTHING && thread->state == THREAD_STOPPED && thread->signal == SIGTRAP &&
           thread->info.si_code <= 0;
}

/* Steps with SIGTRAP unblocked, because a trap while it is blocked makes the kernel reset the
 * program's handler. With `holds_signals`, asynchronous signals are blocked meanwhile. A real fault
 * whose signal is blocked is meant to be fatal, and stays so. */
static enum step_result run_masked(struct thread *thread, bool passes_breakpoint,
                                   bool holds_signals)
{
    const uint64_t own = thread_signal_mask(thread);
    const uint64_t mask = (holds_signals ? own | ~FAULT_SIGNALS : own) & ~SIGNAL_BIT(SIGTRAP);

    if (mask == own)
        return run_instruction(thread, passes_breakpoint);

    const bool is_for_thread =
        (own & SIGNAL_BIT(SIGTRAP)) &&
        thread_find_queued(thread, QUEUE_OF_THREAD, SIGNAL_BIT(SIGTRAP), NULL, NULL);
    thread_set_signal_mask(thread, mask);

    enum step_result result = run_instruction(thread, passes_breakpoint);
    siginfo_t too_early = {0};
    while ((own & SIGNAL_BIT(SIGTRAP)) && has_taken_sent_trap(thread, result)) {
        too_early = thread->info;
        thread->signal = 0;
        thread->stop.kind = STOP_PAUSED;
        tracer_dequeue(thread);
        result = run_instruction(thread, passes_breakpoint);
    }

    const bool has_faulted = thread->signal && thread->info.si_code > 0;
    thread_set_signal_mask(thread,
                           has_faulted ? own & ~(SIGNAL_BIT(thread->signal) & FAULT_SIGNALS) : own);
    if (too_early.si_signo)
        sigtrap_put_back(thread, too_early, is_for_thread);
    return result;
}

/* Steps over a breakpoint, with the other threads stopped so that none passes it unseen. Signals
 * are blocked meanwhile: a handler would return to the breakpoint, and the hit would count
 * twice. */
static enum step_result pass_breakpoint(struct thread *thread)
{
    struct tracee *tracee = thread->tracee;
    const uint64_t pc = thread->step.pc;

    tracee_freeze(tracee, FREEZE_CODE);
    if (thread->state != THREAD_STOPPED || thread->waiting)
        return STEP_NOTHING;
    breakpoints_lift(tracee->breakpoints, pc, true);

    const enum step_result result = run_masked(thread, true, true);
    breakpoints_lift(tracee->breakpoints, pc, false);
    return result;
}

static enum step_method choose_method(const struct thread *thread, enum step_method method)
{
    if (method != STEP_AUTO)
        return method;
    return thread->tracee->arch->has_hardware_step ? STEP_HARDWARE : STEP_SOFTWARE;
}

void thread_describe_step(struct thread *thread, enum step_method method)
{
    describe(thread, thread_pc(thread), choose_method(thread, method));
}

enum step_result thread_step_undisturbed(struct thread *thread, enum step_method method)
{
    thread_describe_step(thread, method);
    if (thread_is_held(thread))
        return STEP_NOTHING;

    const enum step_result result =
        thread_must_step_over(thread) ? pass_breakpoint(thread) : run_masked(thread, false, true);
    if (result == STEP_DONE && !thread->step.partial)
        thread->breakpoint_to_pass = 0;
    return result;
}

enum step_result thread_step_out(struct thread *thread, uint64_t return_address)
{
    thread_describe_step(thread, STEP_AUTO);
    thread->step.decoded = false;
    thread->step.exit = return_address;
    return run_masked(thread, false, true);
}

enum step_result thread_step(struct thread *thread, enum step_method method)
{
    thread->step.method = method = choose_method(thread, method);
    if (thread->signal)
        return enter_handler(thread);
    if (thread_is_in_call(thread))
        return continue_call(thread, method);

    describe(thread, thread_pc(thread), method);
    const enum step_result result =
        thread_must_step_over(thread) ? pass_breakpoint(thread) : run_masked(thread, false, false);
    if (result == STEP_IN_CALL || (result == STEP_DONE && !thread->step.partial))
        thread->breakpoint_to_pass = 0;
    return result;
}
