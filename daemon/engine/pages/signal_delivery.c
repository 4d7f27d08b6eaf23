/* Delivering a signal. */
#include "daemon/engine/pages/signal_delivery.h"

#include "daemon/engine/pages/faults.h"
#include "daemon/engine/pages/syscalls.h"

#define HARMLESS_SIGNALS                                                                           \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |       \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

void signals_settle_fault_action(struct pages_process *process, const struct pages_thread *ward)
{
    const uint64_t handler =
        bytes_load(ward->member->fault_action, process->arch->word_size, process->arch->big_endian);
    bool may_be_reset = false;

    for (const struct pages_thread *other = process->wards; other; other = other->hh.next)
        may_be_reset |= other != ward && (other->blocks_faults || handler == (uintptr_t)SIG_IGN);
    if (!may_be_reset)
        return;
    tracee_freeze(ward->thread->tracee, FREEZE_CODE);
    for (struct member *member = process->members; member; member = member->next)
        for (struct thread *thread = member->target->tracee->threads; thread;
             thread = thread->next) {
            thread_report_our_signals(thread);
            if (thread->state == THREAD_STOPPED && thread != ward->thread &&
                member_is_present(member))
                fault_claim(process, pages_thread_of(member, thread));
        }
}

/* With SS_AUTODISARM there is none while a handler runs, so the last one is kept. */
static void learn_alternate_stack(struct pages_process *process, struct pages_thread *ward)
{
    const struct arch *arch = process->arch;
    const struct memory memory = pages_process_memory(process);
    const size_t word = arch->word_size;
    uint8_t stack[3 * sizeof(uint64_t)];
    AUTO(injection_end) struct injection injection;

    pages_process_inject(process, ward, &injection);
    ward->knows_alternate_stack = true;
    if (INJECT(&injection, "sigaltstack", 0, process->injector.scratch) ||
        !memory_read(&memory, process->injector.scratch, stack, 3 * word))
        return;

    const uint64_t size = bytes_load(stack + 2 * word, word, arch->big_endian);
    if (size)
        ward->alternate_stack_top = bytes_load(stack, word, arch->big_endian) + size;
}

static void hold_frame(struct pages_process *process, struct pages_thread *ward)
{
    const uint64_t size = process->signal_frame_size;

    if (!ward->knows_alternate_stack && process->is_set_up)
        learn_alternate_stack(process, ward);
    protection_hold_range(&process->table, &ward->hold,
                          thread_registers(ward->thread)->value[process->arch->sp] - size, size);
    if (ward->alternate_stack_top)
        protection_hold_range(&process->table, &ward->hold, ward->alternate_stack_top - size, size);
}

/* A dying process marks the robust mutexes that it holds, and other processes may wait for those.
 */
static bool may_write_at_death(const struct pages_process *process, const struct thread *thread)
{
    return process->table.shared_pages &&
           !(SIGNAL_BIT(thread->signal) &
             (HARMLESS_SIGNALS | proc_signals(thread->tracee->dir, thread->tid, "SigIgn")));
}

bool signal_intercept_resume(struct pages_process *process, struct pages_thread *ward,
                             enum step_result *result)
{
    struct thread *thread = ward->thread;
    const int signal = thread->signal;

    if (signal == SIGSEGV)
        signals_settle_fault_action(process, ward);
    ward->fault_is_real = false;
    ward->hold.opens = true;
    if (thread_caught_signals(thread) & SIGNAL_BIT(signal))
        hold_frame(process, ward);
    else if (may_write_at_death(process, thread))
        protection_hold_range(&process->table, &ward->hold, 0, UINT64_MAX);
    else
        return false;

    *result = pages_process_open(process, ward) ? thread_step(thread, STEP_AUTO) : STEP_NOTHING;
    if (thread->state != THREAD_STOPPED)
        return true;
    if (*result != STEP_DONE) {
        protection_release(&process->table, &ward->hold);
        return true;
    }
    ward->interruption.error = 0;
    ward->atomic_steps = 0;
    ward->blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV);
    /* SA_RESETHAND may have changed it. */
    if (signal == SIGSEGV)
        call_note_fault_action(process, ward);
    return true;
}

void signal_judge_frame(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const uint64_t sp = thread_registers(thread)->value[process->arch->sp];
    const struct touch frame = {sp, process->signal_frame_size, .may_write = true};
    const struct trap trap = {
        .thread = thread, .flags = HIT_KERNEL, .pc = thread_pc(thread), .syscall = -1};

    if (ward->hold.pages)
        report_touches(&process->table, ward->member->target, &trap, &frame, 1);
    protection_release(&process->table, &ward->hold);
}
