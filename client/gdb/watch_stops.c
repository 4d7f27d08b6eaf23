/* From the records of hits to what the debugger is told of them. */
#include "client/gdb/watch_stops.h"

#include <inttypes.h>

#include "client/gdb/console.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit_value.h"

static bool keeps_value(const struct hit_event *record)
{
    return record_has_both_values(record) && !(record->flags & HIT_UNCERTAIN) &&
           !memcmp(hit_old(record), hit_new(record), record->size);
}

/* x86's slots cannot trap reads alone. */
static bool only_writes(const struct process *process, const struct hit_event *record)
{
    struct record_stack stack;
    struct access_insn access_insn;

    record_stack_init(&stack, record, UNWIND_AUTO);
    access_insn_find(process->insn_cache, record, &stack.memory, &access_insn);
    return !access_insn.reads &&
           (access_insn.writes || (!(record->flags & HIT_UNCERTAIN) && !keeps_value(record)));
}

/* Stopping for these would take two more stops at every system call. */
static void tell_of_kernel(struct server *server, struct z_point *point, const struct arch *arch,
                           const struct hit_event *record)
{
    const char *call = record->syscall >= 0 ? arch->syscall_name(record->syscall) : NULL;

    if (point->key.type != POINT_READ && !keeps_value(record) &&
        !TAKE_AS(point->was_written_by_kernel, true))
        console_print(server,
                      "debugd: the kernel has written the watched bytes at %#" PRIx64
                      "%s%s. To stop at such writes, use `monitor watch`.",
                      point->key.address, call ? ", in " : "", call ?: "");
}

void watch_stops_take_record(void *context, struct process *process, const struct event *event)
{
    const struct hit_event *record = (const struct hit_event *)event;
    struct inferior *inferior = process->data;
    struct z_point *point = inferior && event->type == EVENT_HIT
                                ? z_points_find_watch(inferior->points, event->watch)
                                : NULL;

    if (!point || point->key.type < POINT_WRITE)
        return;
    if (!(record->flags & HIT_STOPS))
        return tell_of_kernel(context, point, process->arch, record);
    const bool matters = point->key.type == POINT_WRITE
                             ? !keeps_value(record)
                             : point->key.type == POINT_ACCESS || !only_writes(process, record);
    array_push(inferior->watch_stops,
               &(struct watch_stop){record->tid, event->watch, point->key, .matters = matters});
}

bool watch_stops_take_stop(struct inferior *inferior, pid_t tid, uint32_t watch)
{
    bool matters = true;

    ARRAY_FOREACH (struct watch_stop, watch_stop, inferior->watch_stops) {
        watch_stop->has_stopped |= watch_stop->tid == tid;
        if (watch_stop->tid == tid && watch_stop->watch == watch)
            matters = watch_stop->matters;
    }
    return matters;
}

const struct z_point *watch_stops_next(const struct inferior *inferior, pid_t tid)
{
    ARRAY_FOREACH (const struct watch_stop, watch_stop, inferior->watch_stops) {
        const struct z_point *point = z_points_find(inferior->points, &watch_stop->key);

        if (watch_stop->tid == tid && watch_stop->has_stopped && watch_stop->matters && point &&
            point->is_wanted)
            return point;
    }
    return NULL;
}

void watch_stops_note_told(struct inferior *inferior, pid_t tid, uint64_t address)
{
    ARRAY_FOREACH (struct watch_stop, watch_stop, inferior->watch_stops)
        if (watch_stop->tid == tid && address - watch_stop->key.address < watch_stop->key.size)
            watch_stop->matters = false;
}

void watch_stops_forget(struct inferior *inferior, pid_t tid)
{
    for (size_t i = utarray_len(inferior->watch_stops); i-- > 0;) {
        const struct watch_stop *watch_stop =
            &ARRAY_DATA(struct watch_stop, inferior->watch_stops)[i];

        if (watch_stop->has_stopped ? watch_stop->tid == tid
                                    : !z_points_find(inferior->points, &watch_stop->key))
            array_erase(inferior->watch_stops, i);
    }
}
