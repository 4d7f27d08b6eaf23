/* Opens and closes the perf events of each slot, and counts their traps for its subscribers. */
#include "daemon/broker/slot_pool.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <utlist.h>

#include "base/proc.h"
#include "daemon/broker/bpf_dispatch.h"
#include "daemon/broker/kernel_traps.h"
#include "daemon/broker/lock.h"

/* The most threads of a slot that get a page-fault event. Further descriptors are better spent on
 * slots. Threads that are created later inherit the event anyway. */
enum { FAULT_EVENTS_MAX = 256 };

struct slot_pool *slot_pool_open(struct registry *registry, pid_t pid)
{
    HOLD(&registry->lock);
    struct slot_pool *pool;

    HASH_FIND_INT(registry->pools, &pid, pool);
    if (!pool) {
        pool = NEW(struct slot_pool);
        *pool = (struct slot_pool){.registry = registry, .pid = pid};
        pthread_mutex_init(&pool->lock, NULL);
        HASH_ADD_INT(registry->pools, pid, pool);
    }
    pool->references++;
    return pool;
}

void slot_pool_close(struct slot_pool *pool)
{
    if (!pool)
        return;
    HOLD(&pool->registry->lock);
    if (--pool->references)
        return;
    if (pool->hooks_calls)
        dispatch_unhook_calls(pool->registry->dispatch);
    HASH_DEL(pool->registry->pools, pool);
    free(pool);
}

/* Whether it is on data, and the kernel steps the thread past it, as on arm64. */
static bool is_stepped(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_BREAKPOINT && attributes->bp_type != HW_BREAKPOINT_X &&
           !arch_host()->slots.traps_after;
}

/* On arm64 the kernel reports only one of the slots that an instruction touches, so the BPF program
 * must be able to find the others. */
static uint32_t find_sibling(const struct authorized_target *target,
                             const struct perf_event_attr *attributes)
{
    if (!is_stepped(attributes))
        return 0;
    for (const struct slot *slot = target->pool->slots; slot; slot = slot->next)
        if (is_stepped(&slot->attributes) &&
            is_kernel_address(slot->attributes.bp_addr) == is_kernel_address(attributes->bp_addr) &&
            (target->pid == WHOLE_MACHINE || slot_is_current(slot, target)))
            return slot->index;
    return 0;
}

/* Call when the pool's list of slots has changed. */
static void announce_machine_slot(const struct slot_pool *pool)
{
    const struct slot *slot = pool->slots;

    if (pool->pid != WHOLE_MACHINE)
        return;
    while (slot && (!is_stepped(&slot->attributes) || is_kernel_address(slot->attributes.bp_addr)))
        slot = slot->next;
    dispatch_set_machine_slot(pool->registry->dispatch, slot ? slot->index : 0);
}

struct error *slot_new(const struct authorized_target *target, struct quota_account account,
                       pid_t tid, const struct perf_event_attr *attributes, struct slot **result)
{
    AUTO_CLOSE int live = proc_open_live(target->dir);
    AUTO_FREE char *maps = tid ? xasprintf("task/%d/maps", tid) : xstrdup("maps");
    struct slot_pool *pool = target->pool;
    const uint64_t first_sp = proc_stat(live, 0, STAT_FIRST_SP);
    uint32_t index;

    TRY(dispatch_add_slot(pool->registry->dispatch, (struct slot_owner){target->pid, first_sp},
                          find_sibling(target, attributes), &index));

    struct slot *slot = *result = NEW(struct slot);
    *slot = (struct slot){.pool = pool,
                          .index = index,
                          .tid = tid,
                          .attributes = *attributes,
                          .events = ARRAY_NEW(int),
                          .fault_events = ARRAY_NEW(int),
                          .descriptors = {account, .resource = RESOURCE_DESCRIPTORS},
                          .maps = openat(tid ? target->dir : live, maps, O_RDONLY | O_CLOEXEC),
                          .first_sp = first_sp};
    HOLD(&pool->registry->lock);
    slot->identity = ++pool->registry->last_slot;
    DL_APPEND(pool->slots, slot);
    announce_machine_slot(pool);
    return NULL;
}

bool slot_is_alike(const struct slot *slot, pid_t tid, const struct perf_event_attr *attributes,
                   size_t more)
{
    const struct perf_event_attr *own = &slot->attributes;

    return own->type == PERF_TYPE_BREAKPOINT && slot->tid == tid &&
           own->bp_type == attributes->bp_type && own->exclude_user == attributes->exclude_user &&
           own->exclude_kernel == attributes->exclude_kernel &&
           slot->subscriber_count + more <= BPF_SLOT_SUBSCRIBERS_MAX;
}

/* After an exec, the old `maps` descriptor reads as empty, unless a vfork parent still uses that
 * memory. The address of the first stack tells in that case. */
bool slot_is_current(const struct slot *slot, const struct authorized_target *target)
{
    AUTO_CLOSE int live = proc_open_live(target->dir);
    char byte;

    if (target->pid == WHOLE_MACHINE)
        return !dispatch_is_blocked(slot->pool->registry->dispatch, slot->index);
    return pread(slot->maps, &byte, 1, 0) == 1 &&
           proc_stat(live, 0, STAT_FIRST_SP) == slot->first_sp;
}

uint64_t slot_cookie(const struct slot *slot)
{
    const uint32_t group = dispatch_group_of(slot->pool->registry->dispatch, slot->index);

    return (union event_cookie){.slot = slot->index,
                                .region = slot->generation,
                                .group = arch_host()->slots.traps_after ? 0 : group}
        .word;
}

struct slot_range slot_range_of(const struct perf_event_attr *attributes)
{
    return (struct slot_range){attributes->bp_addr, attributes->bp_len};
}

bool slot_covers(const struct slot *slot, const struct slot_range *range)
{
    const struct slot_range own = slot_range_of(&slot->attributes);

    return range->size <= own.size && range->address - own.address <= own.size - range->size;
}

static struct error *count_descriptors(struct slot *slot)
{
    return quota_usage_set(&slot->descriptors,
                           utarray_len(slot->events) + utarray_len(slot->fault_events) + 1);
}

static struct error *keep_event(struct slot *slot, UT_array *events, int event)
{
    array_push(events, &event);

    struct error *error = count_descriptors(slot);
    /* The slot may live on, and must not hold more descriptors than the quota allows. */
    if (error) {
        utarray_pop_back(events);
        cleanup_close(&event);
    }
    return error;
}

struct error *slot_keep_event(struct slot *slot, int event)
{
    return keep_event(slot, slot->events, event);
}

/* Enables a system-wide event of arm64. Its limit of one sample lets the BPF program switch it off.
 *
 * Linux installs a slot switched off if the thread that is on that CPU is being stepped past a
 * user's slot, and a slot on the kernel then stays off. So this thread goes to that CPU itself, and
 * the event is pinned, which keeps perf from installing it again later. */
static int enable_with_limit(int event, const struct perf_event_attr *attributes, int cpu)
{
    cpu_set_t before, only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);

    const bool has_moved = attributes->pinned && !sched_getaffinity(0, sizeof before, &before) &&
                           !sched_setaffinity(0, sizeof only, &only);
    const int result = ioctl(event, PERF_EVENT_IOC_REFRESH, 1);
    if (has_moved)
        sched_setaffinity(0, sizeof before, &before);
    return result;
}

static struct error *open_with_program(const struct slot *slot,
                                       const struct perf_event_attr *attributes, pid_t tid, int cpu,
                                       int *result)
{
    int program;

    TRY(dispatch_program(slot->pool->registry->dispatch, BPF_ON_SLOT, &program));

    AUTO_CLOSE int event = perf_open(attributes, tid, cpu);
    if (event < 0)
        return perf_slot_error();
    if (ioctl(event, PERF_EVENT_IOC_SET_BPF, program) ||
        (cpu >= 0 && !arch_host()->slots.traps_after ? enable_with_limit(event, attributes, cpu)
                                                     : ioctl(event, PERF_EVENT_IOC_ENABLE, 0)))
        return error_errno("cannot give the slot its BPF program");
    *result = TAKE_FD(event);
    return NULL;
}

static struct error *open_event(const struct slot *slot, pid_t tid, int cpu, int *result)
{
    struct perf_event_attr attributes = slot->attributes;

    attributes.sig_data = slot_cookie(slot);
    attributes.pinned = !arch_host()->slots.traps_after && is_kernel_address(attributes.bp_addr);
    return open_with_program(slot, &attributes, tid, cpu, result);
}

bool slot_keeps_old_value(const struct slot *slot)
{
    return arch_host()->slots.traps_after && slot->pool->pid != WHOLE_MACHINE &&
           slot->attributes.bp_type != HW_BREAKPOINT_X;
}

struct error *slot_tie(struct slot *slot, pid_t tid, bool *is_shared)
{
    const struct perf_event_attr *own = &slot->attributes;
    struct slot_pool *pool = slot->pool;
    const uint32_t children = own->inherit_thread ? 0 : SLOT_COVERS_CHILDREN;

    if (!pool->hooks_calls)
        TRY(dispatch_hook_calls(pool->registry->dispatch));
    pool->hooks_calls = true;
    return dispatch_tie_slot(pool->registry->dispatch, slot->index, tid,
                             (slot->tid ? SLOT_ONE_THREAD : children) |
                                 (own->exclude_user ? SLOT_KERNEL_READS : 0),
                             is_shared);
}

/* A slot that traps after the access cannot tell that the page was discarded before it, as free()
 * may do. So the BPF program also runs at page faults, and reads the old value again. */
static struct error *follow_faults(struct slot *slot, pid_t tid)
{
    const struct perf_event_attr *own = &slot->attributes;
    const union event_cookie cookie = {
        .slot = slot->index,
        .region = huge_page_of(own->bp_addr),
        .group = dispatch_group_of(slot->pool->registry->dispatch, slot->index)};
    const struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
                                           .sample_period = 1,
                                           .sample_type = PERF_SAMPLE_ADDR,
                                           .disabled = true,
                                           .inherit = own->inherit,
                                           .inherit_thread = own->inherit_thread,
                                           .remove_on_exec = true,
                                           .sig_data = cookie.word};
    int event = -1;

    if (!slot_keeps_old_value(slot) || own->exclude_user ||
        utarray_len(slot->fault_events) == FAULT_EVENTS_MAX)
        return NULL;
    TRY(open_with_program(slot, &faults, tid, -1, &event));
    return keep_event(slot, slot->fault_events, event);
}

struct error *slot_cover_kernel(struct slot *slot)
{
    const struct perf_event_attr *own = &slot->attributes;

    if (!is_stepped(own) || own->exclude_kernel || is_kernel_address(own->bp_addr))
        return NULL;
    TRY(kernel_traps_hold(slot->pool->registry->kernel_traps));
    slot->holds_kernel_traps = true;
    return NULL;
}

struct error *slot_arm(struct slot *slot, pid_t tid, int cpu)
{
    int event = -1;

    /* The slot's own event comes last, so a new thread that inherits it has the others too. */
    if (cpu < 0)
        TRY(follow_faults(slot, tid));
    if (cpu < 0 || perf_cpu_is_online(cpu))
        TRY(open_event(slot, tid, cpu, &event));
    return slot_keep_event(slot, event);
}

/* Reading an event interrupts the CPU that it is running on. A trap is handled with interrupts off,
 * so the BPF program has then finished with every trap that the count includes. */
static uint64_t count_traps(const struct slot *slot)
{
    uint64_t count = slot->closed_count;

    ARRAY_FOREACH (const int, event, slot->events)
        count += perf_count(*event);
    return count;
}

static void swap_events(struct slot *slot, struct slot_events *other)
{
    other->events = TAKE_AS(slot->events, other->events);
    other->fault_events = TAKE_AS(slot->fault_events, other->fault_events);
}

void slot_begin_renewal(struct slot *slot, struct slot_events *old)
{
    *old = (struct slot_events){ARRAY_NEW(int), ARRAY_NEW(int)};
    swap_events(slot, old);
    dispatch_set_old_cookie(slot->pool->registry->dispatch, slot->index, slot_cookie(slot));
    slot->generation++;
}

void slot_end_renewal(struct slot *slot, struct slot_events *old, bool is_complete)
{
    if (!is_complete) {
        swap_events(slot, old);
        slot->generation--;
    }

    uint64_t count = 0;
    ARRAY_FOREACH (const int, event, old->events) {
        ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
        count += perf_count(*event);
    }

    const uint64_t foreign =
        dispatch_set_old_cookie(slot->pool->registry->dispatch, slot->index, 0);
    /* A copy of a new event may lack the program, and then counts traps that it does not handle. */
    slot->closed_count += is_complete ? count : foreign;
    perf_close_all(old->events);
    perf_close_all(old->fault_events);
    error_free(count_descriptors(slot));
}

static uint64_t count_foreign_traps(const struct slot *slot)
{
    return dispatch_foreign_traps(slot->pool->registry->dispatch, slot->index);
}

static void add_subscriber(struct slot *slot, struct subscriber *subscriber)
{
    HOLD(&slot->pool->registry->lock);

    subscriber->slot = slot;
    DL_APPEND(slot->subscribers, subscriber);
    slot->subscriber_count++;
}

void slot_join(struct slot *slot, struct subscriber *subscriber)
{
    const bool is_wider = subscriber->range.size != slot->attributes.bp_len;

    add_subscriber(slot, subscriber);
    dispatch_link(slot->pool->registry->dispatch, slot->index, subscriber->index, is_wider);
    /* In this order, a forked child's trap in between does not come out as a lost hit. */
    subscriber->offset += count_foreign_traps(slot);
    subscriber->offset -= count_traps(slot);
}

static void remove_subscriber(struct slot *slot, struct subscriber *subscriber)
{
    HOLD(&slot->pool->registry->lock);

    DL_DELETE(slot->subscribers, subscriber);
    if (!--slot->subscriber_count)
        DL_DELETE(slot->pool->slots, slot);
}

static void slot_free(struct slot *slot)
{
    perf_close_all(slot->events);
    perf_close_all(slot->fault_events);
    if (slot->holds_kernel_traps)
        kernel_traps_release(slot->pool->registry->kernel_traps);
    announce_machine_slot(slot->pool);
    dispatch_remove_slot(slot->pool->registry->dispatch, slot->index);
    quota_usage_clear(&slot->descriptors);
    cleanup_close(&slot->maps);
    free(slot);
}

uint64_t slot_leave(struct subscriber *subscriber)
{
    struct slot *slot = subscriber->slot;
    const bool is_last = slot->subscriber_count == 1;

    /* Only the last subscriber can disable the events. For any other, the count may miss a final
     * trap, but never includes one that came after it left. */
    ARRAY_FOREACH (const int, event, slot->events)
        if (is_last)
            ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
    int64_t count = (int64_t)(subscriber->offset + count_traps(slot));
    count -= (int64_t)count_foreign_traps(slot);
    dispatch_unlink(slot->pool->registry->dispatch, subscriber->index);
    remove_subscriber(slot, subscriber);
    if (is_last)
        slot_free(slot);
    else
        count_traps(slot);
    return MAX(count, 0);
}

bool slot_pool_arm_cpu(struct slot_pool *pool, int cpu)
{
    HOLD(&pool->lock);
    bool is_armed = true;

    for (struct slot *slot = pool->slots; slot; slot = slot->next) {
        int *event = utarray_eltptr(slot->events, (unsigned)cpu);

        if (!event)
            continue;
        slot->closed_count += perf_count(*event);
        cleanup_close(event);
        *event = -1;
        AUTO(error_free) struct error *error = open_event(slot, -1, cpu, event);
        is_armed &= !error;
    }
    return is_armed;
}

void slot_pool_list_slots(const struct slot_pool *pool, const struct client_state *owner,
                          uint32_t watch, struct watch_listing *listing)
{
    for (const struct slot *slot = pool->slots; slot; slot = slot->next) {
        const struct perf_event_attr *attributes = &slot->attributes;
        const struct subscriber *subscriber = slot->subscribers;

        while (subscriber && (subscriber->client != owner || subscriber->watch != watch))
            subscriber = subscriber->next;
        if (subscriber && attributes->type == PERF_TYPE_BREAKPOINT &&
            listing->slot_count < LISTED_SLOTS)
            listing->slots[listing->slot_count++] = (struct slot_listing){
                slot->identity, attributes->bp_addr,
                attributes->bp_type == HW_BREAKPOINT_X ? 0 : attributes->bp_len, slot->tid,
                attributes->exclude_user && !is_kernel_address(attributes->bp_addr)};
    }
}
