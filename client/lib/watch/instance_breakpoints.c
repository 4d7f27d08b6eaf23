/* Works out which internal breakpoints each watch needs, and sets and removes them. */
#include "client/lib/watch/instance_breakpoints.h"

#include "client/lib/target/dynamic_linker.h"
#include "client/lib/watch/arrival.h"

static void list_breakpoints(const struct watch_instance *instance, UT_array *breakpoints)
{
    const struct object *object = &instance->object;
    uint64_t address;

    utarray_clear(breakpoints);
    if (instance->state == WATCH_ENDED)
        return;
    if (instance->needs_linker && linker_find_breakpoint(instance->process, &address))
        array_push(breakpoints, &(struct internal_breakpoint){.address = address});
    ARRAY_FOREACH (const uint64_t, arrival, instance->arrivals) {
        const struct internal_breakpoint breakpoint = arrival_breakpoint(instance, *arrival);

        array_push(breakpoints, &breakpoint);
    }
    if (instance->frame_exit.address)
        array_push(breakpoints, &instance->frame_exit);
    if (instance->frame_exit.address && instance->stack_end.address)
        array_push(breakpoints, &instance->stack_end);
    if (instance->relocation.address)
        array_push(breakpoints, &instance->relocation);
    ARRAY_FOREACH (const struct internal_breakpoint, allocation, instance->allocations)
        array_push(breakpoints, allocation);
    for (size_t i = 0; instance->watch->settings.follow && i < object->pointer_count; i++)
        array_push(breakpoints, &(struct internal_breakpoint){object->pointers[i].address,
                                                              object->pointers[i].size, .tid = 0});
}

bool instance_needs_breakpoint(const struct watch_instance *instance,
                               const struct internal_breakpoint *wanted)
{
    AUTO(array_free) UT_array *breakpoints = ARRAY_NEW(struct internal_breakpoint);

    list_breakpoints(instance, breakpoints);
    ARRAY_FOREACH (const struct internal_breakpoint, breakpoint, breakpoints)
        if (internal_breakpoint_equal(breakpoint, wanted))
            return true;
    return false;
}

void instances_prune_breakpoints(struct process *process)
{
    for (struct remote_watch *remote = process->remote_watches; remote && remote->is_internal;
         remote = remote->next) {
        const struct watch_instance *instance = process->instances;

        if (remote->is_removed)
            continue;
        while (instance && !instance_needs_breakpoint(instance, &remote->breakpoint))
            instance = instance->next;
        if (!instance)
            remote_watch_remove(remote);
    }
}

static bool has_breakpoint(const struct process *process,
                           const struct internal_breakpoint *breakpoint)
{
    for (const struct remote_watch *remote = process->remote_watches; remote && remote->is_internal;
         remote = remote->next)
        if (!remote->is_removed && internal_breakpoint_equal(&remote->breakpoint, breakpoint))
            return true;
    return false;
}

static struct error *add_breakpoint(const struct watch_instance *instance,
                                    const struct internal_breakpoint *breakpoint)
{
    struct process *process = instance->process;
    const enum engine_name engine = instance->watch->settings.engine;
    struct condition condition;
    struct watch_request request =
        internal_breakpoint_request(breakpoint, process->arch, &condition);
    struct watch_reply reply;
    struct remote_watch *remote;

    if (breakpoint->condition_hash) {
        TRY(arrival_compile_condition(instance, breakpoint->address, &condition));
        request.condition = &condition;
    }
    if ((breakpoint->size && engine != ENGINE_BPF && engine != ENGINE_SDTRIG) ||
        engine == ENGINE_PTRACE)
        request.engine = engine;
    request.user_only = instance->watch->settings.user_only;
    request.may_use_pages = breakpoint->size && process->allows_pages;
    TRY(error_wrap(remote_watch_add(process, &request, &reply, &remote),
                   breakpoint->size ? "cannot follow the pointers of %s" : "cannot wait for %s",
                   instance->watch->what));
    remote_watch_make_internal(remote, breakpoint);
    return NULL;
}

struct error *instance_add_breakpoints(const struct watch_instance *instance, bool *may_have_missed)
{
    AUTO(array_free) UT_array *breakpoints = ARRAY_NEW(struct internal_breakpoint);

    *may_have_missed = false;
    list_breakpoints(instance, breakpoints);
    ARRAY_FOREACH (const struct internal_breakpoint, breakpoint, breakpoints)
        if (!has_breakpoint(instance->process, breakpoint)) {
            TRY(add_breakpoint(instance, breakpoint));
            *may_have_missed |= !breakpoint->tid && !instance->process->is_stopped;
        }
    return NULL;
}
