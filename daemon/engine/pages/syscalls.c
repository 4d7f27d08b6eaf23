/* Seeing system calls through. One that touches watched pages runs with them open, and other
 * threads wait or are single-stepped. One that may block gets copies of its buffers instead. */
#include "daemon/engine/pages/syscalls.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "daemon/engine/pages/bounce_buffer.h"
#include "daemon/engine/pages/preflight.h"
#include "daemon/engine/pages/signal_delivery.h"
#include "daemon/tracee/step.h"
#include "daemon/tracee/syscall/short_io.h"

/* How long other threads are kept waiting for a call that is busy. */
#define BUSY_WAIT (5 * MILLISECOND)

static const struct syscall_rule *rule_of(struct pages_process *process,
                                          const struct system_call *call)
{
    if (call->is_compat || call->number < 0 || call->number >= CALL_NUMBERS)
        return NULL;
    if (!TAKE_AS(process->rules[call->number].is_known, true))
        process->rules[call->number].rule = syscall_rule_of(process->arch, call);
    return process->rules[call->number].rule;
}

static void add_piece(const struct pages_thread *ward, uint64_t address, uint64_t size)
{
    array_push(ward->footprint.pieces, &(struct syscall_buffer){address, size, .writes = true,
                                                                .parent = PIECE_OF_ARGUMENT});
}

/* The kernel clears the id of a thread that ends, and marks the robust mutexes that it holds. */
static void add_pieces_of_exit(const struct pages_process *process, struct pages_thread *ward)
{
    const bool has_survivors = ward->footprint.kind == CALL_EXIT_GROUP
                                   ? process->members->next != NULL
                                   : pages_process_has_other_threads(process);

    if (!process->table.shared_pages && !has_survivors)
        return;
    footprint_add_anywhere(&ward->footprint);
    ward->call_registers = *thread_registers(ward->thread);
}

/* By how much the call may add to the process's writable memory. */
static uint64_t find_growth(const struct pages_process *process, const struct pages_thread *ward)
{
    const uint64_t *arguments = ward->call.arguments;

    switch (ward->footprint.kind) {
    case CALL_BRK:
        return arguments[0] - MIN(arguments[0], process->program_break);
    case CALL_MREMAP:
        return arguments[2];
    case CALL_MMAP:
    case CALL_MPROTECT:
        return arguments[2] & PROT_WRITE ? arguments[1] : 0;
    default:
        return 0;
    }
}

/* A closed page does not count against RLIMIT_DATA, so the program would get more memory than it
 * does unwatched. */
static bool may_reach_data_limit(const struct pages_process *process,
                                 const struct pages_thread *ward)
{
    const uint64_t growth = find_growth(process, ward);
    struct rlimit limit;

    if (!growth || prlimit(ward->tid, RLIMIT_DATA, NULL, &limit) || limit.rlim_cur == RLIM_INFINITY)
        return false;

    AUTO_FREE char *status = xasprintf("task/%d/status", ward->tid);
    const uint64_t used = proc_number(ward->thread->tracee->dir, status, "VmData", 0) << 10;
    return used + (HASH_COUNT(process->table.pages) + 1) * process->table.page_size >
           limit.rlim_cur - MIN(growth, limit.rlim_cur);
}

/* libc finds the size of the main stack there, and garbage collectors their roots. Open pages have
 * the program's own protection, and the kernel merges them into their mappings again. */
static bool reads_mappings(const struct pages_thread *ward)
{
    static const char *const names[] = {"maps", "smaps", "numa_maps", NULL};

    return (ward->footprint.traits & CALL_READS_FILE) &&
           is_proc_file(ward->thread, (int)ward->call.arguments[0], names);
}

static void find_footprint(struct pages_process *process, struct pages_thread *ward)
{
    const struct arch *arch = process->arch;
    const struct memory memory = pages_process_memory(process);
    const bool wants_reads = process->table.read_watches;
    const struct call_context context = {
        arch, &memory, wants_reads ? thread_registers(ward->thread)->value[arch->sp] : 0,
        wants_reads, ward->thread};
    const uint64_t first = ward->call.arguments[0];

    syscall_memory_find(&ward->footprint, rule_of(process, &ward->call), &ward->call, &context);
    if (ward->footprint.kind == CALL_EXIT || ward->footprint.kind == CALL_EXIT_GROUP)
        add_pieces_of_exit(process, ward);
    if (ward->footprint.kind == CALL_BRK && first && first < process->program_break)
        add_piece(ward, first, process->program_break - first);
    if (reads_mappings(ward) || may_reach_data_limit(process, ward))
        footprint_add_anywhere(&ward->footprint);
}

static bool is_guarded(const struct pages_process *process, const struct pages_thread *ward)
{
    ARRAY_FOREACH (const struct syscall_buffer, piece, ward->footprint.pieces)
        if (syscall_buffer_is_guarded(&process->table, piece))
            return true;
    return false;
}

static void hold_pieces(struct pages_process *process, struct pages_thread *ward)
{
    ward->hold.opens = true;
    ARRAY_FOREACH (const struct syscall_buffer, piece, ward->footprint.pieces)
        PAGES_FOREACH (page, &process->table, piece->address, piece->size)
            if (piece->writes || page->read_watches)
                protection_hold(&process->table, &ward->hold, page);
}

static bool sets_fault_action(const struct pages_thread *ward)
{
    return ward->footprint.kind == CALL_SIGACTION && (int)ward->call.arguments[0] == SIGSEGV;
}

static bool is_ending(const struct pages_thread *ward)
{
    return ward->footprint.kind == CALL_EXIT || ward->footprint.kind == CALL_EXIT_GROUP;
}

/* True while the call is neither over nor asleep. */
static bool check_progress(struct pages_process *process, struct pages_thread *ward)
{
    const struct thread *thread = ward->thread;

    if (thread->state != THREAD_IN_CALL && !(thread->state == THREAD_BLOCKED && is_ending(ward)))
        return false;

    const uint64_t state = proc_stat(thread->tracee->dir, thread->tid, STAT_STATE);
    /* The end of a main thread is not reported while others live. */
    if (state == 'Z' && thread->state == THREAD_BLOCKED)
        call_finish(process, ward);
    if (state == 'S' && (ward->footprint.traits & CALL_SETTLES)) {
        protection_release(&process->table, &ward->hold);
        ward->has_settled = true;
    }
    return state != 'S' && state != 'Z';
}

void calls_check_settled(struct pages_process *process)
{
    for (struct pages_thread *ward = process->wards; ward; ward = ward->hh.next)
        if (ward->is_in_call && ward->hold.pages &&
            ((ward->footprint.traits & CALL_SETTLES) || is_ending(ward)))
            check_progress(process, ward);
}

static void go_into_call(struct pages_process *process, struct pages_thread *ward, bool is_stepped)
{
    struct thread *thread = ward->thread;
    const uint64_t deadline = clock_now() + BUSY_WAIT;

    if (is_stepped)
        thread_step(thread, thread->step.method);
    thread_resume(thread, true);
    if (!pages_process_has_other_threads(process) ||
        (!ward->hold.pages && !sets_fault_action(ward)))
        return;
    do {
        sched_yield();
        tracer_collect(thread->tracee->tracer);
    } while (check_progress(process, ward) && clock_now() < deadline);
}

/* A stop that we asked for too late is still due, and would cut the call short. */
static void shed_interrupt(struct pages_process *process, struct pages_thread *ward)
{
    AUTO(injection_end) struct injection injection;

    pages_process_inject(process, ward, &injection);
}

/* restart_syscall goes on with the call before, and with the pointers that the kernel saved. */
static bool continues_call(struct pages_process *process, const struct pages_thread *ward,
                           const struct system_call *call)
{
    return ward->interruption.error == LAST_RESTART_ERROR && ward->call.number >= 0 &&
           rule_of(process, call) == syscall_rule_named("restart_syscall");
}

bool call_intercept_resume(struct pages_process *process, struct pages_thread *ward,
                           bool is_stepped)
{
    struct thread *thread = ward->thread;
    struct system_call call;

    thread_read_call(thread, &call);
    const bool continues = continues_call(process, ward, &call);
    if (!continues) {
        if (bounce_unwrap_restart(ward, &call))
            call_redirect(process, ward, &call);
        bounce_drop(process, ward);
        ward->call = call;
    }
    ward->interruption.error = 0;
    ward->has_settled = false;
    if (!ward->bounce.address)
        find_footprint(process, ward);
    preflight_call(process, ward);
    if (pages_process_has_aborted(process))
        return true;
    if (thread->is_interrupt_due)
        shed_interrupt(process, ward);
    if (sets_fault_action(ward) || (ward->footprint.traits & CALL_COPIES_ACTIONS))
        signals_settle_fault_action(process, ward);

    const bool needs_pages = !ward->bounce.address && is_guarded(process, ward);
    const bool may_bounce = !continues && (ward->footprint.traits & CALL_BLOCKS) &&
                            pages_process_has_other_threads(process);
    if (needs_pages && !(may_bounce && bounce_begin(process, ward)))
        hold_pieces(process, ward);
    if (!pages_process_open(process, ward)) {
        protection_release(&process->table, &ward->hold);
        return true;
    }
    ward->is_in_call = true;
    thread->tracee->tracer->expects_stop = true;
    go_into_call(process, ward, is_stepped);
    return true;
}

void call_hold_all_pages(struct pages_process *process, struct pages_thread *ward)
{
    if (!TAKE_AS(ward->is_in_call, true))
        footprint_add_anywhere(&ward->footprint);
    hold_pieces(process, ward);
}

void call_abandon(struct pages_process *process, struct pages_thread *ward)
{
    if (ward->bounce.address && ward->thread->state == THREAD_STOPPED &&
        pages_thread_awaits_restart(ward)) {
        ward->interruption.error = 0;
        if (thread_is_entering_call(ward->thread))
            call_replace(process, ward, &ward->call);
        else
            thread_repeat_call(ward->thread, &ward->call);
    }
    bounce_drop(process, ward);
}

void call_note_fault_action(struct pages_process *process, struct pages_thread *ward)
{
    if (!process->is_set_up)
        return;

    AUTO(injection_end) struct injection injection;
    pages_process_inject(process, ward, &injection);
    member_read_fault_action(ward->member, &injection);
}

static void find_touches(const struct pages_thread *ward, int64_t result, struct touch *touch)
{
    uint64_t left = MAX(result, 0);

    ARRAY_FOREACH (const struct syscall_buffer, piece, ward->footprint.pieces) {
        *touch =
            (struct touch){piece->address, .size = syscall_buffer_extent(piece, result, &left)};
        if ((piece->is_text || piece->unit) && result != -EFAULT)
            touch->flags = piece->writes ? HIT_WRITE : HIT_READ;
        else
            touch->may_write = piece->writes;
        touch++;
    }
}

static void report_call(struct pages_process *process, struct pages_thread *ward, int64_t result)
{
    struct thread *thread = ward->thread;
    const size_t count = utarray_len(ward->footprint.pieces);
    AUTO_FREE struct touch *touches = xcalloc(count + 1, sizeof *touches);
    const bool has_ended = thread->state != THREAD_STOPPED;

    find_touches(ward, result, touches);
    if (ward->bounce.address) {
        bounce_restore_arguments(ward);
        short_io_show(thread);
        bounce_copy_back(process, ward, result, touches);
    }

    const struct registers *registers =
        has_ended ? &ward->call_registers : thread_registers(thread);
    const struct trap trap = {.thread = thread,
                              .registers = registers,
                              .flags = HIT_KERNEL,
                              .pc = registers->value[process->arch->pc],
                              .syscall = ward->call.is_compat ? -1 : (int)ward->call.number};
    process->accesses +=
        report_touches(&process->table, ward->member->target, &trap, touches, count);
}

void call_release_pages(struct pages_process *process, struct pages_thread *ward)
{
    if (ward->hold.pages && ward->thread->state == THREAD_STOPPED)
        report_call(process, ward, 0);
    protection_release(&process->table, &ward->hold);
}

static void follow_remapping(struct pages_process *process, const struct pages_thread *ward,
                             int64_t result)
{
    struct protection_table *table = &process->table;
    const enum call_kind kind = ward->footprint.kind;

    maps_cache_forget(&table->layout);
    ARRAY_FOREACH (const struct syscall_buffer, piece, ward->footprint.pieces)
        protection_survey(table, piece->address, piece->size);
    if (result > 0 && (kind == CALL_MMAP || kind == CALL_MREMAP))
        protection_survey(table, result, ward->call.arguments[kind == CALL_MMAP ? 1 : 2]);
    if (kind == CALL_BRK && (uint64_t)result > process->program_break)
        protection_survey(table, process->program_break, result - process->program_break);
    if (kind == CALL_BRK)
        process->program_break = result;
    process->may_grow_stack |= kind == CALL_MMAP && (ward->call.arguments[3] & MAP_GROWSDOWN);
}

/* Of a call whose entry nobody saw, too. */
static void note_interruption(struct pages_thread *ward, int64_t result)
{
    struct thread *thread = ward->thread;

    if ((result != -EINTR && !is_restart_error(-result)) || ward->footprint.kind == CALL_SIGRETURN)
        return;
    ward->interruption = (struct interruption){
        .error = (int)-result,
        .call = ward->call.number < 0 ? NULL : &ward->call,
        .end = thread_pc(thread),
        .result = thread_registers(thread)->value[thread->tracee->arch->result]};
}

static void finish_seen_call(struct pages_process *process, struct pages_thread *ward,
                             int64_t result)
{
    const struct syscall_memory *footprint = &ward->footprint;

    /* It woke for no reason, and looked at its futex again. */
    if (ward->has_settled && result == -EFAULT)
        thread_repeat_call(ward->thread, &ward->call);
    if (ward->hold.pages || ward->bounce.address)
        report_call(process, ward, short_io_own_result(ward->thread, result));
    if (footprint->traits & CALL_REMAPS)
        follow_remapping(process, ward, result);
    process->may_grow_stack |= footprint->kind == CALL_SET_LIMIT;
    /* A child that had become a member would have let the pages go. */
    if (footprint->kind == CALL_SHARES_MEMORY && result > 0 && ward->hold.pages)
        pages_process_abort(process,
                            "the process shares all its memory with one that cannot be traced");
    if (footprint->kind == CALL_SIGALTSTACK)
        ward->knows_alternate_stack = false;
    if (sets_fault_action(ward))
        call_note_fault_action(process, ward);
    if (!is_restart_error(-result))
        bounce_drop(process, ward);
}

/* By restart_if_cut_short, where it cannot leave that to the kernel. */
static bool has_been_rewound(const struct pages_thread *ward)
{
    const struct arch *arch = ward->thread->tracee->arch;

    return !arch->failed_call && ward->footprint.kind != CALL_SIGRETURN &&
           thread_pc(ward->thread) == ward->call.end - arch->calls->code_size;
}

void call_finish(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;
    const bool was_seen = TAKE_AS(ward->is_in_call, false);

    if (thread->state == THREAD_STOPPED) {
        const bool is_rewound = was_seen && has_been_rewound(ward);
        const int64_t result = is_rewound ? -EINTR : thread_call_result(thread);

        if (is_rewound)
            thread_repeat_call(thread, &ward->call);
        else
            note_interruption(ward, result);
        if (!was_seen || (ward->footprint.traits & CALL_SETS_MASK))
            ward->blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV);
        if (was_seen)
            finish_seen_call(process, ward, result);
    } else if (was_seen && is_ending(ward) && ward->hold.pages) {
        report_call(process, ward, 0);
    }
    protection_release(&process->table, &ward->hold);
}
