/* Opens the pages that a signal frame may be written to, and reports what the frame changed. */
#include "daemon/engine/pages/signal_delivery.h"

#include "daemon/engine/pages/faults.h"
#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/pages/stack_guard.h"
#include "daemon/engine/pages/syscalls.h"

#define HARMLESS_SIGNALS                                                                           \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |       \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

void signals_restore_fault_action(struct pages_space *space, const struct pages_thread *task)
{
    const uint64_t handler =
        bytes_load(task->process->fault_action, space->arch->word_size, space->arch->big_endian);
    bool may_be_reset = false;

    for (const struct pages_thread *other = space->threads; other; other = other->hh.next)
        may_be_reset |= other != task && (other->blocks_faults || handler == (uintptr_t)SIG_IGN);
    if (!may_be_reset)
        return;
    tracee_freeze(task->thread->tracee, FREEZE_CODE);
    for (struct pages_process *process = space->processes; process; process = process->next)
        for (struct thread *thread = process->target->tracee->threads; thread;
             thread = thread->next)
            if (thread->state == THREAD_STOPPED && thread != task->thread &&
                pages_process_is_present(process))
                fault_take(space, pages_thread_of(process, thread));
}

/* With SS_AUTODISARM, sigaltstack reports no stack while a handler runs. The last known one is then
 * kept. */
static void learn_alternate_stack(struct pages_space *space, struct pages_thread *task)
{
    const struct arch *arch = space->arch;
    const struct memory memory = pages_space_memory(space);
    const size_t word = arch->word_size;
    uint8_t stack[3 * sizeof(uint64_t)];
    AUTO(injection_end) struct injection injection;

    pages_space_inject(space, task, &injection);
    task->knows_alternate_stack = true;
    if (INJECT(&injection, "sigaltstack", 0, space->injector.scratch) ||
        !memory_read(&memory, space->injector.scratch, stack, 3 * word))
        return;

    const uint64_t size = bytes_load(stack + 2 * word, word, arch->big_endian);
    if (size)
        task->alternate_stack_top = bytes_load(stack, word, arch->big_endian) + size;
}

static void acquire_frame(struct pages_space *space, struct pages_thread *task)
{
    const uint64_t size = space->signal_frame_size;
    const uint64_t frame = thread_registers(task->thread)->value[space->arch->sp] - size;

    if (!task->knows_alternate_stack && space->is_set_up)
        learn_alternate_stack(space, task);
    if (stack_guard_check_access(space, frame, size))
        pages_space_apply(space, task, false);
    protection_acquire_range(&space->table, &task->acquired, frame, size);
    if (task->alternate_stack_top)
        protection_acquire_range(&space->table, &task->acquired, task->alternate_stack_top - size,
                                 size);
}

/* When a process dies, the kernel marks the robust mutexes that it holds. Other processes may be
 * waiting for those in shared pages. */
static bool may_write_at_death(const struct pages_space *space, const struct thread *thread)
{
    return space->table.shared_pages &&
           !(SIGNAL_BIT(thread->signal) &
             (HARMLESS_SIGNALS | proc_signals(thread->tracee->dir, thread->tid, "SigIgn")));
}

bool signal_intercept_resume(struct pages_space *space, struct pages_thread *task,
                             enum step_result *result)
{
    struct thread *thread = task->thread;
    const int signal = thread->signal;

    if (signal == SIGSEGV)
        signals_restore_fault_action(space, task);
    task->fault_is_real = false;
    task->acquired.opens = true;
    if (thread_caught_signals(thread) & SIGNAL_BIT(signal))
        acquire_frame(space, task);
    else if (may_write_at_death(space, thread))
        protection_acquire_range(&space->table, &task->acquired, 0, UINT64_MAX);
    else
        return false;

    *result = pages_space_open(space, task) ? thread_step(thread, STEP_AUTO) : STEP_NOTHING;
    if (thread->state != THREAD_STOPPED)
        return true;
    if (*result != STEP_DONE) {
        protection_release(&space->table, &task->acquired);
        return true;
    }
    task->interruption.error = 0;
    task->atomic_steps = 0;
    task->blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV);
    /* SA_RESETHAND may have reset the action. */
    if (signal == SIGSEGV)
        call_note_fault_action(space, task);
    return true;
}

void signal_report_frame(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;
    const uint64_t sp = thread_registers(thread)->value[space->arch->sp];
    const struct touch frame = {sp, space->signal_frame_size, .may_write = true};
    const struct trap trap = {
        .thread = thread, .flags = HIT_KERNEL, .pc = thread_pc(thread), .syscall = -1};

    if (task->acquired.pages)
        hits_report(&space->table, task->process->target, &trap, &frame, 1);
    protection_release(&space->table, &task->acquired);
}
