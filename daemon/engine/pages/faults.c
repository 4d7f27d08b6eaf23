/* Handles faults on closed pages. debugd emulates a simple access. It single-steps any other, with
 * its pages open and the other threads frozen. */
#include "daemon/engine/pages/faults.h"

#include <fcntl.h>
#include <inttypes.h>

#include "arch/emulate.h"
#include "daemon/engine/pages/mapped_file.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/pages/stack_guard.h"
#include "daemon/engine/step_access.h"
#include "daemon/engine/vsyscall.h"
#include "daemon/ipc/repeated_step.h"

enum { ATOMIC_STEPS_MAX = 1000, NEIGHBOURS_FOR_NOTICE = 1000, NEIGHBOURS_PER_ACCESS = 10 };

/* An XSAVE operand's size is only an upper bound. Just its legacy area and header are sure to be
 * read. */
enum { SURELY_READ_MAX = 576 };

enum { TOUCHES_MAX = ELEMENTS_MAX };
_Static_assert((int)TOUCHES_MAX >= INSN_MAX_OPERANDS, "");

/* The most that the kernel stores for an instruction that it emulates, or for a vsyscall. */
enum { EMULATED_STORE_MAX = 16 };

/* Returns `found`, or a page of the range that is more likely to have failed the kernel's access.
 */
static struct page *blame_page(const struct pages_space *space, struct page *found,
                               uint64_t address, uint64_t size)
{
    PAGES_FOREACH (page, &space->table, address, size)
        if (page->is_mapped && page_denies(page) && (!found || found->openers))
            found = page;
    return found;
}

/* The kernel reads the return address, and stores through the first two arguments. If that fails,
 * its signal has no address. */
static struct page *find_page_of_vsyscall(const struct pages_space *space, struct thread *thread)
{
    const uint64_t *value = thread_registers(thread)->value;
    struct page *page = blame_page(space, NULL, thread_sp(thread), sizeof(uint64_t));

    page = blame_page(space, page, value[space->arch->arguments[0]], EMULATED_STORE_MAX);
    return blame_page(space, page, value[space->arch->arguments[1]], EMULATED_STORE_MAX);
}

static bool is_emulated_by_kernel(struct thread *thread)
{
    const struct memory code = breakpoints_memory(thread->tracee->breakpoints);
    struct insn insn;

    return decoder_read(thread->tracee->decoder, &code, thread_pc(thread), &insn, NULL) &&
           insn.may_be_emulated;
}

static struct page *faulting_page(const struct pages_space *space, struct thread *thread)
{
    if (thread->state != THREAD_STOPPED || thread->signal != SIGSEGV ||
        thread->stop.kind != STOP_SIGNAL || thread->info.si_code <= 0)
        return NULL;

    const uint64_t address = arch_plain_address(space->arch, (uintptr_t)thread->info.si_addr);
    if (thread_is_in_vsyscall(thread))
        return find_page_of_vsyscall(space, thread);
    /* The kernel then says that the operand is unmapped, whatever has made its store fail. */
    if (thread->info.si_code == SEGV_MAPERR && is_emulated_by_kernel(thread))
        return blame_page(space, NULL, address, EMULATED_STORE_MAX);
    return thread->info.si_code == SEGV_ACCERR ? protection_find(&space->table, address) : NULL;
}

/* If a thread faults while SIGSEGV is blocked or ignored, the kernel unblocks the signal and resets
 * its action. This undoes both. */
static void restore_signal_state(struct pages_space *space, struct pages_thread *task)
{
    const struct arch *arch = space->arch;
    const uint64_t handler =
        bytes_load(task->process->fault_action, arch->word_size, arch->big_endian);

    if (task->blocks_faults)
        thread_set_signal_mask(task->thread,
                               thread_signal_mask(task->thread) | SIGNAL_BIT(SIGSEGV));
    if (handler == (uintptr_t)SIG_DFL || (handler != (uintptr_t)SIG_IGN && !task->blocks_faults))
        return;

    AUTO(injection_end) struct injection injection;
    pages_space_inject(space, task, &injection);

    const uint64_t place = space->injector.scratch;
    if (breakpoints_write(space->table.memory, place, task->process->fault_action,
                          sizeof task->process->fault_action))
        INJECT(&injection, "rt_sigaction", SIGSEGV, place, 0, sizeof(uint64_t));
}

/* A signal can be pending only once. If a blocked SIGSEGV is pending already, a fault queues no
 * second one: it unblocks the first, and the thread stops with that. */
static bool has_forced_out_signal(const struct pages_thread *task)
{
    const struct thread *thread = task->thread;

    return thread->state == THREAD_STOPPED && thread->signal == SIGSEGV &&
           thread->stop.kind == STOP_SIGNAL && thread->info.si_code <= 0 && task->blocks_faults &&
           !(thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV));
}

void fault_take(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;
    const bool hides_address = has_forced_out_signal(task);
    const bool is_beyond_guard = stack_guard_take_fault(space, thread);

    if (!is_beyond_guard &&
        (task->fault_is_real || !(hides_address || faulting_page(space, thread))))
        return;
    if (hides_address)
        task->forced_signal = thread->info;
    thread->signal = 0;
    thread->stop.kind = STOP_PAUSED;
    task->interruption.error = 0;
    task->has_faulted = !is_beyond_guard;
    task->fault_pc = thread_pc(thread);
    task->fault_address =
        hides_address ? 0 : arch_plain_address(space->arch, (uintptr_t)thread->info.si_addr);
    restore_signal_state(space, task);
}

/* Only the thread itself may queue a signal with the original sender's details. Our siginfo_t has
 * the host's layout, so an i386 program gets a plain tgkill. */
void fault_return_signal(struct pages_space *space, struct pages_thread *task)
{
    const siginfo_t info = TAKE_AS(task->forced_signal, (siginfo_t){0});

    if (!info.si_signo || !pages_process_is_present(task->process))
        return;

    AUTO(injection_end) struct injection injection;
    pages_space_inject(space, task, &injection);

    const uint64_t place = space->injector.scratch;
    const int64_t pid = INJECT(&injection, "getpid", 0), tid = INJECT(&injection, "gettid", 0);
    if (space->arch->word_size == sizeof(long) &&
        breakpoints_write(space->table.memory, place, (const void *)&info, sizeof info))
        INJECT(&injection, "rt_tgsigqueueinfo", pid, tid, SIGSEGV, place);
    else
        INJECT(&injection, "tgkill", pid, tid, SIGSEGV);
}

bool fault_is_due(struct pages_thread *task)
{
    task->has_faulted = task->has_faulted && task->fault_pc == thread_pc(task->thread);
    return task->has_faulted || task->atomic_steps;
}

/* If the access lies wholly in closed private pages, any other thread's write to it faults and
 * waits for us. Emulation is then atomic. */
static bool is_wholly_closed(const struct pages_space *space, const struct emulation *access)
{
    const unsigned needed = (access->reads ? PROT_READ : 0) | (access->writes ? PROT_WRITE : 0);
    const struct page *ends[] = {
        protection_find(&space->table, access->address),
        protection_find(&space->table, access->address + access->size - 1)};

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (!ends[i] || ends[i]->is_shared || ends[i]->openers || (needed & ~ends[i]->original) ||
            !page_denies(ends[i]))
            return false;
    return true;
}

/* A write through /proc/PID/mem is not atomic. So if it changes more than one byte, the other
 * threads are frozen, or one might read half of the value. */
static bool store(struct pages_space *space, struct pages_thread *task,
                  const struct emulation *access)
{
    struct tracee *tracee = task->thread->tracee;
    const struct memory memory = pages_space_memory(space);
    uint8_t old[EMULATED_MAX];
    size_t changed = 0;

    if (pages_space_has_other_threads(space) &&
        memory_read(&memory, access->address, old, access->size))
        for (size_t i = 0; i < access->size; i++)
            changed += old[i] != access->bytes[i];
    if (changed > 1)
        tracee_freeze(tracee, FREEZE_CODE);
    return task->thread->state == THREAD_STOPPED &&
           breakpoints_write(tracee->breakpoints, access->address, access->bytes, access->size);
}

static bool emulate(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;
    const struct step *step = &thread->step;
    const struct memory memory = pages_space_memory(space);
    const struct machine_state state = step_machine_state(thread, &memory);
    struct emulation access;

    if (!step->decoded || !insn_emulate(space->arch, step->code, &step->insn, &state, &access) ||
        !is_wholly_closed(space, &access) ||
        pages_space_has_slot_on(space, access.address, access.size))
        return false;
    task->acquired.opens = false;
    if (access.writes && is_watched(&space->table, access.address, access.size))
        protection_acquire_range(&space->table, &task->acquired, access.address, access.size);
    if (access.writes && !store(space, task, &access)) {
        protection_release(&space->table, &task->acquired);
        return false;
    }
    if (task->acquired.pages)
        protection_note_store(&space->table, access.address, access.bytes, access.size);
    thread_put_registers(thread, &access.registers);
    thread->breakpoint_to_pass = 0;
    return true;
}

static void acquire_operands(struct pages_space *space, struct pages_thread *task,
                             const struct elements *elements)
{
    const struct step *step = &task->thread->step;
    uint64_t address;

    for (size_t i = 0; i < elements->count; i++)
        if (elements->pending >> i & 1)
            protection_acquire_range(&space->table, &task->acquired, elements->addresses[i],
                                     step->insn.operands[0].size);
    for (size_t i = 0; step->decoded && i < step->insn.operand_count; i++) {
        const struct memory_operand *operand = &step->insn.operands[i];

        if (insn_operand_address(space->arch, &step->insn, operand, &step->before, REGISTERS_BEFORE,
                                 &address))
            protection_acquire_range(&space->table, &task->acquired, address,
                                     insn_operand_size(operand, &step->before));
    }
}

/* A uprobe on the instruction has fired before the fault, and fires again now. The ptrace options
 * tell our BPF program not to count that. */
static enum step_result step_once(struct thread *thread, enum step_method method, bool is_repeated)
{
    _Static_assert((TRACE_OPTIONS & ~PTRACE_O_TRACEVFORK) == REPEATED_STEP_OPTIONS, "");

    if (is_repeated)
        thread_ptrace(thread, PTRACE_SETOPTIONS, 0, REPEATED_STEP_OPTIONS);

    const enum step_result result =
        thread_is_in_vsyscall(thread)
            ? thread_step_out(thread, tracee_read_word(thread->tracee, thread_sp(thread), 0))
            : step_whole_instruction(thread, method);
    if (is_repeated)
        thread_ptrace(thread, PTRACE_SETOPTIONS, 0, TRACE_OPTIONS);
    return result;
}

/* The instruction may fault on further closed pages. Each is opened in turn, and the whole counts
 * as one step. */
static enum step_result step_with_pages_open(struct pages_space *space, struct pages_thread *task,
                                             enum step_method method, bool is_under_uprobe)
{
    struct thread *thread = task->thread;
    const struct step first = thread->step;
    enum step_result result = STEP_NOTHING;
    struct elements elements;

    /* The elements that a gather has done before its fault lay on no closed page. */
    step_find_elements(thread, &elements);
    task->acquired.opens = true;
    acquire_operands(space, task, &elements);
    for (uint64_t reach = 1; pages_space_open(space, task) && !thread->waiting; reach *= 2) {
        const enum step_result last = step_once(thread, method, is_under_uprobe);
        const struct page *page = faulting_page(space, thread);

        result = last == STEP_NOTHING && result == STEP_DONE ? result : last;
        /* An open page has the program's own protection, so a fault on it is the program's. */
        task->fault_is_real = page && page->openers;
        if (!page || task->fault_is_real)
            break;
        fault_take(space, task);
        if (thread->state != THREAD_STOPPED)
            return STEP_NOTHING;
        tracer_dequeue(thread);
        task->has_faulted = false;
        protection_acquire_range(&space->table, &task->acquired, page->address,
                                 first.insn.repeats ? reach * space->table.page_size : 1);
    }
    if (result == STEP_DONE && thread->state == THREAD_STOPPED) {
        const bool is_partial =
            first.insn.repeats ? thread_pc(thread) == first.pc : thread->step.partial;
        const enum step_method used = thread->step.method;
        /* The step saw only a uprobe's trap, but `first` may be the real instruction. */
        const bool is_known = thread->step.decoded || !step_is_trap(&first);

        thread->step = first;
        thread->step.decoded &= is_known;
        thread->step.method = used;
        thread->step.partial = is_partial;
        return step_note_elements(thread, &elements, STEP_DONE);
    }
    if (result != STEP_NOTHING || thread->state != THREAD_STOPPED || !first.decoded ||
        !insn_is_scattered(&first.insn))
        return result == STEP_DONE ? STEP_NOTHING : result;
    thread->step = first;
    return step_note_elements(thread, &elements, STEP_NOTHING);
}

/* A fault makes a store-conditional lose its reservation, and would do so on every retry. So the
 * thread is stepped on until it has run the whole load-reserved sequence as one step. */
static void follow_atomic_sequence(struct pages_thread *task, enum step_result result)
{
    const struct step *step = &task->thread->step;

    if (result != STEP_DONE || (step->decoded && step->insn.load_reserved))
        task->atomic_steps = 0;
    else if (task->atomic_steps)
        task->atomic_steps--;
    else if (step->decoded && step->insn.store_conditional)
        task->atomic_steps = ATOMIC_STEPS_MAX;
}

/* A step would restart the sequence, and emulating its last store would let another thread in
 * between. */
static bool abort_if_in_rseq(const struct page *page, struct thread *thread)
{
    if (!page || !is_in_restartable_sequence(thread))
        return false;
    page_abort(page,
               "its page is written in a restartable sequence, which every fault would restart");
    return true;
}

/* A trap instruction that has faulted is a uprobe, which would fire again at a step. So the real
 * instruction is read from its file, in order to emulate it. */
static void decode_under_uprobe(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const uint8_t size = tracee->arch->breakpoint_size;
    struct step real = thread->step;
    uint64_t offset;
    AUTO_CLOSE int live = proc_open_live(tracee->dir);
    AUTO_CLOSE int file = mapped_file_open(live, real.pc, O_RDONLY, &offset);

    if (file >= 0 && pread(file, real.code, size, (off_t)offset) == size &&
        tracee->arch->decode(tracee->decoder, real.code, sizeof real.code, real.pc, &real.insn))
        thread->step = real;
}

enum step_result fault_intercept_resume(struct pages_space *space, struct pages_thread *task,
                                        enum step_method method)
{
    struct thread *thread = task->thread;
    const struct page *page = TAKE_AS(task->has_faulted, false)
                                  ? protection_find(&space->table, task->fault_address)
                                  : NULL;
    enum step_result result = STEP_DONE;
    const bool is_alone = !pages_space_has_other_threads(space);

    thread->tracee->tracer->expects_stop = true;
    if (!is_alone && abort_if_in_rseq(page, thread))
        return STEP_NOTHING;
    thread_describe_step(thread, method);

    const bool is_under_uprobe = page && step_is_trap(&thread->step);
    if (is_under_uprobe)
        decode_under_uprobe(thread);
    if (thread->step.decoded && thread->step.insn.flow == FLOW_SYSCALL) {
        task->atomic_steps = 0;
        return STEP_NOTHING;
    }
    if (!emulate(space, task)) {
        if (is_alone && abort_if_in_rseq(page, thread))
            return STEP_NOTHING;
        task->acquired.opens = true;
        if (page)
            protection_acquire_range(&space->table, &task->acquired, page->address, 1);
        result = step_with_pages_open(space, task, method, is_under_uprobe);
    }
    follow_atomic_sequence(task, result);
    task->is_after_fault = page && result == STEP_DONE && !task->atomic_steps;
    if (result != STEP_DONE)
        protection_release(&space->table, &task->acquired);
    return result;
}

/* The touch of an access whose address is unknown. */
static struct touch touch_anywhere(uint32_t flags)
{
    return (struct touch){.size = UINT64_MAX, .may_write = flags & HIT_WRITE, .doubtful = flags};
}

static struct touch touch_of(struct thread *thread, const struct memory_operand *operand)
{
    struct touch touch = {0};

    if (!step_operand_range(thread, operand, &touch.address, &touch.size))
        return touch_anywhere(operand_flags(operand));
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

static struct touch touch_of_element(const struct memory_operand *operand,
                                     const struct elements *elements, size_t index)
{
    struct touch touch = {.address = elements->addresses[index], .size = operand->size};

    if (elements->is_masked) {
        touch.may_write = operand->writes;
        touch.doubtful = operand_flags(operand);
    } else {
        touch.flags = operand_flags(operand);
    }
    return touch;
}

/* If the address of an instruction's only access is unknown, the fault still gives one byte of it.
 * Where it may have been of either kind, only a page that allows reads tells which. */
static struct touch touch_at_fault(const struct pages_space *space, const struct pages_thread *task,
                                   uint32_t flags)
{
    const struct page *page = protection_find(&space->table, task->fault_address);

    if (flags == (HIT_READ | HIT_WRITE))
        flags = page && !(page_denies(page) & PROT_READ) ? HIT_WRITE : 0;
    return (struct touch){task->fault_address, 1, .flags = flags};
}

/* Returns how many touches the thread's step has made. */
static size_t find_touches(const struct pages_space *space, const struct pages_thread *task,
                           struct touch touches[TOUCHES_MAX])
{
    struct thread *thread = task->thread;
    const struct step *step = &thread->step;
    struct elements elements;
    size_t count = 0;

    if (step_accessed_elements(thread, &elements)) {
        for (; count < elements.count; count++)
            touches[count] = touch_of_element(&step->insn.operands[0], &elements, count);
        return count;
    }
    if (!step->decoded)
        touches[count++] = touch_anywhere(HIT_READ | HIT_WRITE);
    for (size_t i = 0; step->decoded && i < step->insn.operand_count; i++)
        touches[count++] = touch_of(thread, &step->insn.operands[i]);
    if (count == 1 && touches[0].doubtful && task->is_after_fault && !step->partial)
        touches[count++] = touch_at_fault(space, task, touches[0].doubtful);
    return count;
}

static void count_neighbour(struct pages_space *space, const struct pages_thread *task)
{
    const struct page *page = protection_find(&space->table, task->fault_address);
    const struct span *first = page ? utarray_front(page->spans) : NULL;

    if (!first || pages_space_has_slot_on(space, task->fault_address, 1))
        return;
    first->probe->carry.neighbours++;
    space->neighbours++;
    if (space->neighbours < NEIGHBOURS_FOR_NOTICE ||
        space->neighbours < NEIGHBOURS_PER_ACCESS * space->accesses ||
        TAKE_AS(space->has_told_of_neighbours, true))
        return;
    probe_notice(first->probe,
                 "most of the slowdown is from unwatched neighbours on the same page, such as the "
                 "bytes at %#" PRIx64 ": give the watched data a page of its own, or watch few "
                 "enough bytes for hardware slots",
                 task->fault_address);
}

void fault_report_step(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;
    const struct step *step = &thread->step;
    struct touch touches[TOUCHES_MAX] = {0};
    struct trap trap = {.thread = thread, .flags = HIT_EXACT, .pc = step->pc};
    const size_t count = find_touches(space, task, touches);
    struct insn store;

    if (step->decoded && step->insn.load_reserved && step_find_store(thread, &store)) {
        touches[0].may_write = true;
        if (store.address + store.length == thread_pc(thread)) {
            touches[0].flags |= HIT_WRITE;
            trap.pc = store.address;
        }
    }
    if (hits_report(&space->table, task->process->target, &trap, touches, count))
        space->accesses++;
    else if (task->is_after_fault)
        count_neighbour(space, task);
    task->is_after_fault = false;
    protection_release(&space->table, &task->acquired);
    fault_return_signal(space, task);
}
