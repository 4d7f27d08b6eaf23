/* Runs system calls under page protection. A call that touches watched pages runs with them open,
 * while the other threads wait or are single-stepped. A call that may block gets copies of its
 * buffers instead. */
#include "daemon/engine/pages/syscalls.h"

#include <errno.h>
#include <sched.h>

#include "base/clock.h"
#include "daemon/engine/pages/bounce_buffer.h"
#include "daemon/engine/pages/checksums.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/pages/restart_block.h"
#include "daemon/engine/pages/robust_mutexes.h"
#include "daemon/engine/pages/scratch.h"
#include "daemon/engine/pages/signal_delivery.h"
#include "daemon/engine/pages/stack_guard.h"
#include "daemon/engine/syscall_access.h"
#include "daemon/tracee/step.h"
#include "daemon/tracee/syscall/short_io.h"

/* How long the other threads are kept stopped for a call that is still running, before they are
 * single-stepped. */
#define BUSY_WAIT (5 * MILLISECOND)

static const struct syscall_rule *rule_of(struct pages_space *space, const struct system_call *call)
{
    if (call->is_compat || call->number < 0 || call->number >= CALL_NUMBERS)
        return NULL;
    if (!TAKE_AS(space->rules[call->number].is_known, true))
        space->rules[call->number].rule = syscall_rule_of(space->arch, call);
    return space->rules[call->number].rule;
}

static void add_buffer(const struct pages_thread *task, uint64_t address, uint64_t size)
{
    array_push(task->memory.buffers, &(struct syscall_buffer){address, size, .writes = true,
                                                              .parent = BUFFER_OF_ARGUMENT});
}

/* When a thread exits, the kernel clears its id and marks the robust mutexes that it holds. Those
 * may be anywhere. */
static void add_buffers_of_exit(const struct pages_space *space, struct pages_thread *task)
{
    const bool has_survivors = task->memory.kind == CALL_EXIT_GROUP
                                   ? space->processes->next != NULL
                                   : pages_space_has_other_threads(space);

    if (!space->table.shared_pages && !has_survivors)
        return;
    syscall_memory_add_anywhere(&task->memory);
    task->call_registers = *thread_registers(task->thread);
}

/* Returns how many bytes the call may add to the process's memory. */
static uint64_t find_growth(const struct pages_space *space, const struct pages_thread *task)
{
    const uint64_t *arguments = task->call.arguments;

    switch (task->memory.kind) {
    case CALL_BRK:
        return arguments[0] - MIN(arguments[0], space->program_break);
    case CALL_MREMAP:
        return arguments[2];
    case CALL_MMAP:
        return arguments[1];
    case CALL_MPROTECT:
        return arguments[2] & PROT_WRITE ? arguments[1] : 0;
    default:
        return 0;
    }
}

/* Whether the status field `usage`, and `more` bytes, come to over `limit` once the call has run.
 */
static bool may_reach_limit(const struct pages_space *space, const struct pages_thread *task,
                            uint64_t limit, const char *usage, uint64_t more)
{
    if (limit == UINT64_MAX)
        return false;

    AUTO_FREE char *status = xasprintf("task/%d/status", task->tid);
    const uint64_t used = proc_number(task->thread->tracee->dir, status, usage, 0) << 10;
    return used + more + space->table.page_size > limit - MIN(find_growth(space, task), limit);
}

struct near_limits {
    /* A closed page does not count against RLIMIT_DATA. So a call near that limit runs with all
     * pages open, or the program would get more memory than it does unwatched. */
    bool data;
    /* Our own mappings count against RLIMIT_AS, so a call near that limit runs without them. */
    bool size;
};

static struct near_limits find_near_limits(const struct pages_space *space,
                                           const struct pages_thread *task)
{
    if (!find_growth(space, task))
        return (struct near_limits){0};

    AUTO_FREE char *limits = proc_read(task->thread->tracee->dir, "limits", NULL);
    return (struct near_limits){
        .data = may_reach_limit(space, task, limits_field(limits, "Max data size"), "VmData",
                                HASH_COUNT(space->table.pages) * space->table.page_size),
        .size =
            may_reach_limit(space, task, limits_field(limits, "Max address space"), "VmSize", 0)};
}

/* libc reads the size of the main stack from these files, and garbage collectors their roots. So
 * such a read runs with all pages open, when the kernel has merged them into their mappings
 * again, and without our own mappings. */
static bool reads_mappings(const struct pages_thread *task)
{
    static const char *const names[] = {"maps", "smaps", "numa_maps", NULL};

    return (task->memory.traits & CALL_READS_FILE) &&
           is_proc_file(task->thread, (int)task->call.arguments[0], names);
}

static bool is_exec(const struct pages_space *space, const struct pages_thread *task)
{
    return (task->memory.traits & CALL_COPIES_ACTIONS) && call_is_exec(space->arch, &task->call);
}

/* Whether the call changes the mapping at the stack's guard, or asks for that address. */
static bool remaps_guard(const struct pages_space *space, const struct pages_thread *task)
{
    const uint64_t *arguments = task->call.arguments;
    bool overlaps = task->memory.kind == CALL_MMAP && arguments[0] &&
                    stack_guard_overlaps(space, arguments[0], arguments[1]);

    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers)
        overlaps |= !syscall_buffer_is_anywhere(buffer) &&
                    stack_guard_overlaps(space, buffer->address, buffer->size);
    return overlaps && (task->memory.traits & CALL_REMAPS);
}

/* Returns whether the call must run without debugd's scratch memory. */
static bool find_buffers(struct pages_space *space, struct pages_thread *task)
{
    const struct arch *arch = space->arch;
    const struct memory memory = pages_space_memory(space);
    const bool wants_reads = space->table.read_watches;
    const struct call_context context = {
        arch, &memory, wants_reads ? thread_registers(task->thread)->value[arch->sp] : 0,
        wants_reads, task->thread};
    const uint64_t first = task->call.arguments[0];

    syscall_memory_find(&task->memory, rule_of(space, &task->call), &task->call, &context);
    task->unknown_pointers =
        wants_reads ? call_unknown_pointers(arch, &task->call, &task->memory) : 0;
    if (task->memory.kind == CALL_EXIT || task->memory.kind == CALL_EXIT_GROUP)
        add_buffers_of_exit(space, task);
    /* The kernel marks the thread's robust mutexes at an exec too. */
    if (space->table.shared_pages && is_exec(space, task) &&
        robust_mutexes_are_watched(&space->table, task))
        syscall_memory_add_anywhere(&task->memory);
    if (task->memory.kind == CALL_BRK && first && first < space->program_break)
        add_buffer(task, first, space->program_break - first);

    const struct near_limits near = find_near_limits(space, task);
    const bool hides_scratches = reads_mappings(task) || near.size;
    task->hides_guard = hides_scratches || remaps_guard(space, task);
    if (task->hides_guard || near.data)
        syscall_memory_add_anywhere(&task->memory);
    return hides_scratches;
}

/* The kernel grows the stack over a buffer, if the limit allows. */
static void move_outdated_guard(struct pages_space *space, struct pages_thread *task)
{
    bool is_outdated = false;

    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers)
        is_outdated |= !syscall_buffer_is_anywhere(buffer) &&
                       stack_guard_check_access(space, buffer->address, buffer->size);
    if (is_outdated)
        pages_space_apply(space, task, true);
}

static bool hide_own_mappings(struct pages_space *space, struct pages_thread *task,
                              bool with_scratches)
{
    struct injection injection;

    if (!task->hides_guard)
        return true;
    pages_space_inject(space, task, &injection);
    stack_guard_remove(space, &injection);
    if (with_scratches)
        scratches_unmap_idle(space, &injection);
    injection_end(&injection);
    return task->thread->state == THREAD_STOPPED;
}

static void stop_hiding_guard(struct pages_space *space, struct pages_thread *task)
{
    space->may_grow_stack |= TAKE_AS(task->hides_guard, false) && space->stack_guard.limit;
}

static bool touches_watched_page(const struct pages_space *space, const struct pages_thread *task)
{
    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers)
        if (syscall_buffer_would_fault(&space->table, buffer))
            return true;
    return false;
}

static void acquire_buffers(struct pages_space *space, struct pages_thread *task)
{
    task->acquired.opens = true;
    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers)
        PAGES_FOREACH (page, &space->table, buffer->address, buffer->size)
            if (buffer->writes || page->read_watches)
                protection_acquire(&space->table, &task->acquired, page);
}

static bool sets_fault_action(const struct pages_thread *task)
{
    return task->memory.kind == CALL_SIGACTION && (int)task->call.arguments[0] == SIGSEGV;
}

static bool is_ending(const struct pages_thread *task)
{
    return task->memory.kind == CALL_EXIT || task->memory.kind == CALL_EXIT_GROUP;
}

/* Returns true while the call is still running. It releases the pages of a call that no longer
 * needs them. */
static bool check_progress(struct pages_space *space, struct pages_thread *task)
{
    const struct thread *thread = task->thread;

    if (thread->state != THREAD_IN_CALL && !(thread->state == THREAD_BLOCKED && is_ending(task)))
        return false;

    const uint64_t state = proc_stat(thread->tracee->dir, thread->tid, STAT_STATE);
    /* ptrace does not report the exit of a main thread while other threads live. */
    if (state == 'Z' && thread->state == THREAD_BLOCKED)
        call_finish(space, task);
    if (state == 'S' && (task->memory.traits & CALL_SLEEPS_WITHOUT_MEMORY)) {
        protection_release(&space->table, &task->acquired);
        task->is_asleep = true;
    }
    return state != 'S' && state != 'Z';
}

void calls_check_asleep(struct pages_space *space)
{
    for (struct pages_thread *task = space->threads; task; task = task->hh.next)
        if (task->is_in_call && task->acquired.pages &&
            ((task->memory.traits & CALL_SLEEPS_WITHOUT_MEMORY) || is_ending(task)))
            check_progress(space, task);
}

static void go_into_call(struct pages_space *space, struct pages_thread *task, bool is_stepped)
{
    struct thread *thread = task->thread;
    const uint64_t deadline = clock_now() + BUSY_WAIT;

    if (is_stepped)
        thread_step(thread, thread->step.method);
    thread_resume(thread, true);
    if (!pages_space_has_other_threads(space) ||
        (!task->acquired.pages && !sets_fault_action(task)))
        return;
    do {
        sched_yield();
        tracer_collect(thread->tracee->tracer);
    } while (check_progress(space, task) && clock_now() < deadline);
}

/* A PTRACE_INTERRUPT that came after the thread had stopped is still pending, and would interrupt
 * the call. An empty injection uses it up. */
static void discard_pending_interrupt(struct pages_space *space, struct pages_thread *task)
{
    AUTO(injection_end) struct injection injection;

    pages_space_inject(space, task, &injection);
}

/* restart_syscall continues the previous call, with the pointers that the kernel saved then. */
static bool continues_call(struct pages_space *space, const struct pages_thread *task,
                           const struct system_call *call)
{
    return task->interruption.error == LAST_RESTART_ERROR && task->call.number >= 0 &&
           rule_of(space, call) == syscall_rule_named("restart_syscall");
}

bool call_intercept_resume(struct pages_space *space, struct pages_thread *task, bool is_stepped)
{
    struct thread *thread = task->thread;
    struct system_call call;

    thread_read_call(thread, &call);
    const bool continues = continues_call(space, task, &call);
    if (!continues) {
        if (bounce_unwrap_restart(task, &call))
            call_redirect(space, task, &call);
        bounce_drop(space, task);
        task->call = call;
    }
    task->interruption.error = 0;
    task->is_asleep = false;
    const bool hides_scratches = !task->bounce.address && find_buffers(space, task);
    preflight_call(space, task);
    if (pages_space_has_aborted(space))
        return true;
    if (thread->is_interrupt_due)
        discard_pending_interrupt(space, task);
    /* Restoring the action needs scratch memory, for which the call may leave no room. */
    if (sets_fault_action(task) || (task->memory.traits & CALL_COPIES_ACTIONS) || hides_scratches)
        signals_restore_fault_action(space, task);
    /* After an exec it would be too late. */
    if (is_exec(space, task) && task->process->target->uses[BY_PAGES].probes)
        checksums_check_all(&space->table);
    move_outdated_guard(space, task);

    const bool needs_pages = !task->bounce.address && touches_watched_page(space, task);
    const bool may_bounce =
        !continues && (task->memory.traits & CALL_BLOCKS) && pages_space_has_other_threads(space);
    if (needs_pages && !(may_bounce && bounce_begin(space, task)))
        acquire_buffers(space, task);
    if (!pages_space_open(space, task) || !hide_own_mappings(space, task, hides_scratches)) {
        protection_release(&space->table, &task->acquired);
        stop_hiding_guard(space, task);
        return true;
    }
    task->is_in_call = true;
    thread->tracee->tracer->expects_stop = true;
    go_into_call(space, task, is_stepped);
    return true;
}

void call_acquire_all_pages(struct pages_space *space, struct pages_thread *task)
{
    if (!TAKE_AS(task->is_in_call, true))
        syscall_memory_add_anywhere(&task->memory);
    acquire_buffers(space, task);
}

void call_abandon(struct pages_space *space, struct pages_thread *task)
{
    if (task->bounce.address && task->thread->state == THREAD_STOPPED &&
        pages_thread_awaits_restart(task) && !restart_block_renew(space, task) &&
        task->thread->state == THREAD_STOPPED) {
        task->interruption.error = 0;
        if (thread_is_entering_call(task->thread))
            call_replace(space, task, &task->call);
        else
            thread_repeat_call(task->thread, &task->call);
    }
    bounce_drop(space, task);
}

void call_note_fault_action(struct pages_space *space, struct pages_thread *task)
{
    if (!space->is_set_up)
        return;

    AUTO(injection_end) struct injection injection;
    pages_space_inject(space, task, &injection);
    pages_process_read_fault_action(task->process, &injection);
}

/* Fills in a touch for each buffer, and then one for each argument. */
static void find_touches(const struct pages_space *space, const struct pages_thread *task,
                         int64_t result, struct touch *touch)
{
    const bool sees_inputs = space->table.read_watches && call_may_have_read(result);
    uint64_t left = MAX(result, 0);

    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers) {
        *touch =
            (struct touch){buffer->address, .size = syscall_buffer_extent(buffer, result, &left)};
        if ((buffer->is_text || buffer->unit) && result != -EFAULT)
            touch->flags = buffer->writes ? HIT_WRITE : HIT_READ;
        else
            touch->may_write = buffer->writes && !task->is_asleep;
        if (sees_inputs && call_reads_structure(buffer, &task->memory)) {
            touch->flags = HIT_READ;
            touch->doubt_from = buffer->address + call_surely_read(space->arch, buffer, result);
        }
        touch++;
    }
    for (size_t i = 0; sees_inputs && i < CALL_ARGUMENTS; i++) {
        const uint64_t address = task->call.arguments[i];

        if (address && (task->unknown_pointers >> i & 1))
            touch[i] = (struct touch){address, STRUCTURE_REACH, HIT_READ, .doubt_from = address};
    }
}

static void report_call(struct pages_space *space, struct pages_thread *task, int64_t result)
{
    struct thread *thread = task->thread;
    const size_t count = utarray_len(task->memory.buffers) + CALL_ARGUMENTS;
    AUTO_FREE struct touch *touches = xcalloc(count, sizeof *touches);
    const bool has_ended = thread->state != THREAD_STOPPED;

    find_touches(space, task, result, touches);
    if (task->bounce.address) {
        bounce_restore_arguments(task);
        bounce_copy_back(space, task, result, touches);
        short_io_show(thread);
    }

    const struct registers *registers =
        has_ended ? &task->call_registers : thread_registers(thread);
    const struct trap trap = {.thread = thread,
                              .registers = registers,
                              .flags = HIT_KERNEL,
                              .pc = registers->value[space->arch->pc],
                              .syscall = task->call.is_compat ? -1 : (int)task->call.number};
    space->accesses += hits_report(&space->table, task->process->target, &trap, touches, count);
}

void call_release_pages(struct pages_space *space, struct pages_thread *task)
{
    if (task->acquired.pages && task->thread->state == THREAD_STOPPED)
        report_call(space, task, 0);
    protection_release(&space->table, &task->acquired);
}

static void follow_remapping(struct pages_space *space, const struct pages_thread *task,
                             int64_t result)
{
    struct protection_table *table = &space->table;
    const enum call_kind kind = task->memory.kind;

    maps_cache_forget(&table->maps);
    ARRAY_FOREACH (const struct syscall_buffer, buffer, task->memory.buffers) {
        protection_refresh(table, buffer->address, buffer->size);
        stack_guard_note_remapping(space, buffer->address, buffer->size);
    }
    if (result > 0 && (kind == CALL_MMAP || kind == CALL_MREMAP))
        protection_refresh(table, result, task->call.arguments[kind == CALL_MMAP ? 1 : 2]);
    if (kind == CALL_BRK && (uint64_t)result > space->program_break)
        protection_refresh(table, space->program_break, result - space->program_break);
    if (kind == CALL_BRK)
        space->program_break = result;
    space->may_grow_stack |= kind == CALL_MMAP && (task->call.arguments[3] & MAP_GROWSDOWN);
}

/* Records that the call was interrupted, also if we did not see it begin. */
static void note_interruption(struct pages_thread *task, int64_t result)
{
    struct thread *thread = task->thread;

    if ((result != -EINTR && !is_restart_error(-result)) || task->memory.kind == CALL_SIGRETURN)
        return;
    task->interruption = (struct interruption){
        .error = (int)-result,
        .call = task->call.number < 0 ? NULL : &task->call,
        .end = thread_pc(thread),
        .result = thread_registers(thread)->value[thread->tracee->arch->result]};
}

static void finish_seen_call(struct pages_space *space, struct pages_thread *task, int64_t result)
{
    const struct syscall_memory *memory = &task->memory;

    /* A spurious wake-up made the kernel read the futex again, after its page was closed. */
    if (task->is_asleep && result == -EFAULT)
        thread_repeat_call(task->thread, &task->call);
    if (task->acquired.pages || task->bounce.address || task->is_asleep)
        report_call(space, task, short_io_own_result(task->thread, result));
    if (memory->traits & CALL_REMAPS)
        follow_remapping(space, task, result);
    space->may_grow_stack |= memory->kind == CALL_SET_LIMIT;
    /* If the child had joined the space, the pages would have been released. */
    if (memory->kind == CALL_SHARES_MEMORY && result > 0 && task->acquired.pages)
        pages_space_abort(space,
                          "the process shares all its memory with one that cannot be traced");
    if (task->robust.knows_head && call_is(space->arch, &task->call, "set_robust_list"))
        task->robust.knows_head = false;
    if (memory->kind == CALL_SIGALTSTACK)
        task->knows_alternate_stack = false;
    if (sets_fault_action(task))
        call_note_fault_action(space, task);
    if (!is_restart_error(-result))
        bounce_drop(space, task);
}

/* Whether restart_if_cut_short has moved the pc back to repeat the call, as it does on CPUs where
 * it cannot leave that to the kernel. */
static bool has_been_rewound(const struct pages_thread *task)
{
    const struct arch *arch = task->thread->tracee->arch;

    return !arch->failed_call && task->memory.kind != CALL_SIGRETURN &&
           thread_pc(task->thread) == task->call.end - arch->calls->code_size;
}

void call_finish(struct pages_space *space, struct pages_thread *task)
{
    struct thread *thread = task->thread;
    const bool was_seen = TAKE_AS(task->is_in_call, false);

    if (thread->state == THREAD_STOPPED) {
        const bool is_rewound = was_seen && has_been_rewound(task);
        const int64_t result = is_rewound ? -EINTR : thread_call_result(thread);

        if (is_rewound)
            thread_repeat_call(thread, &task->call);
        else
            note_interruption(task, result);
        if (!was_seen || (task->memory.traits & CALL_SETS_MASK))
            task->blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV);
        if (was_seen)
            finish_seen_call(space, task, result);
    } else if (was_seen && is_ending(task) && task->acquired.pages) {
        report_call(space, task, 0);
    }
    stop_hiding_guard(space, task);
    protection_release(&space->table, &task->acquired);
}
