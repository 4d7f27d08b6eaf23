/* Updates a process's watches at each internal breakpoint, fork and exec. */
#include "client/lib/watch/reconcile.h"

#include <utlist.h>

#include "client/lib/target/context.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/watch/arrival.h"
#include "client/lib/watch/data_watch.h"
#include "client/lib/watch/dynamic_tls.h"
#include "client/lib/watch/frame_lifetime.h"
#include "client/lib/watch/goroutine.h"
#include "client/lib/watch/instance_breakpoints.h"
#include "client/lib/watch/resolve_code.h"
#include "client/lib/watch/resolve_data.h"

/* A pointer that other threads keep changing cannot be caught up with here. Its internal breakpoint
 * then moves the watch at the next change. */
enum { RECONCILE_ROUNDS_MAX = 2 * OBJECT_MAX_POINTERS };

static struct error *resolve(struct watch_instance *instance)
{
    const struct watch_settings *settings = &instance->watch->settings;

    if (settings->at && !instance->has_arrived)
        return instance_resolve_arrivals(instance);
    return settings->access == ACCESS_EXECUTE ? instance_resolve_breakpoint(instance)
                                              : instance_resolve_object(instance);
}

static struct error *instance_resolve(struct watch_instance *instance)
{
    struct process *process = instance->process;
    const bool is_terse =
        instance->is_inherited || instance->watch->missing || linker_is_starting(process);

    address_space_skip_package_hint(process->space, is_terse);

    AUTO(error_free) struct error *error = resolve(instance);
    address_space_skip_package_hint(process->space, false);
    /* The user will see this error after all, so look again to get the message with its advice. */
    return error && error->code == ERROR_INVALID && is_terse ? resolve(instance) : TAKE(error);
}

/* The front end is told only once everything is in place, since it may rely on that at once. */
static void report_if_ready(struct watch_instance *instance)
{
    if (!instance->is_reported && instance->state != WATCH_ENDED &&
        !(utarray_len(instance->allocations) && instance->process->awaited_threads))
        instance_report_state(instance);
}

/* Looks the instance's name up again if it is stale, and sets the internal breakpoints that it
 * needs. What a new one waits for may have happened just before it was set, so the look-up is then
 * repeated. */
static struct error *reconcile(struct watch_instance *instance)
{
    for (int round = 0; round < RECONCILE_ROUNDS_MAX; round++) {
        bool look_again;

        if (instance->is_stale && instance->state != WATCH_ENDED) {
            TRY(instance_resolve(instance));
            instances_prune_breakpoints(instance->process);
        }
        instance->is_stale = false;
        TRY(instance_add_breakpoints(instance, &look_again));
        if (!look_again)
            break;
        instance->is_stale = true;
        address_space_reload(instance->process->space);
    }
    if (instance->needs_thread_scan)
        TRY(dynamic_tls_scan_threads(instance));
    report_if_ready(instance);
    return NULL;
}

static void fail_on(struct watch_instance *instance, struct error *error)
{
    if (error)
        instance_end(instance, WATCH_FAILED, error->message);
    error_free(error);
}

static void reconcile_all(struct process *process)
{
    for (struct watch_instance *instance = process->instances; instance; instance = instance->next)
        if (instance->is_stale)
            fail_on(instance, reconcile(instance));
    instances_prune_breakpoints(process);
}

struct error *instance_add(struct watch *watch, struct process *process,
                           const struct thread_frame *frame)
{
    struct watch_instance *instance = instance_new(watch, process);

    instance->has_frame = frame;
    if (frame)
        instance->frame = *frame;
    return reconcile(instance);
}

void instances_remove(struct process *process, const struct watch *watch)
{
    for (struct watch_instance *instance = watch->instances; instance;
         instance = instance->next_sibling)
        if (instance->process == process) {
            instance_end_quietly(instance);
            instance->outlives_exec = false;
        }
    instances_prune_breakpoints(process);
}

void instances_forget(struct process *process, const struct watch *watch)
{
    struct watch_instance *instance, *next;

    while (!watch && process->instances)
        instance_free(process->instances);
    DL_FOREACH_SAFE2(watch ? watch->instances : NULL, instance, next, next_sibling)
    if (instance->process == process)
        instance_free(instance);
}

/* One arrival that cannot be watched, as when a pointer is null or no slot is free, does not end
 * the watch. The front end is told of it, unless the previous one failed for the same reason. */
static void take_each_arrival(struct watch_instance *waiting, uint64_t address,
                              const struct stop_event *stop)
{
    struct watch *watch = waiting->watch;
    struct watch_instance *instance = arrival_new_instance(waiting, address, stop);
    AUTO(error_free) struct error *error = instance_resolve(instance);

    instance->is_stale = false;
    if (!error && arrival_is_duplicate(instance))
        instance_end_quietly(instance);
    error = error ?: reconcile(instance);
    if (!error)
        return;
    instance_end_quietly(instance);
    if (!watch->was_armed && (error->code == ERROR_NOT_FOUND || error->code == ERROR_INVALID)) {
        instance_end(waiting, WATCH_FAILED, error->message);
    } else if (!waiting->reason || strcmp(waiting->reason, error->message) != 0) {
        AUTO_FREE char *message = xasprintf("some arrivals are not watched: %s", error->message);

        free(TAKE_AS(waiting->reason, xstrdup(error->message)));
        SESSION_TELL(watch->session, notice, watch, message);
    }
}

static void take_arrival(struct watch_instance *instance, uint64_t address,
                         const struct stop_event *stop)
{
    if (instance->watch->settings.at_each)
        take_each_arrival(instance, address, stop);
    else
        arrival_enter(instance, address, stop);
}

static bool has_left_frame(const struct watch_instance *instance, uint64_t address,
                           const struct stop_event *stop)
{
    const struct internal_breakpoint *exit = &instance->frame_exit;

    const uint64_t sp = stop->registers.value[instance->process->arch->sp];

    /* A goroutine may return in any thread, so only the stack pointer tells it from others. */
    return exit->address == address &&
           (exit->tid ? exit->tid == stop->tid && sp >= exit->lowest_sp : sp == exit->lowest_sp);
}

static struct error *follow_goroutine_stack(struct watch_instance *instance)
{
    if (!goroutine_take_move(instance)) {
        instance_end(instance, WATCH_ENDED, "the goroutine whose stack held it has ended");
        return NULL;
    }
    if (!instance->has_object)
        return NULL;
    instance_disarm(instance);
    return instance_arm_object(instance);
}

void instances_take_breakpoint(struct process *process,
                               const struct internal_breakpoint *breakpoint,
                               const struct stop_event *stop)
{
    const bool is_code = !breakpoint->size;
    const bool was_starting = process->is_starting;
    uint64_t linker;
    const bool is_linker =
        is_code && linker_find_breakpoint(process, &linker) && linker == breakpoint->address;
    const bool libraries_changed = is_code && linker_take_arrival(process, breakpoint->address);

    if (is_code)
        address_space_reload(process->space);
    for (struct watch_instance *instance = process->instances; instance;
         instance = instance->next) {
        if (instance->state == WATCH_ENDED)
            continue;
        if (is_code && has_left_frame(instance, breakpoint->address, stop))
            instance_end(instance, WATCH_ENDED, "the function whose frame held it has returned");
        else if (arrival_is_awaited(instance, breakpoint, stop))
            take_arrival(instance, breakpoint->address, stop);
        else if (is_linker ? libraries_changed && instance->needs_linker
                           : !breakpoint->condition_hash &&
                                 instance_needs_breakpoint(instance, breakpoint))
            instance->is_stale = true;
        if (instance->state != WATCH_ENDED && instance->frame_exit.address &&
            internal_breakpoint_equal(breakpoint, &instance->stack_end))
            fail_on(instance, follow_goroutine_stack(instance));
        fail_on(instance, dynamic_tls_take_breakpoint(instance, breakpoint, stop));
    }
    process->loading_tid = libraries_changed && !was_starting ? stop->tid : 0;
    reconcile_all(process);
    process->loading_tid = 0;
}

void instances_take_thread(struct process *process, const struct hit_event *record)
{
    process->awaited_threads--;
    for (struct watch_instance *instance = process->instances; instance; instance = instance->next)
        if (utarray_len(instance->allocations)) {
            fail_on(instance, dynamic_tls_update(instance, record->tid, &record->registers));
            report_if_ready(instance);
        }
    instances_prune_breakpoints(process);
}

void instance_take_mapping(struct watch_instance *instance, bool has_hit)
{
    instance_name_mapped_object(instance);
    /* During start-up, it is reported later, at the dynamic linker's breakpoint. Only then can an
     * address in a library be given its name. */
    if (instance->awaits_mapping && (has_hit || instance->reason)) {
        instance_set_placed(instance);
        report_if_ready(instance);
    }
}

bool instance_check_frame(struct watch_instance *instance, const struct hit_event *record)
{
    if (!instance->frame_exit.address ||
        !frame_was_left(instance->process, &instance->frame_exit, record))
        return true;
    instance_end(instance, WATCH_ENDED, "the function whose frame held it was left");
    instances_prune_breakpoints(instance->process);
    return false;
}

void instances_take_remote_end(struct process *process, struct watch_instance *lost,
                               const struct internal_breakpoint *breakpoint, const char *reason)
{
    for (struct watch_instance *instance = lost ?: process->instances; instance;
         instance = lost ? NULL : instance->next)
        if (lost || instance_needs_breakpoint(instance, breakpoint)) {
            instance->outlives_exec = true;
            /* An instance that was only waiting goes on waiting after an exec, so its end is not
             * reported. */
            if (process->session->settings.follow_forks && instance->state != WATCH_ARMED)
                instance_end_quietly(instance);
            instance_end(instance, WATCH_ENDED, reason);
        }
    instances_prune_breakpoints(process);
}

/* A child has a copy of its parent's memory, so the object keeps its address, wherever its pointers
 * lead by now. */
static struct error *inherit(struct watch_instance *instance, const struct watch_instance *parent,
                             pid_t tid)
{
    instance->is_inherited = true;
    instance->has_arrived = parent->has_arrived;
    instance->is_for_one_arrival = parent->is_for_one_arrival;
    instance->has_frame = parent->has_frame;
    instance->frame = parent->frame;
    instance->frame_exit = parent->frame_exit;
    instance->frame.tid = instance->frame_exit.tid = instance->process->handle;
    if (parent->condition)
        instance->condition = xmemdup(parent->condition, sizeof *parent->condition);
    if (parent->state == WATCH_ENDED || (parent->frame_exit.address && parent->frame.tid != tid)) {
        instance->outlives_exec = parent->outlives_exec;
        instance_end_quietly(instance);
        return NULL;
    }
    if (parent->has_object) {
        instance->object = parent->object;
        instance->needs_linker = parent->needs_linker;
        instance->is_stale = false;
        TRY(instance_arm_object(instance));
    }
    return reconcile(instance);
}

void instances_inherit(struct process *child, const struct process *parent, pid_t tid)
{
    child->is_starting = parent->is_starting;
    for (const struct watch_instance *source = parent->instances; source; source = source->next) {
        struct watch_instance *instance = instance_new(source->watch, child);

        fail_on(instance, inherit(instance, source, tid));
    }
}

void instances_start(struct process *process)
{
    for (struct watch *watch = process->session->watches; watch; watch = watch->next)
        instance_new(watch, process)->is_inherited = true;
    reconcile_all(process);
}

void instances_restart(struct process *process)
{
    struct watch_instance *const last = process->instances ? process->instances->prev : NULL;

    for (bool done = !last; !done;) {
        struct watch_instance *old = process->instances;

        done = old == last;
        /* Bytes in a stack frame have no meaning in the new program. */
        if ((old->state != WATCH_ENDED || old->outlives_exec) && !old->frame_exit.address &&
            !old->is_for_one_arrival) {
            struct watch_instance *instance = instance_new(old->watch, process);

            instance->is_inherited = true;
            instance->has_arrived = old->has_arrived;
        }
        instance_disarm(old);
        instance_free(old);
    }
    for (struct remote_watch *remote = process->remote_watches; remote; remote = remote->next)
        remote_watch_remove(remote);
    process->is_stopped = true;
    reconcile_all(process);
}
