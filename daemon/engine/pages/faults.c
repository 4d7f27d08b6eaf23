/* Faults on closed pages. A simple access is worked out and made by us. Any other is single-stepped
 * with its pages open and the other threads frozen. */
#include "daemon/engine/pages/faults.h"

#include <inttypes.h>

#include "arch/emulate.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/step_access.h"

enum { ATOMIC_STEPS_MAX = 1000, NEIGHBOURS_TO_TELL = 1000, NEIGHBOURS_PER_ACCESS = 10 };

/* Past its header, the size of an XSAVE area is only a distant bound. */
enum { SURELY_READ_MAX = 576 };

static struct page *faulting_page(const struct pages_process *process, const struct thread *thread)
{
    if (thread->state != THREAD_STOPPED || thread->signal != SIGSEGV ||
        thread->stop.kind != STOP_SIGNAL || thread->info.si_code != SEGV_ACCERR)
        return NULL;
    return protection_find(&process->table,
                           arch_plain_address(process->arch, (uintptr_t)thread->info.si_addr));
}

/* A fault whose signal is blocked or ignored unblocks it, and takes the program's handler away. */
static void undo_forcing(struct pages_process *process, struct pages_thread *ward)
{
    const struct arch *arch = process->arch;
    const uint64_t handler =
        bytes_load(ward->member->fault_action, arch->word_size, arch->big_endian);
    const uint64_t place = process->injector.scratch;

    if (ward->blocks_faults)
        thread_set_signal_mask(ward->thread,
                               thread_signal_mask(ward->thread) | SIGNAL_BIT(SIGSEGV));
    if (handler == (uintptr_t)SIG_DFL || (handler != (uintptr_t)SIG_IGN && !ward->blocks_faults))
        return;

    AUTO(injection_end) struct injection injection;
    pages_process_inject(process, ward, &injection);
    if (breakpoints_write(process->table.memory, place, ward->member->fault_action,
                          sizeof ward->member->fault_action))
        INJECT(&injection, "rt_sigaction", SIGSEGV, place, 0, sizeof(uint64_t));
}

/* A signal is pending only once. So if a SIGSEGV that was sent is waiting, a fault adds none of its
 * own, but unblocks that one. */
static bool has_forced_out_signal(const struct pages_thread *ward)
{
    const struct thread *thread = ward->thread;

    return thread->state == THREAD_STOPPED && thread->signal == SIGSEGV &&
           thread->stop.kind == STOP_SIGNAL && thread->info.si_code <= 0 && ward->blocks_faults &&
           !(thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV));
}

void fault_claim(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const bool hides_address = has_forced_out_signal(ward);

    if (ward->fault_is_real || !(hides_address || faulting_page(process, thread)))
        return;
    if (hides_address)
        ward->forced_signal = thread->info;
    thread->signal = 0;
    thread->stop.kind = STOP_PAUSED;
    ward->interruption.error = 0;
    ward->has_faulted = true;
    ward->fault_pc = thread_pc(thread);
    ward->fault_address =
        hides_address ? 0 : arch_plain_address(process->arch, (uintptr_t)thread->info.si_addr);
    undo_forcing(process, ward);
}

void fault_claim_pending(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const bool was_in_job_stop = thread->in_job_stop;

    while (thread->state == THREAD_STOPPED && !thread->signal && !thread->in_call &&
           (!thread->waiting || thread->stop.kind == STOP_PAUSED) &&
           thread_has_our_signal(thread)) {
        thread_continue(thread, PTRACE_CONT);
        while (thread->state == THREAD_RUNNING)
            tracer_wait(thread->tracee->tracer);
        fault_claim(process, ward);
    }
    if (thread->state != THREAD_STOPPED || !was_in_job_stop || thread->in_job_stop)
        return;

    /* An injection ends in a stop that tells whether job control still holds the process. */
    AUTO(injection_end) struct injection injection;
    pages_process_inject(process, ward, &injection);
}

/* Only the thread itself may queue a signal that names its first sender. The structure is the
 * host's, so an i386 program gets a plain tgkill. */
void fault_return_signal(struct pages_process *process, struct pages_thread *ward)
{
    const siginfo_t info = TAKE_AS(ward->forced_signal, (siginfo_t){0});
    const uint64_t place = process->injector.scratch;

    if (!info.si_signo || !member_is_present(ward->member))
        return;

    AUTO(injection_end) struct injection injection;
    pages_process_inject(process, ward, &injection);

    const int64_t pid = INJECT(&injection, "getpid", 0), tid = INJECT(&injection, "gettid", 0);
    if (process->arch->word_size == sizeof(long) &&
        breakpoints_write(process->table.memory, place, (const void *)&info, sizeof info))
        INJECT(&injection, "rt_tgsigqueueinfo", pid, tid, SIGSEGV, place);
    else
        INJECT(&injection, "tgkill", pid, tid, SIGSEGV);
}

bool fault_is_due(struct pages_thread *ward)
{
    ward->has_faulted = ward->has_faulted && ward->fault_pc == thread_pc(ward->thread);
    return ward->has_faulted || ward->atomic_steps;
}

static bool read_set(const void *thread, unsigned type, void *bytes, size_t size)
{
    size_t got = size;
    AUTO(error_free) struct error *error = thread_read_set(thread, type, bytes, &got);

    return !error && got == size;
}

/* Only then does every rival access wait for us, so that ours is as good as atomic. */
static bool is_wholly_closed(const struct pages_process *process, const struct emulation *access)
{
    const unsigned needed = (access->reads ? PROT_READ : 0) | (access->writes ? PROT_WRITE : 0);
    const struct page *ends[] = {
        protection_find(&process->table, access->address),
        protection_find(&process->table, access->address + access->size - 1)};

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (!ends[i] || ends[i]->is_shared || ends[i]->openers || (needed & ~ends[i]->own) ||
            !page_denies(ends[i]))
            return false;
    return true;
}

/* The kernel copies by any means that it likes, so a running thread might read half a value. */
static bool store(struct pages_process *process, struct pages_thread *ward,
                  const struct emulation *access)
{
    struct tracee *tracee = ward->thread->tracee;
    const struct memory memory = pages_process_memory(process);
    uint8_t old[EMULATED_MAX];
    size_t changed = 0;

    if (pages_process_has_other_threads(process) &&
        memory_read(&memory, access->address, old, access->size))
        for (size_t i = 0; i < access->size; i++)
            changed += old[i] != access->bytes[i];
    if (changed > 1)
        tracee_freeze(tracee, FREEZE_CODE);
    return ward->thread->state == THREAD_STOPPED &&
           breakpoints_write(tracee->breakpoints, access->address, access->bytes, access->size);
}

static bool emulate(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const struct step *step = &thread->step;
    const struct memory memory = pages_process_memory(process);
    const struct machine_state state = {&step->before, &memory, read_set, thread};
    struct emulation access;

    if (!step->decoded || !insn_emulate(process->arch, step->code, &step->insn, &state, &access) ||
        !is_wholly_closed(process, &access) ||
        pages_process_has_slot_on(process, access.address, access.size))
        return false;
    ward->hold.opens = false;
    if (access.writes && is_watched(&process->table, access.address, access.size))
        protection_hold_range(&process->table, &ward->hold, access.address, access.size);
    if (access.writes && !store(process, ward, &access)) {
        protection_release(&process->table, &ward->hold);
        return false;
    }
    if (ward->hold.pages)
        protection_note_store(&process->table, access.address, access.bytes, access.size);
    thread_put_registers(thread, &access.registers);
    thread->breakpoint_to_pass = 0;
    return true;
}

static void hold_operands(struct pages_process *process, struct pages_thread *ward)
{
    const struct step *step = &ward->thread->step;
    uint64_t address;

    for (size_t i = 0; step->decoded && i < step->insn.operand_count; i++) {
        const struct memory_operand *operand = &step->insn.operands[i];

        if (insn_operand_address(process->arch, &step->insn, operand, &step->before,
                                 REGISTERS_BEFORE, &address))
            protection_hold_range(&process->table, &ward->hold, address,
                                  insn_operand_size(operand, &step->before));
    }
}

/* An instruction may run on into further closed pages, and is still one step. */
static enum step_result step_with_pages_open(struct pages_process *process,
                                             struct pages_thread *ward, enum step_method method)
{
    struct thread *thread = ward->thread;
    const struct step first = thread->step;
    enum step_result result = STEP_NOTHING;

    ward->hold.opens = true;
    hold_operands(process, ward);
    for (uint64_t reach = 1; pages_process_open(process, ward) && !thread->waiting; reach *= 2) {
        const enum step_result last = thread_step_undisturbed(thread, method);
        const struct page *page = faulting_page(process, thread);

        result = last == STEP_NOTHING && result == STEP_DONE ? result : last;
        /* Open, it has the program's own protection. */
        ward->fault_is_real = page && page->openers;
        if (!page || ward->fault_is_real)
            break;
        fault_claim(process, ward);
        if (thread->state != THREAD_STOPPED)
            return STEP_NOTHING;
        tracer_dequeue(thread);
        ward->has_faulted = false;
        protection_hold_range(&process->table, &ward->hold, page->address,
                              first.insn.repeats ? reach * process->table.page_size : 1);
    }
    if (result == STEP_DONE && thread->state == THREAD_STOPPED) {
        const bool is_partial =
            first.insn.repeats ? thread_pc(thread) == first.pc : thread->step.partial;
        const enum step_method used = thread->step.method;
        const bool is_known = thread->step.decoded;

        thread->step = first;
        thread->step.decoded &= is_known;
        thread->step.method = used;
        thread->step.partial = is_partial;
        return STEP_DONE;
    }
    return result == STEP_DONE ? STEP_NOTHING : result;
}

/* The fault has cost a conditional store its reservation, and would again. So the thread is stepped
 * on until it has run the whole sequence, which is one step. */
static void follow_atomic_sequence(struct pages_thread *ward, enum step_result result)
{
    const struct step *step = &ward->thread->step;

    if (result != STEP_DONE || (step->decoded && step->insn.load_reserved))
        ward->atomic_steps = 0;
    else if (ward->atomic_steps)
        ward->atomic_steps--;
    else if (step->decoded && step->insn.store_conditional)
        ward->atomic_steps = ATOMIC_STEPS_MAX;
}

/* A step would start the sequence again, and emulating its end would let a rival thread in. */
static bool is_stuck(const struct page *page, struct thread *thread)
{
    if (!page || !is_in_restartable_sequence(thread))
        return false;
    page_abort(page, "its page is written in a restartable sequence, which no fault lets end");
    return true;
}

enum step_result fault_intercept_resume(struct pages_process *process, struct pages_thread *ward,
                                        enum step_method method)
{
    struct thread *thread = ward->thread;
    const struct page *page = TAKE_AS(ward->has_faulted, false)
                                  ? protection_find(&process->table, ward->fault_address)
                                  : NULL;
    enum step_result result = STEP_DONE;
    const bool is_alone = !pages_process_has_other_threads(process);

    thread->tracee->tracer->expects_stop = true;
    if (!is_alone && is_stuck(page, thread))
        return STEP_NOTHING;
    thread_describe_step(thread, method);
    if (thread->step.decoded && thread->step.insn.flow == FLOW_SYSCALL) {
        ward->atomic_steps = 0;
        return STEP_NOTHING;
    }
    if (!emulate(process, ward)) {
        if (is_alone && is_stuck(page, thread))
            return STEP_NOTHING;
        ward->hold.opens = true;
        if (page)
            protection_hold_range(&process->table, &ward->hold, page->address, 1);
        result = step_with_pages_open(process, ward, method);
    }
    follow_atomic_sequence(ward, result);
    ward->is_escorted = page && result == STEP_DONE && !ward->atomic_steps;
    if (result != STEP_DONE)
        protection_release(&process->table, &ward->hold);
    return result;
}

static struct touch touch_of(struct thread *thread, const struct memory_operand *operand)
{
    struct touch touch = {0};

    if (!step_operand_range(thread, operand, &touch.address, &touch.size))
        return (struct touch){.size = operand->writes ? UINT64_MAX : 0, .may_write = true};
    if (operand->inexact && !operand->writes && operand->length == REGISTER_NONE)
        touch.size = MIN(touch.size, SURELY_READ_MAX);
    if (operand->reads)
        touch.flags = HIT_READ | (operand->inexact ? HIT_UNCERTAIN : 0);
    if (operand->writes && (operand->inexact || thread->step.insn.store_conditional))
        touch.may_write = true;
    else if (operand->writes)
        touch.flags |= HIT_WRITE;
    return touch;
}

static void count_neighbour(struct pages_process *process, const struct pages_thread *ward)
{
    const struct page *page = protection_find(&process->table, ward->fault_address);
    const struct span *first = page ? utarray_front(page->spans) : NULL;

    if (!first || pages_process_has_slot_on(process, ward->fault_address, 1))
        return;
    first->probe->carry.neighbours++;
    process->neighbours++;
    if (process->neighbours < NEIGHBOURS_TO_TELL ||
        process->neighbours < NEIGHBOURS_PER_ACCESS * process->accesses ||
        TAKE_AS(process->has_told_of_neighbours, true))
        return;
    probe_notice(first->probe,
                 "most of the slowdown is from unwatched neighbours on the same page, such as the "
                 "bytes at %#" PRIx64 ": give the watched data a page of its own, or watch few "
                 "enough bytes for hardware slots",
                 ward->fault_address);
}

void fault_judge_step(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const struct step *step = &thread->step;
    struct touch touches[INSN_MAX_OPERANDS + 1] = {{.size = UINT64_MAX, .may_write = true}};
    struct trap trap = {.thread = thread, .flags = HIT_EXACT, .pc = step->pc};
    size_t count = step->decoded ? step->insn.operand_count : 1;
    uint32_t unplaced = step->decoded ? 0 : HIT_READ;
    struct insn store;

    for (size_t i = 0; step->decoded && i < count; i++) {
        const struct memory_operand *operand = &step->insn.operands[i];

        touches[i] = touch_of(thread, operand);
        if (operand->scattered)
            unplaced |= (operand->reads ? HIT_READ : 0) | (operand->writes ? HIT_WRITE : 0);
    }
    /* Of an access with no known address, the fault shows at least one byte. */
    if (unplaced && ward->is_escorted)
        touches[count++] = (struct touch){ward->fault_address, 1, .flags = unplaced};
    if (step->decoded && step->insn.load_reserved && step_find_store(thread, &store)) {
        touches[0].may_write = true;
        if (store.address + store.length == thread_pc(thread)) {
            touches[0].flags |= HIT_WRITE;
            trap.pc = store.address;
        }
    }
    if (report_touches(&process->table, ward->member->target, &trap, touches, count))
        process->accesses++;
    else if (ward->is_escorted)
        count_neighbour(process, ward);
    ward->is_escorted = false;
    protection_release(&process->table, &ward->hold);
    fault_return_signal(process, ward);
}
