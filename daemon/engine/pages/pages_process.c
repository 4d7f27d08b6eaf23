/* All that the pages engine knows of one process and its threads. */
#include "daemon/engine/pages/pages_process.h"

#include <elf.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "daemon/engine/pages/bounce_buffer.h"
#include "daemon/engine/pages/stack_growth.h"

enum { SCRATCH_MIN = 64 << 10, SLOT_REACH = 8, RED_ZONE_MAX = 512 };

void member_join(struct pages_process *process, struct target *target)
{
    struct member *member = NEW(struct member);

    *member = (struct member){.process = process, .target = target};
    DL_APPEND(process->members, member);
    target->uses[BY_PAGES].data = member;
    target->uses[BY_PAGES].serves_others = true;
}

void member_leave(struct member *member)
{
    struct pages_process *process = member->process;

    for (struct pages_thread *ward = process->wards, *next; ward; ward = next) {
        next = ward->hh.next;
        if (ward->member == member)
            pages_thread_free(process, ward);
    }
    member->target->uses[BY_PAGES].data = NULL;
    member->target->uses[BY_PAGES].serves_others = false;
    DL_DELETE(process->members, member);
    free(member);
    process->table.layout.dir = process->members ? process->members->target->dir : -1;
}

struct pages_process *pages_process_new(struct target *target)
{
    struct pages_process *process = NEW(struct pages_process);
    const uint64_t least = proc_auxv(target->dir, target->arch->word_size, AT_MINSIGSTKSZ);

    struct broker_reply holders = {0};
    error_free(broker_query(target->host->broker,
                            &(struct broker_request){BROKER_HOLDERS, .pid = target->pid},
                            &holders));
    target->has_rival_slots = *holders.text;
    process->arch = target->arch;
    process->scratches = ARRAY_NEW(struct scratch);
    process->signal_frame_size = (least ?: SIGNAL_FRAME_MAX) + 2 * RED_ZONE_MAX;
    protection_init(&process->table, target->tracee);
    member_join(process, target);
    return process;
}

/* At vm.max_map_count, a page may get its protection back only once our mappings have gone. */
static void unmap_scratches(struct pages_process *process, struct pages_thread *ward)
{
    AUTO(injection_end) struct injection injection;

    pages_process_inject(process, ward, &injection);
    process->injector.scratch = 0;
    ARRAY_FOREACH (const struct scratch, scratch, process->scratches)
        INJECT(&injection, "munmap", scratch->address, scratch->size);
    protection_apply(&process->table, &injection);
}

void pages_process_free(struct pages_process *process, struct pages_thread *ward)
{
    if (ward && utarray_len(process->scratches))
        unmap_scratches(process, ward);
    while (process->members)
        member_leave(process->members);
    protection_done(&process->table);
    array_free(process->scratches);
    free(process);
}

struct pages_thread *pages_thread_of(struct member *member, struct thread *thread)
{
    struct pages_process *process = member->process;
    struct pages_thread *ward;

    /* The mappings are read through a stopped thread's process, which cannot be in an exec. */
    if (thread->state == THREAD_STOPPED && member_is_present(member))
        process->table.layout.dir = member->target->dir;
    HASH_FIND_INT(process->wards, &thread->tid, ward);
    if (ward)
        return ward;
    ward = NEW(struct pages_thread);
    *ward = (struct pages_thread){.tid = thread->tid,
                                  .member = member,
                                  .thread = thread,
                                  .hold.opens = true,
                                  .call.number = -1,
                                  .footprint.pieces = ARRAY_NEW(struct syscall_buffer),
                                  .blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV),
                                  .knows_alternate_stack = thread->stop.kind == STOP_BORN};
    HASH_ADD_INT(process->wards, tid, ward);
    return ward;
}

void pages_thread_free(struct pages_process *process, struct pages_thread *ward)
{
    protection_release(&process->table, &ward->hold);
    bounce_drop(process, ward);
    array_free(ward->footprint.pieces);
    HASH_DEL(process->wards, ward);
    free(ward);
}

bool pages_thread_awaits_restart(const struct pages_thread *ward)
{
    return is_restart_error(ward->interruption.error) &&
           interruption_applies(&ward->interruption, ward->thread);
}

bool pages_process_has_other_threads(const struct pages_process *process)
{
    return process->members->next || process->members->target->tracee->threads->next;
}

void pages_process_inject(struct pages_process *process, struct pages_thread *ward,
                          struct injection *injection)
{
    injection_begin(injection, &process->injector, ward->thread, &ward->interruption);
}

/* Far from the program's own mappings, which it may count on being able to replace or extend. It is
 * a shared mapping, since those do not count against RLIMIT_DATA. */
static uint64_t map_scratch(struct pages_process *process, struct injection *injection,
                            uint64_t size)
{
    const uint64_t hint =
        maps_cache_quiet_place(&process->table.layout) & -process->table.page_size;
    const int64_t address =
        INJECT(injection, process->arch->word_size == 4 ? "mmap2" : "mmap", hint, size,
               PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, UINT64_MAX, 0);

    if (address <= 0)
        return 0;
    INJECT(injection, "madvise", address, size, MADV_DONTFORK);
    array_push(process->scratches, &(struct scratch){address, size, .is_taken = true});
    maps_cache_forget(&process->table.layout);
    return address;
}

uint64_t scratch_take(struct pages_process *process, struct pages_thread *ward, uint64_t size)
{
    uint64_t rounded = SCRATCH_MIN;

    ARRAY_FOREACH (struct scratch, scratch, process->scratches)
        if (scratch->size >= size && !TAKE_AS(scratch->is_taken, true))
            return scratch->address;
    while (rounded < size)
        rounded *= 2;

    AUTO(injection_end) struct injection injection;
    pages_process_inject(process, ward, &injection);
    return map_scratch(process, &injection, rounded);
}

void scratch_return(const struct pages_process *process, uint64_t address)
{
    ARRAY_FOREACH (struct scratch, scratch, process->scratches)
        scratch->is_taken &= scratch->address != address;
}

/* Processes that clone has made with CLONE_SIGHAND have one action between them. */
void member_read_fault_action(struct member *member, struct injection *injection)
{
    const struct memory memory = pages_process_memory(member->process);
    const uint64_t place = member->process->injector.scratch;

    member->knows_fault_action = true;
    if (INJECT(injection, "rt_sigaction", SIGSEGV, 0, place, sizeof(uint64_t)))
        return;
    for (struct member *other = member->process->members; other; other = other->next)
        if (other == member ||
            !syscall(SYS_kcmp, injection->thread->tid, other->target->pid, KCMP_SIGHAND, 0, 0))
            memory_read(&memory, place, other->fault_action, sizeof other->fault_action);
}

static bool set_up(struct pages_process *process, struct injection *injection)
{
    process->injector.scratch = map_scratch(process, injection, process->table.page_size);
    if (!process->injector.scratch)
        return false;
    process->program_break = INJECT(injection, "brk", 0);
    process->is_set_up = true;
    return true;
}

static bool prepare(struct pages_process *process, struct pages_thread *ward,
                    struct injection *injection)
{
    if (!process->is_set_up && !set_up(process, injection))
        return false;
    if (!ward->member->knows_fault_action)
        member_read_fault_action(ward->member, injection);
    if (TAKE_AS(process->may_grow_stack, false))
        stacks_grow(&process->table, injection);
    return true;
}

bool pages_process_apply(struct pages_process *process, struct pages_thread *ward,
                         bool resumes_at_once)
{
    struct thread *thread = ward->thread;
    struct injection injection;

    if (!protection_needs_applying(&process->table) &&
        (!process->table.pages || (ward->member->knows_fault_action && !process->may_grow_stack)))
        return true;
    pages_process_inject(process, ward, &injection);
    injection.resumes_at_once = resumes_at_once;

    const bool worked =
        prepare(process, ward, &injection) && protection_apply(&process->table, &injection);
    injection_end(&injection);
    if (!worked && !pages_process_has_aborted(process) && thread->state == THREAD_STOPPED &&
        thread_registers(thread)->known)
        pages_process_abort(process, "the process cannot be made to call mmap and mprotect");
    return worked;
}

bool pages_process_open(struct pages_process *process, struct pages_thread *ward)
{
    struct thread *thread = ward->thread;

    /* Pages that are open already may be so only because nobody has needed them closed. */
    if (ward->hold.pages)
        tracee_freeze(thread->tracee, FREEZE_CODE);
    return thread->state == THREAD_STOPPED &&
           (hold_is_open(&ward->hold) || pages_process_apply(process, ward, true)) &&
           thread->state == THREAD_STOPPED;
}

void pages_process_abort(const struct pages_process *process, const char *reason)
{
    for (struct member *member = process->members; member; member = member->next)
        PROBES_FOREACH (probe, member->target, BY_PAGES)
            probe_abort(probe, reason);
}

bool pages_process_has_aborted(const struct pages_process *process)
{
    for (struct member *member = process->members; member; member = member->next)
        if (member->target->has_aborted)
            return true;
    return false;
}

static bool has_slot_on(const struct target *target, uint64_t address, uint64_t size)
{
    for (enum engine_id engine_id = 0; engine_id < BY_BREAKPOINTS; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (probe->state->size &&
                ranges_overlap(probe->state->address - SLOT_REACH,
                               probe->state->size + 2 * SLOT_REACH, address, size))
                return true;
    return target->has_rival_slots;
}

bool pages_process_has_slot_on(const struct pages_process *process, uint64_t address, uint64_t size)
{
    for (struct member *member = process->members; member; member = member->next)
        if (has_slot_on(member->target, address, size))
            return true;
    return false;
}
