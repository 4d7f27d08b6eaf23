/* Decides which arrivals at a watch's `at` location count, and which earlier ones they replace. */
#include "client/lib/watch/arrival.h"

#include "debuginfo/address_space/lines.h"
#include "proto/condition.h"

/* Watches with the same condition share a breakpoint, so that they all arm at the same arrival. */
struct internal_breakpoint arrival_breakpoint(const struct watch_instance *instance,
                                              uint64_t address)
{
    const char *text = instance->watch->at_condition;
    unsigned hash = 0;

    if (text)
        HASH_VALUE(text, strlen(text), hash);
    return (struct internal_breakpoint){.address = address, .condition_hash = text ? hash | 1 : 0};
}

struct error *arrival_compile_condition(const struct watch_instance *instance, uint64_t address,
                                        struct condition *condition)
{
    const struct watch *watch = instance->watch;
    struct scope scope = instance_scope(instance);

    scope.inline_depth = lines_location_depth(scope.space, address, watch->at_location);
    return error_wrap(expr_compile_condition(&scope, watch->at_condition, NULL, address, condition),
                      "at %s", watch->at_location);
}

/* The daemon also stops the thread if it could not evaluate the condition, as when a pointer in it
 * is null, or leads to a page that BPF may not fault in. So it is evaluated again here. */
static bool condition_holds(const struct watch_instance *instance, uint64_t address,
                            const struct stop_event *stop)
{
    const struct hit_event hit = {.tid = stop->tid, .pc = address, .registers = stop->registers};
    struct condition condition;
    AUTO(error_free) struct error *error = arrival_compile_condition(instance, address, &condition);

    return !error && condition_run(&condition, &hit, &instance->process->memory) == CONDITION_TRUE;
}

bool arrival_is_awaited(const struct watch_instance *instance,
                        const struct internal_breakpoint *breakpoint, const struct stop_event *stop)
{
    ARRAY_FOREACH (const uint64_t, address, instance->arrivals) {
        const struct internal_breakpoint own = arrival_breakpoint(instance, *address);

        if (internal_breakpoint_equal(&own, breakpoint))
            return !own.condition_hash || condition_holds(instance, *address, stop);
    }
    return false;
}

void arrival_enter(struct watch_instance *instance, uint64_t address, const struct stop_event *stop)
{
    instance->has_arrived = instance->has_frame = instance->is_stale = true;
    instance->frame = (struct thread_frame){.tid = stop->tid, .registers = stop->registers};
    instance->frame.inline_depth =
        lines_location_depth(instance->process->space, address, instance->watch->at_location);
    instance->needs_linker = false;
    utarray_clear(instance->arrivals);
}

/* Bytes in a frame stay watched while that call is still under way: during a deeper call, and
 * during other threads' calls. Anything else is watched until the next arrival. */
static bool is_replaced(const struct watch_instance *earlier, const struct stop_event *stop)
{
    const int sp = earlier->process->arch->sp;

    return earlier->state == WATCH_ENDED || !earlier->frame_exit.address ||
           (earlier->frame.tid == stop->tid &&
            stop->registers.value[sp] >= earlier->frame.registers.value[sp]);
}

struct watch_instance *arrival_new_instance(struct watch_instance *waiting, uint64_t address,
                                            const struct stop_event *stop)
{
    for (struct watch_instance *earlier = waiting->watch->instances, *next; earlier;
         earlier = next) {
        next = earlier->next_sibling;
        if (earlier->is_for_one_arrival && earlier->process == waiting->process &&
            is_replaced(earlier, stop)) {
            instance_end(earlier, WATCH_ENDED, "a thread has got there again");
            instance_free(earlier);
        }
    }

    struct watch_instance *instance = instance_new(waiting->watch, waiting->process);
    instance->is_for_one_arrival = true;
    arrival_enter(instance, address, stop);
    return instance;
}

bool arrival_is_duplicate(const struct watch_instance *instance)
{
    for (const struct watch_instance *other = instance->watch->instances;
         other && instance->has_object; other = other->next_sibling)
        if (other != instance && other->process == instance->process && other->has_object &&
            other->object.address == instance->object.address)
            return true;
    return false;
}
