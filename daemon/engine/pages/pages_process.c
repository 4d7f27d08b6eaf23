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

void member_join(struct guard *guard, struct target *target)
{
    struct member *member = NEW(struct member);

    *member = (struct member){.guard = guard, .target = target};
    DL_APPEND(guard->members, member);
    target->uses[BY_PAGES].data = member;
    target->uses[BY_PAGES].serves_others = true;
}

void member_leave(struct member *member)
{
    struct guard *guard = member->guard;

    for (struct ward *ward = guard->wards, *next; ward; ward = next) {
        next = ward->hh.next;
        if (ward->member == member)
            ward_free(guard, ward);
    }
    member->target->uses[BY_PAGES].data = NULL;
    member->target->uses[BY_PAGES].serves_others = false;
    DL_DELETE(guard->members, member);
    free(member);
    guard->table.layout.dir = guard->members ? guard->members->target->dir : -1;
}

struct guard *guard_new(struct target *target)
{
    struct guard *guard = NEW(struct guard);
    const uint64_t least = proc_auxv(target->dir, target->arch->word_size, AT_MINSIGSTKSZ);

    struct broker_reply holders = {0};
    error_free(broker_query(target->host->broker,
                            &(struct broker_request){BROKER_HOLDERS, .pid = target->pid},
                            &holders));
    target->has_rival_slots = *holders.text;
    guard->arch = target->arch;
    guard->scratches = ARRAY_NEW(struct scratch);
    guard->signal_frame_size = (least ?: SIGNAL_FRAME_MAX) + 2 * RED_ZONE_MAX;
    table_init(&guard->table, target->tracee);
    member_join(guard, target);
    return guard;
}

/* At vm.max_map_count, a page may get its protection back only once our mappings have gone. */
static void unmap_scratches(struct guard *guard, struct ward *ward)
{
    AUTO(injection_end) struct injection injection;

    guard_inject(guard, ward, &injection);
    guard->injector.scratch = 0;
    ARRAY_FOREACH (const struct scratch, scratch, guard->scratches)
        INJECT(&injection, "munmap", scratch->address, scratch->size);
    table_apply(&guard->table, &injection);
}

void guard_free(struct guard *guard, struct ward *ward)
{
    if (ward && utarray_len(guard->scratches))
        unmap_scratches(guard, ward);
    while (guard->members)
        member_leave(guard->members);
    table_done(&guard->table);
    array_free(guard->scratches);
    free(guard);
}

struct ward *ward_of(struct member *member, struct thread *thread)
{
    struct guard *guard = member->guard;
    struct ward *ward;

    /* The mappings are read through a stopped thread's process, which cannot be in an exec. */
    if (thread->state == THREAD_STOPPED && member_is_present(member))
        guard->table.layout.dir = member->target->dir;
    HASH_FIND_INT(guard->wards, &thread->tid, ward);
    if (ward)
        return ward;
    ward = NEW(struct ward);
    *ward = (struct ward){.tid = thread->tid,
                          .member = member,
                          .thread = thread,
                          .hold.opens = true,
                          .call.number = -1,
                          .footprint.pieces = ARRAY_NEW(struct piece),
                          .blocks_faults = thread_signal_mask(thread) & SIGNAL_BIT(SIGSEGV),
                          .knows_alternate_stack = thread->stop.kind == STOP_BORN};
    HASH_ADD_INT(guard->wards, tid, ward);
    return ward;
}

void ward_free(struct guard *guard, struct ward *ward)
{
    table_release(&guard->table, &ward->hold);
    bounce_drop(guard, ward);
    array_free(ward->footprint.pieces);
    HASH_DEL(guard->wards, ward);
    free(ward);
}

bool ward_awaits_restart(const struct ward *ward)
{
    return is_restart_error(ward->interruption.error) &&
           interruption_applies(&ward->interruption, ward->thread);
}

bool guard_has_other_threads(const struct guard *guard)
{
    return guard->members->next || guard->members->target->tracee->threads->next;
}

void guard_inject(struct guard *guard, struct ward *ward, struct injection *injection)
{
    injection_begin(injection, &guard->injector, ward->thread, &ward->interruption);
}

/* Far from the program's own mappings, which it may count on being able to replace or extend. It is
 * a shared mapping, since those do not count against RLIMIT_DATA. */
static uint64_t map_scratch(struct guard *guard, struct injection *injection, uint64_t size)
{
    const uint64_t hint = layout_quiet_place(&guard->table.layout) & -guard->table.page_size;
    const int64_t address =
        INJECT(injection, guard->arch->word_size == 4 ? "mmap2" : "mmap", hint, size,
               PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, UINT64_MAX, 0);

    if (address <= 0)
        return 0;
    INJECT(injection, "madvise", address, size, MADV_DONTFORK);
    array_push(guard->scratches, &(struct scratch){address, size, .is_taken = true});
    layout_forget(&guard->table.layout);
    return address;
}

uint64_t scratch_take(struct guard *guard, struct ward *ward, uint64_t size)
{
    uint64_t rounded = SCRATCH_MIN;

    ARRAY_FOREACH (struct scratch, scratch, guard->scratches)
        if (scratch->size >= size && !TAKE_AS(scratch->is_taken, true))
            return scratch->address;
    while (rounded < size)
        rounded *= 2;

    AUTO(injection_end) struct injection injection;
    guard_inject(guard, ward, &injection);
    return map_scratch(guard, &injection, rounded);
}

void scratch_return(const struct guard *guard, uint64_t address)
{
    ARRAY_FOREACH (struct scratch, scratch, guard->scratches)
        scratch->is_taken &= scratch->address != address;
}

/* Processes that clone has made with CLONE_SIGHAND have one action between them. */
void member_read_fault_action(struct member *member, struct injection *injection)
{
    const struct memory memory = guard_memory(member->guard);
    const uint64_t place = member->guard->injector.scratch;

    member->knows_fault_action = true;
    if (INJECT(injection, "rt_sigaction", SIGSEGV, 0, place, sizeof(uint64_t)))
        return;
    for (struct member *other = member->guard->members; other; other = other->next)
        if (other == member ||
            !syscall(SYS_kcmp, injection->thread->tid, other->target->pid, KCMP_SIGHAND, 0, 0))
            memory_read(&memory, place, other->fault_action, sizeof other->fault_action);
}

static bool set_up(struct guard *guard, struct injection *injection)
{
    guard->injector.scratch = map_scratch(guard, injection, guard->table.page_size);
    if (!guard->injector.scratch)
        return false;
    guard->program_break = INJECT(injection, "brk", 0);
    guard->is_set_up = true;
    return true;
}

static bool prepare(struct guard *guard, struct ward *ward, struct injection *injection)
{
    if (!guard->is_set_up && !set_up(guard, injection))
        return false;
    if (!ward->member->knows_fault_action)
        member_read_fault_action(ward->member, injection);
    if (TAKE_AS(guard->may_grow_stack, false))
        stacks_grow(&guard->table, injection);
    return true;
}

bool guard_apply(struct guard *guard, struct ward *ward, bool is_hurried)
{
    struct thread *thread = ward->thread;
    struct injection injection;

    if (!table_needs_applying(&guard->table) &&
        (!guard->table.pages || (ward->member->knows_fault_action && !guard->may_grow_stack)))
        return true;
    guard_inject(guard, ward, &injection);
    injection.is_hurried = is_hurried;

    const bool worked = prepare(guard, ward, &injection) && table_apply(&guard->table, &injection);
    injection_end(&injection);
    if (!worked && !guard_has_given_up(guard) && thread->state == THREAD_STOPPED &&
        thread_registers(thread)->known)
        guard_give_up(guard, "the process cannot be made to call mmap and mprotect");
    return worked;
}

bool guard_open(struct guard *guard, struct ward *ward)
{
    struct thread *thread = ward->thread;

    /* Pages that are open already may be so only because nobody has needed them closed. */
    if (ward->hold.pages)
        tracee_freeze(thread->tracee, FREEZE_CODE);
    return thread->state == THREAD_STOPPED &&
           (hold_is_open(&ward->hold) || guard_apply(guard, ward, true)) &&
           thread->state == THREAD_STOPPED;
}

void guard_give_up(const struct guard *guard, const char *reason)
{
    for (struct member *member = guard->members; member; member = member->next)
        PROBES_FOREACH (probe, member->target, BY_PAGES)
            probe_give_up(probe, reason);
}

bool guard_has_given_up(const struct guard *guard)
{
    for (struct member *member = guard->members; member; member = member->next)
        if (member->target->has_given_up)
            return true;
    return false;
}

static bool has_slot_on(const struct target *target, uint64_t address, uint64_t size)
{
    for (enum mechanism mechanism = 0; mechanism < BY_BREAKPOINTS; mechanism++)
        PROBES_FOREACH (probe, target, mechanism)
            if (probe->state->size &&
                ranges_overlap(probe->state->address - SLOT_REACH,
                               probe->state->size + 2 * SLOT_REACH, address, size))
                return true;
    return target->has_rival_slots;
}

bool guard_has_slot_on(const struct guard *guard, uint64_t address, uint64_t size)
{
    for (struct member *member = guard->members; member; member = member->next)
        if (has_slot_on(member->target, address, size))
            return true;
    return false;
}
