/* Keeps a process's watches, and the hooks that they need, in step with what happens to it. */
#include "client/lib/watch/watch_instance.h"

#include <utlist.h>

#include "client/lib/watch/resolve.h"
#include "client/lib/watch/dynamic_tls.h"
#include "client/lib/watch/frame_lifetime.h"
#include "client/lib/target/dynamic_linker.h"
#include "client/lib/session.h"

/* A pointer that other threads keep changing cannot be caught up with; its hook then does it. */
enum { SETTLE_ROUNDS_MAX = 2 * OBJECT_MAX_POINTERS };

static struct binding *binding_new(struct watch *watch, struct process *process)
{
    struct binding *binding = NEW(struct binding);

    binding->watch = watch;
    binding->process = process;
    binding->state = WATCH_PENDING;
    binding->is_stale = true;
    binding->arrivals = ARRAY_NEW(uint64_t);
    binding->allocations = ARRAY_NEW(struct hook);
    watch->live_bindings++;
    DL_APPEND(process->bindings, binding);
    DL_APPEND2(watch->bindings, binding, prev_sibling, next_sibling);
    return binding;
}

static void binding_free(struct binding *binding)
{
    binding->watch->live_bindings -= binding->state != WATCH_ENDED;
    DL_DELETE(binding->process->bindings, binding);
    DL_DELETE2(binding->watch->bindings, binding, prev_sibling, next_sibling);
    for (struct probe *probe = binding->probes; probe; probe = probe->next_sibling)
        probe->binding = NULL;
    array_free(binding->arrivals);
    array_free(binding->allocations);
    free(binding->condition);
    free(binding->reason);
    free(binding);
}

/* It goes before anything else tells that the process is ending. */
static bool has_lost_memory(const struct process *process)
{
    AUTO_CLOSE int live = proc_open_live(process->dir);

    return live < 0 || !proc_number(live, "status", "VmSize", 0);
}

static void end_quietly(struct binding *binding)
{
    binding_disarm(binding);
    binding->watch->live_bindings -= binding->state != WATCH_ENDED;
    binding->state = WATCH_ENDED;
}

static void binding_end(struct binding *binding, enum watch_state how, const char *reason)
{
    struct process *process = binding->process;

    if (binding->state == WATCH_ENDED)
        return;
    end_quietly(binding);

    const bool is_with_process =
        how == WATCH_FAILED ? has_lost_memory(process) : !strcmp(reason, ENDED_WITH_PROCESS);
    process->is_exiting |= is_with_process;
    SESSION_TELL(process->session, change,
                 &(struct watch_change){.watch = binding->watch,
                                        .process = process,
                                        .state = is_with_process ? WATCH_ENDED : how,
                                        .reason = reason,
                                        .is_name_missing = binding->is_name_missing,
                                        .is_with_process = is_with_process});
}

static void list_hooks(const struct binding *binding, UT_array *hooks)
{
    const struct object *object = &binding->object;
    uint64_t address;

    utarray_clear(hooks);
    if (binding->state == WATCH_ENDED)
        return;
    if (binding->needs_linker && linker_find_hook(binding->process, &address))
        array_push(hooks, &(struct hook){.address = address});
    ARRAY_FOREACH (const uint64_t, arrival, binding->arrivals)
        array_push(hooks, &(struct hook){.address = *arrival});
    if (binding->frame_exit.address)
        array_push(hooks, &binding->frame_exit);
    if (binding->relocation.address)
        array_push(hooks, &binding->relocation);
    ARRAY_FOREACH (const struct hook, allocation, binding->allocations)
        array_push(hooks, allocation);
    for (size_t i = 0; binding->watch->settings.follow && i < object->pointer_count; i++)
        array_push(hooks,
                   &(struct hook){object->pointers[i].address, object->pointers[i].size, .tid = 0});
}

static bool needs_hook(const struct binding *binding, const struct hook *wanted)
{
    AUTO(array_free) UT_array *hooks = ARRAY_NEW(struct hook);

    list_hooks(binding, hooks);
    ARRAY_FOREACH (const struct hook, hook, hooks)
        if (hook_equal(hook, wanted))
            return true;
    return false;
}

static void remove_idle_hooks(struct process *process)
{
    for (struct probe *probe = process->probes; probe && probe->is_hook; probe = probe->next) {
        const struct binding *binding = process->bindings;

        if (probe->is_removed)
            continue;
        while (binding && !needs_hook(binding, &probe->hook))
            binding = binding->next;
        if (!binding)
            probe_remove(probe);
    }
}

static bool has_hook(const struct process *process, const struct hook *hook)
{
    for (const struct probe *probe = process->probes; probe && probe->is_hook; probe = probe->next)
        if (!probe->is_removed && hook_equal(&probe->hook, hook))
            return true;
    return false;
}

static struct error *add_hook(const struct binding *binding, const struct hook *hook)
{
    struct process *process = binding->process;
    const struct condition has_returned = condition_stack_from(process->arch, hook->lowest_sp);
    const enum engine_kind engine = binding->watch->settings.engine;
    const struct watch_request request = {
        .address = hook->address,
        .size = hook->size,
        .access = hook->size ? ACCESS_WRITE : ACCESS_EXECUTE,
        .engine =
            (hook->size && engine != ENGINE_BPF) || engine == ENGINE_PTRACE ? engine : ENGINE_AUTO,
        .tid = hook->tid,
        .changes = hook->size,
        .condition = hook->lowest_sp ? &has_returned : NULL,
        .stop = HOLD_THREAD,
    };
    struct watch_reply reply;
    struct probe *probe;

    TRY(error_wrap(probe_add(process, &request, &reply, &probe),
                   hook->size ? "cannot follow the pointers of %s" : "cannot wait for %s",
                   binding->watch->what));
    probe_make_hook(probe, hook);
    return NULL;
}

/* Told only once all is in place, since whoever hears it may rely on that. */
static void tell_if_ready(struct binding *binding)
{
    if (!binding->is_told && binding->state != WATCH_ENDED &&
        !(utarray_len(binding->allocations) && binding->process->awaited_threads))
        binding_tell(binding);
}

/* What a new hook waits for may have happened just before it was in place, so look once more. */
static struct error *settle(struct binding *binding)
{
    AUTO(array_free) UT_array *hooks = ARRAY_NEW(struct hook);

    for (int round = 0; round < SETTLE_ROUNDS_MAX; round++) {
        bool look_again = false;

        if (binding->is_stale && binding->state != WATCH_ENDED) {
            TRY(binding_resolve(binding));
            remove_idle_hooks(binding->process);
        }
        binding->is_stale = false;
        list_hooks(binding, hooks);
        ARRAY_FOREACH (const struct hook, hook, hooks)
            if (!has_hook(binding->process, hook)) {
                TRY(add_hook(binding, hook));
                look_again |= !hook->tid && !binding->process->is_held;
            }
        if (!look_again)
            break;
        binding->is_stale = true;
        space_reload(binding->process->space);
    }
    if (binding->needs_survey)
        TRY(copies_survey(binding));
    tell_if_ready(binding);
    return NULL;
}

static void fail_on(struct binding *binding, struct error *error)
{
    if (error)
        binding_end(binding, WATCH_FAILED, error->message);
    error_free(error);
}

static void settle_all(struct process *process)
{
    for (struct binding *binding = process->bindings; binding; binding = binding->next)
        if (binding->is_stale)
            fail_on(binding, settle(binding));
    remove_idle_hooks(process);
}

struct error *binding_add(struct watch *watch, struct process *process,
                          const struct thread_frame *frame)
{
    struct binding *binding = binding_new(watch, process);

    binding->has_frame = frame;
    if (frame)
        binding->frame = *frame;
    return settle(binding);
}

void bindings_remove(struct process *process, const struct watch *watch)
{
    for (struct binding *binding = watch->bindings; binding; binding = binding->next_sibling)
        if (binding->process == process) {
            end_quietly(binding);
            binding->outlives_exec = false;
        }
    remove_idle_hooks(process);
}

void bindings_forget(struct process *process, const struct watch *watch)
{
    struct binding *binding, *next;

    while (!watch && process->bindings)
        binding_free(process->bindings);
    DL_FOREACH_SAFE2(watch ? watch->bindings : NULL, binding, next, next_sibling)
    if (binding->process == process)
        binding_free(binding);
}

static void take_arrival(struct binding *binding, uint64_t address, const struct stop_event *stop)
{
    binding->has_arrived = binding->has_frame = binding->is_stale = true;
    binding->frame = (struct thread_frame){.tid = stop->tid, .registers = stop->registers};
    binding->frame.inline_depth =
        lines_location_depth(binding->process->space, address, binding->watch->settings.at);
    binding->needs_linker = false;
    utarray_clear(binding->arrivals);
}

static bool awaits_arrival(const struct binding *binding, uint64_t address)
{
    ARRAY_FOREACH (const uint64_t, arrival, binding->arrivals)
        if (*arrival == address)
            return true;
    return false;
}

static bool has_left_frame(const struct binding *binding, uint64_t address,
                           const struct stop_event *stop)
{
    const struct hook *exit = &binding->frame_exit;

    return exit->address == address && exit->tid == stop->tid &&
           stop->registers.value[binding->process->arch->sp] >= exit->lowest_sp;
}

void bindings_take_hook(struct process *process, const struct hook *hook,
                        const struct stop_event *stop)
{
    const bool is_code = !hook->size;
    const bool was_starting = process->is_starting;
    uint64_t linker;
    const bool is_linker = is_code && linker_find_hook(process, &linker) && linker == hook->address;
    const bool libraries_changed = is_code && linker_take_arrival(process, hook->address);

    if (is_code)
        space_reload(process->space);
    for (struct binding *binding = process->bindings; binding; binding = binding->next) {
        if (binding->state == WATCH_ENDED)
            continue;
        if (is_code && has_left_frame(binding, hook->address, stop))
            binding_end(binding, WATCH_ENDED, "the function whose frame held it has returned");
        else if (is_code && awaits_arrival(binding, hook->address))
            take_arrival(binding, hook->address, stop);
        else if (is_linker ? libraries_changed && binding->needs_linker : needs_hook(binding, hook))
            binding->is_stale = true;
        fail_on(binding, copies_take_hook(binding, hook, stop));
    }
    process->loading_tid = libraries_changed && !was_starting ? stop->tid : 0;
    settle_all(process);
    process->loading_tid = 0;
}

void bindings_take_thread(struct process *process, const struct hit_event *record)
{
    process->awaited_threads--;
    for (struct binding *binding = process->bindings; binding; binding = binding->next)
        if (utarray_len(binding->allocations)) {
            fail_on(binding, copies_update(binding, record->tid, &record->registers));
            tell_if_ready(binding);
        }
    remove_idle_hooks(process);
}

void binding_take_mapping(struct binding *binding, bool has_hit)
{
    binding_name_mapped_object(binding);
    /* During start-up the dynamic linker's hook announces it, once the library can be named. */
    if (binding->awaits_mapping && (has_hit || binding->reason)) {
        binding_set_placed(binding);
        tell_if_ready(binding);
    }
}

bool binding_admits(struct binding *binding, const struct hit_event *record)
{
    if (!binding->frame_exit.address ||
        !frames_was_left(binding->process, &binding->frame_exit, record))
        return true;
    binding_end(binding, WATCH_ENDED, "the function whose frame held it was left");
    remove_idle_hooks(binding->process);
    return false;
}

void bindings_take_loss(struct process *process, struct binding *lost, const struct hook *hook,
                        const char *reason)
{
    for (struct binding *binding = lost ?: process->bindings; binding;
         binding = lost ? NULL : binding->next)
        if (lost || needs_hook(binding, hook)) {
            binding->outlives_exec = true;
            /* One that only waited goes on waiting after an exec, which is no news. */
            if (process->session->settings.follow_forks && binding->state != WATCH_ARMED)
                end_quietly(binding);
            binding_end(binding, WATCH_ENDED, reason);
        }
    remove_idle_hooks(process);
}

/* A child has its parent's memory, so an object is where it was, wherever its pointers lead now. */
static struct error *inherit(struct binding *binding, const struct binding *parent, pid_t tid)
{
    binding->is_inherited = true;
    binding->has_arrived = parent->has_arrived;
    binding->has_frame = parent->has_frame;
    binding->frame = parent->frame;
    binding->frame_exit = parent->frame_exit;
    binding->frame.tid = binding->frame_exit.tid = binding->process->handle;
    if (parent->condition)
        binding->condition = xmemdup(parent->condition, sizeof *parent->condition);
    if (parent->state == WATCH_ENDED || (parent->frame_exit.address && parent->frame.tid != tid)) {
        binding->outlives_exec = parent->outlives_exec;
        end_quietly(binding);
        return NULL;
    }
    if (parent->has_object) {
        binding->object = parent->object;
        binding->needs_linker = parent->needs_linker;
        binding->is_stale = false;
        TRY(binding_arm_object(binding));
    }
    return settle(binding);
}

void bindings_inherit(struct process *child, const struct process *parent, pid_t tid)
{
    child->is_starting = parent->is_starting;
    for (const struct binding *source = parent->bindings; source; source = source->next) {
        struct binding *binding = binding_new(source->watch, child);

        fail_on(binding, inherit(binding, source, tid));
    }
}

void bindings_start(struct process *process)
{
    for (struct watch *watch = process->session->watches; watch; watch = watch->next)
        binding_new(watch, process)->is_inherited = true;
    settle_all(process);
}

void bindings_restart(struct process *process)
{
    struct binding *const last = process->bindings ? process->bindings->prev : NULL;

    for (bool done = !last; !done;) {
        struct binding *old = process->bindings;

        done = old == last;
        /* What lay in a frame has no meaning in another program. */
        if ((old->state != WATCH_ENDED || old->outlives_exec) && !old->frame_exit.address) {
            struct binding *binding = binding_new(old->watch, process);

            binding->is_inherited = true;
            binding->has_arrived = old->has_arrived;
        }
        binding_disarm(old);
        binding_free(old);
    }
    for (struct probe *probe = process->probes; probe; probe = probe->next)
        probe_remove(probe);
    process->is_held = true;
    settle_all(process);
}
