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
    struct blame blame;

    record_stack_init(&stack, record, UNWIND_AUTO);
    blames_find(process->blames, record, &stack.memory, &blame);
    return !blame.reads &&
           (blame.writes || (!(record->flags & HIT_UNCERTAIN) && !keeps_value(record)));
}

/* Stopping for these would take two more stops at every system call. */
static void tell_of_kernel(struct server *server, struct point *point, const struct arch *arch,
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

void trips_take_record(void *context, struct process *process, const struct event *event)
{
    const struct hit_event *record = (const struct hit_event *)event;
    struct inferior *inferior = process->data;
    struct point *point = inferior && event->type == EVENT_HIT
                              ? points_find_watch(inferior->points, event->watch)
                              : NULL;

    if (!point || point->key.type < POINT_WRITE)
        return;
    if (!(record->flags & HIT_STOPS))
        return tell_of_kernel(context, point, process->arch, record);
    const bool matters = point->key.type == POINT_WRITE
                             ? !keeps_value(record)
                             : point->key.type == POINT_ACCESS || !only_writes(process, record);
    array_push(inferior->trips,
               &(struct trip){record->tid, event->watch, point->key, .matters = matters});
}

bool trips_take_stop(struct inferior *inferior, pid_t tid, uint32_t watch)
{
    bool matters = true;

    ARRAY_FOREACH (struct trip, trip, inferior->trips) {
        trip->has_stopped |= trip->tid == tid;
        if (trip->tid == tid && trip->watch == watch)
            matters = trip->matters;
    }
    return matters;
}

const struct point *trips_next(const struct inferior *inferior, pid_t tid)
{
    ARRAY_FOREACH (const struct trip, trip, inferior->trips) {
        const struct point *point = points_find(inferior->points, &trip->key);

        if (trip->tid == tid && trip->has_stopped && trip->matters && point && point->is_wanted)
            return point;
    }
    return NULL;
}

void trips_note_told(struct inferior *inferior, pid_t tid, uint64_t address)
{
    ARRAY_FOREACH (struct trip, trip, inferior->trips)
        if (trip->tid == tid && address - trip->key.address < trip->key.size)
            trip->matters = false;
}

void trips_forget(struct inferior *inferior, pid_t tid)
{
    for (size_t i = utarray_len(inferior->trips); i-- > 0;) {
        const struct trip *trip = &ARRAY_DATA(struct trip, inferior->trips)[i];

        if (trip->has_stopped ? trip->tid == tid : !points_find(inferior->points, &trip->key))
            array_erase(inferior->trips, i);
    }
}
