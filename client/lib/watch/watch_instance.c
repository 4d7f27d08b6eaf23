/* The states that a watch goes through in one process, and how the front end learns of them. */
#include "client/lib/watch/watch_instance.h"

#include <inttypes.h>
#include <utlist.h>

#include "client/lib/target/context.h"
#include "client/lib/target/dynamic_linker.h"
#include "debuginfo/address_space/module_lifetime.h"
#include "debuginfo/elf/module.h"

struct watch_instance *instance_new(struct watch *watch, struct process *process)
{
    struct watch_instance *instance = NEW(struct watch_instance);

    instance->watch = watch;
    instance->process = process;
    instance->state = WATCH_PENDING;
    instance->is_stale = true;
    instance->arrivals = ARRAY_NEW(uint64_t);
    instance->allocations = ARRAY_NEW(struct internal_breakpoint);
    watch->live_instances++;
    DL_APPEND(process->instances, instance);
    DL_APPEND2(watch->instances, instance, prev_sibling, next_sibling);
    return instance;
}

void instance_free(struct watch_instance *instance)
{
    instance->watch->live_instances -= instance->state != WATCH_ENDED;
    DL_DELETE(instance->process->instances, instance);
    DL_DELETE2(instance->watch->instances, instance, prev_sibling, next_sibling);
    for (struct remote_watch *remote = instance->remote_watches; remote;
         remote = remote->next_sibling)
        remote->instance = NULL;
    array_free(instance->arrivals);
    array_free(instance->allocations);
    free(instance->condition);
    free(instance->reason);
    free(instance);
}

/* An exiting process loses its memory before any event reports its end. */
static bool has_lost_memory(const struct process *process)
{
    AUTO_CLOSE int live = proc_open_live(process->dir);

    return live < 0 || !proc_number(live, "status", "VmSize", 0);
}

void instance_end_quietly(struct watch_instance *instance)
{
    instance_disarm(instance);
    instance->watch->live_instances -= instance->state != WATCH_ENDED;
    instance->state = WATCH_ENDED;
}

void instance_end(struct watch_instance *instance, enum watch_state how, const char *reason)
{
    struct process *process = instance->process;

    if (instance->state == WATCH_ENDED)
        return;
    instance_end_quietly(instance);

    const bool is_with_process =
        how == WATCH_FAILED ? has_lost_memory(process) : !strcmp(reason, ENDED_WITH_PROCESS);
    process->is_exiting |= is_with_process;
    SESSION_TELL(process->session, change,
                 &(struct watch_change){.watch = instance->watch,
                                        .process = process,
                                        .state = is_with_process ? WATCH_ENDED : how,
                                        .reason = reason,
                                        .is_name_missing = instance->is_name_missing,
                                        .is_for_one_arrival = instance->is_for_one_arrival,
                                        .is_with_process = is_with_process});
}

struct scope instance_scope(const struct watch_instance *instance)
{
    return (struct scope){.space = instance->process->space,
                          .memory = &instance->process->memory,
                          .registers = instance->has_frame ? &instance->frame.registers : NULL,
                          .is_return_address = instance->frame.is_return_address,
                          .inline_depth = instance->frame.inline_depth};
}

void instance_set_state(struct watch_instance *instance, enum watch_state state, const char *reason)
{
    /* A new reason is reported only before the first arming, and not for a missing name, whose near
     * matches change with every library. */
    if (state != instance->state || !reason != !instance->reason ||
        (reason && !instance->is_name_missing && !instance->watch->was_armed &&
         strcmp(reason, instance->reason) != 0))
        instance->is_reported = false;
    instance->state = state;
    instance->is_name_missing = instance->awaits_mapping = false;
    free(instance->reason);
    instance->reason = reason ? xstrdup(reason) : NULL;
}

static void instance_set_armed(struct watch_instance *instance)
{
    instance->has_moved =
        instance->state == WATCH_ARMED && (instance->is_reported || instance->has_moved);
    instance_set_state(instance, WATCH_ARMED, NULL);
    instance->is_reported = false;
    instance->watch->was_armed = true;
}

void instance_set_placed(struct watch_instance *instance)
{
    const struct remote_watch *remote = instance->remote_watches;

    if (!remote || !remote->is_unmapped) {
        instance_set_armed(instance);
        return;
    }

    const bool is_starting =
        instance->process->interpreter && linker_is_starting(instance->process);
    AUTO_FREE char *reason =
        xasprintf("nothing is mapped at %#" PRIx64 " yet", remote->object.address);

    instance_set_state(instance, WATCH_PENDING, is_starting ? NULL : reason);
    instance->awaits_mapping = true;
    instance->needs_linker |= is_starting;
}

void instance_report_state(struct watch_instance *instance)
{
    struct process *process = instance->process;
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    struct watch_change change = {.watch = instance->watch,
                                  .process = process,
                                  .state = instance->state,
                                  .reason = instance->reason,
                                  .is_name_missing = instance->is_name_missing,
                                  .awaits_mapping = instance->awaits_mapping,
                                  .is_for_one_arrival = instance->is_for_one_arrival,
                                  .object = instance->has_object ? &instance->object : NULL,
                                  .reply = &instance->reply};

    for (const struct remote_watch *remote = instance->remote_watches; remote;
         remote = remote->next_sibling) {
        array_push(addresses, &remote->object.address);
        change.name = remote->name;
        change.pauses |= remote->only_pauses;
    }
    if (instance->has_object && instance->object.is_allocated) {
        utarray_clear(addresses);
        array_push(addresses, &(uint64_t){0});
        change.name = instance->watch->what;
        instance->reply.threads = (int)proc_number(process->dir, "status", "Threads", 1);
    }
    if (change.object &&
        module_lifetime_of(process->space, change.object->module) != LIFETIME_PROGRAM)
        change.library = module_path(change.object->module);
    change.addresses = ARRAY_DATA(uint64_t, addresses);
    change.address_count = utarray_len(addresses);
    if (instance->state == WATCH_ARMED && instance->has_moved)
        change.state = WATCH_MOVED;
    change.was_armed = instance->watch->was_reported_armed;
    instance->watch->was_reported_armed |= change.state == WATCH_ARMED;
    instance->is_reported = true;
    SESSION_TELL(process->session, change, &change);
}

void instance_disarm(struct watch_instance *instance)
{
    while (instance->remote_watches)
        remote_watch_remove(instance->remote_watches);
    instance->has_object = instance->needs_thread_scan = false;
    utarray_clear(instance->allocations);
}

struct watch_request instance_request(const struct watch_instance *instance, uint64_t address)
{
    const struct watch_settings *settings = &instance->watch->settings;

    return (struct watch_request){
        .address = address,
        .access = settings->access,
        .engine = settings->engine,
        .may_use_pages = instance->process->allows_pages,
        .placement = settings->placement,
        .stack_bytes = stack_bytes_needed(&instance->process->session->settings.stacks,
                                          settings->access == ACCESS_EXECUTE),
        .stop = settings->stop,
        .user_only = settings->user_only,
        .nearby = true,
        .label = instance->watch->what,
    };
}

struct error *instance_add_remote_watch(struct watch_instance *instance,
                                        const struct watch_request *request,
                                        struct remote_watch **result)
{
    TRY(error_wrap(remote_watch_add(instance->process, request, &instance->reply, result),
                   "cannot %s %s", request->access == ACCESS_EXECUTE ? "break at" : "watch",
                   instance->watch->what));

    struct remote_watch *remote = *result;
    remote->watch = instance->watch;
    remote_watch_bind(remote, instance, &instance->remote_watches);
    remote->object.address = request->address;
    instance->watch->remote_watches++;
    return NULL;
}
