/* Keeps a process's watches, and the hooks that they need, in step with what happens to it. */
#include "client/lib/watch/watch_instance.h"

#include <utlist.h>

#include "client/lib/session.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/watch/dynamic_tls.h"
#include "client/lib/watch/frame_lifetime.h"
#include "client/lib/watch/resolve.h"

/* A pointer that other threads keep changing cannot be caught up with; its hook then does it. */
enum { RECONCILE_ROUNDS_MAX = 2 * OBJECT_MAX_POINTERS };

static struct watch_instance *instance_new(struct watch *watch, struct process *process)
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

static void instance_free(struct watch_instance *instance)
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

/* It goes before anything else tells that the process is ending. */
static bool has_lost_memory(const struct process *process)
{
    AUTO_CLOSE int live = proc_open_live(process->dir);

    return live < 0 || !proc_number(live, "status", "VmSize", 0);
}

static void end_quietly(struct watch_instance *instance)
{
    instance_disarm(instance);
    instance->watch->live_instances -= instance->state != WATCH_ENDED;
    instance->state = WATCH_ENDED;
}

static void instance_end(struct watch_instance *instance, enum watch_state how, const char *reason)
{
    struct process *process = instance->process;

    if (instance->state == WATCH_ENDED)
        return;
    end_quietly(instance);

    const bool is_with_process =
        how == WATCH_FAILED ? has_lost_memory(process) : !strcmp(reason, ENDED_WITH_PROCESS);
    process->is_exiting |= is_with_process;
    SESSION_TELL(process->session, change,
                 &(struct watch_change){.watch = instance->watch,
                                        .process = process,
                                        .state = is_with_process ? WATCH_ENDED : how,
                                        .reason = reason,
                                        .is_name_missing = instance->is_name_missing,
                                        .is_with_process = is_with_process});
}

static void list_breakpoints(const struct watch_instance *instance, UT_array *breakpoints)
{
    const struct object *object = &instance->object;
    uint64_t address;

    utarray_clear(breakpoints);
    if (instance->state == WATCH_ENDED)
        return;
    if (instance->needs_linker && linker_find_breakpoint(instance->process, &address))
        array_push(breakpoints, &(struct internal_breakpoint){.address = address});
    ARRAY_FOREACH (const uint64_t, arrival, instance->arrivals)
        array_push(breakpoints, &(struct internal_breakpoint){.address = *arrival});
    if (instance->frame_exit.address)
        array_push(breakpoints, &instance->frame_exit);
    if (instance->relocation.address)
        array_push(breakpoints, &instance->relocation);
    ARRAY_FOREACH (const struct internal_breakpoint, allocation, instance->allocations)
        array_push(breakpoints, allocation);
    for (size_t i = 0; instance->watch->settings.follow && i < object->pointer_count; i++)
        array_push(breakpoints, &(struct internal_breakpoint){object->pointers[i].address,
                                                              object->pointers[i].size, .tid = 0});
}

static bool needs_breakpoint(const struct watch_instance *instance,
                             const struct internal_breakpoint *wanted)
{
    AUTO(array_free) UT_array *breakpoints = ARRAY_NEW(struct internal_breakpoint);

    list_breakpoints(instance, breakpoints);
    ARRAY_FOREACH (const struct internal_breakpoint, breakpoint, breakpoints)
        if (internal_breakpoint_equal(breakpoint, wanted))
            return true;
    return false;
}

static void remove_unneeded_breakpoints(struct process *process)
{
    for (struct remote_watch *remote = process->remote_watches; remote && remote->is_internal;
         remote = remote->next) {
        const struct watch_instance *instance = process->instances;

        if (remote->is_removed)
            continue;
        while (instance && !needs_breakpoint(instance, &remote->breakpoint))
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
    const struct condition has_returned =
        condition_stack_from(process->arch, breakpoint->lowest_sp);
    const enum engine_kind engine = instance->watch->settings.engine;
    const struct watch_request request = {
        .address = breakpoint->address,
        .size = breakpoint->size,
        .access = breakpoint->size ? ACCESS_WRITE : ACCESS_EXECUTE,
        .engine = (breakpoint->size && engine != ENGINE_BPF) || engine == ENGINE_PTRACE
                      ? engine
                      : ENGINE_AUTO,
        .tid = breakpoint->tid,
        .changes = breakpoint->size,
        .condition = breakpoint->lowest_sp ? &has_returned : NULL,
        .stop = HOLD_THREAD,
    };
    struct watch_reply reply;
    struct remote_watch *remote;

    TRY(error_wrap(remote_watch_add(process, &request, &reply, &remote),
                   breakpoint->size ? "cannot follow the pointers of %s" : "cannot wait for %s",
                   instance->watch->what));
    remote_watch_make_internal(remote, breakpoint);
    return NULL;
}

/* Told only once all is in place, since whoever hears it may rely on that. */
static void report_if_ready(struct watch_instance *instance)
{
    if (!instance->is_reported && instance->state != WATCH_ENDED &&
        !(utarray_len(instance->allocations) && instance->process->awaited_threads))
        instance_report_state(instance);
}

/* What a new hook waits for may have happened just before it was in place, so look once more. */
static struct error *reconcile(struct watch_instance *instance)
{
    AUTO(array_free) UT_array *breakpoints = ARRAY_NEW(struct internal_breakpoint);

    for (int round = 0; round < RECONCILE_ROUNDS_MAX; round++) {
        bool look_again = false;

        if (instance->is_stale && instance->state != WATCH_ENDED) {
            TRY(instance_resolve(instance));
            remove_unneeded_breakpoints(instance->process);
        }
        instance->is_stale = false;
        list_breakpoints(instance, breakpoints);
        ARRAY_FOREACH (const struct internal_breakpoint, breakpoint, breakpoints)
            if (!has_breakpoint(instance->process, breakpoint)) {
                TRY(add_breakpoint(instance, breakpoint));
                look_again |= !breakpoint->tid && !instance->process->is_held;
            }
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
    remove_unneeded_breakpoints(process);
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
            end_quietly(instance);
            instance->outlives_exec = false;
        }
    remove_unneeded_breakpoints(process);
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

static void take_arrival(struct watch_instance *instance, uint64_t address,
                         const struct stop_event *stop)
{
    instance->has_arrived = instance->has_frame = instance->is_stale = true;
    instance->frame = (struct thread_frame){.tid = stop->tid, .registers = stop->registers};
    instance->frame.inline_depth =
        lines_location_depth(instance->process->space, address, instance->watch->settings.at);
    instance->needs_linker = false;
    utarray_clear(instance->arrivals);
}

static bool awaits_arrival(const struct watch_instance *instance, uint64_t address)
{
    ARRAY_FOREACH (const uint64_t, arrival, instance->arrivals)
        if (*arrival == address)
            return true;
    return false;
}

static bool has_left_frame(const struct watch_instance *instance, uint64_t address,
                           const struct stop_event *stop)
{
    const struct internal_breakpoint *exit = &instance->frame_exit;

    return exit->address == address && exit->tid == stop->tid &&
           stop->registers.value[instance->process->arch->sp] >= exit->lowest_sp;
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
        else if (is_code && awaits_arrival(instance, breakpoint->address))
            take_arrival(instance, breakpoint->address, stop);
        else if (is_linker ? libraries_changed && instance->needs_linker
                           : needs_breakpoint(instance, breakpoint))
            instance->is_stale = true;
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
    remove_unneeded_breakpoints(process);
}

void instance_take_mapping(struct watch_instance *instance, bool has_hit)
{
    instance_name_mapped_object(instance);
    /* During start-up the dynamic linker's hook announces it, once the library can be named. */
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
    remove_unneeded_breakpoints(instance->process);
    return false;
}

void instances_take_remote_end(struct process *process, struct watch_instance *lost,
                               const struct internal_breakpoint *breakpoint, const char *reason)
{
    for (struct watch_instance *instance = lost ?: process->instances; instance;
         instance = lost ? NULL : instance->next)
        if (lost || needs_breakpoint(instance, breakpoint)) {
            instance->outlives_exec = true;
            /* One that only waited goes on waiting after an exec, which is no news. */
            if (process->session->settings.follow_forks && instance->state != WATCH_ARMED)
                end_quietly(instance);
            instance_end(instance, WATCH_ENDED, reason);
        }
    remove_unneeded_breakpoints(process);
}

/* A child has its parent's memory, so an object is where it was, wherever its pointers lead now. */
static struct error *inherit(struct watch_instance *instance, const struct watch_instance *parent,
                             pid_t tid)
{
    instance->is_inherited = true;
    instance->has_arrived = parent->has_arrived;
    instance->has_frame = parent->has_frame;
    instance->frame = parent->frame;
    instance->frame_exit = parent->frame_exit;
    instance->frame.tid = instance->frame_exit.tid = instance->process->handle;
    if (parent->condition)
        instance->condition = xmemdup(parent->condition, sizeof *parent->condition);
    if (parent->state == WATCH_ENDED || (parent->frame_exit.address && parent->frame.tid != tid)) {
        instance->outlives_exec = parent->outlives_exec;
        end_quietly(instance);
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
        /* What lay in a frame has no meaning in another program. */
        if ((old->state != WATCH_ENDED || old->outlives_exec) && !old->frame_exit.address) {
            struct watch_instance *instance = instance_new(old->watch, process);

            instance->is_inherited = true;
            instance->has_arrived = old->has_arrived;
        }
        instance_disarm(old);
        instance_free(old);
    }
    for (struct remote_watch *remote = process->remote_watches; remote; remote = remote->next)
        remote_watch_remove(remote);
    process->is_held = true;
    reconcile_all(process);
}
