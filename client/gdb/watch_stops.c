/* Works out from hit records which of the debugger's watchpoints it must be told about. */
#include "client/gdb/watch_stops.h"

#include <inttypes.h>

#include "client/gdb/console.h"
#include "client/lib/analysis/access_insn.h"
#include "client/lib/hit/hit.h"
#include "client/lib/hit/hit_value.h"

static bool keeps_value(const struct hit_event *record)
{
    return record_has_both_values(record) && !(record->flags & HIT_UNCERTAIN) &&
           !memcmp(hit_old(record), hit_new(record), record->size);
}

/* Whether the trap is one that the watchpoint asks for. x86 cannot trap reads alone, and some CPUs
 * trap on the elements that a mask leaves out. */
static bool is_wanted(const struct z_point *point, const struct process *process,
                      const struct hit_event *record)
{
    struct record_stack stack;
    struct access_insn access_insn;

    if (point->key.type == POINT_WRITE)
        return !keeps_value(record);
    record_stack_init(&stack, record, UNWIND_AUTO);
    access_insn_find(process->insn_cache, record, &stack.memory, &access_insn);

    const bool only_writes =
        !access_insn.reads &&
        (access_insn.writes || (!(record->flags & HIT_UNCERTAIN) && !keeps_value(record)));
    return access_insn.certainty != ACCESS_NOT_SHOWN &&
           (point->key.type == POINT_ACCESS || !only_writes);
}

/* Reports the kernel's first write as text. On the bpf engine, stopping at such writes would cost
 * two ptrace stops at every system call. */
static void report_kernel_write(UT_string *console, struct z_point *point, const struct arch *arch,
                                const struct hit_event *record)
{
    const char *call = record->syscall >= 0 ? arch->syscall_name(record->syscall) : NULL;

    if (point->key.type != POINT_READ && !keeps_value(record) &&
        !TAKE_AS(point->was_written_by_kernel, true))
        console_print(console,
                      "debugd: the kernel has written the watched bytes at %#" PRIx64
                      "%s%s. To stop at such writes, use `monitor watch`.",
                      point->key.address, call ? ", in " : "", call ?: "");
}

void watch_stops_take_hit(UT_array *stops, struct z_point *points, const struct process *process,
                          const struct hit_event *record, UT_string *console)
{
    struct z_point *point = z_points_find_watch(points, record->event.watch);

    if (!point || point->key.type < POINT_WRITE)
        return;
    if (!(record->flags & HIT_STOPS))
        return report_kernel_write(console, point, process->arch, record);
    array_push(stops, &(struct watch_stop){record->tid, point->watch.id, point->key,
                                           .matters = is_wanted(point, process, record)});
}

bool watch_stops_take_stop(UT_array *stops, pid_t tid, uint32_t watch)
{
    bool matters = true;

    ARRAY_FOREACH (struct watch_stop, stop, stops) {
        stop->has_stopped |= stop->tid == tid;
        if (stop->tid == tid && stop->watch == watch)
            matters = stop->matters;
    }
    return matters;
}

const struct z_point *watch_stops_next(const UT_array *stops, struct z_point *points, pid_t tid)
{
    ARRAY_FOREACH (const struct watch_stop, stop, stops) {
        const struct z_point *point = z_points_find(points, &stop->key);

        if (stop->tid == tid && stop->has_stopped && stop->matters && point && point->is_wanted)
            return point;
    }
    return NULL;
}

void watch_stops_mark_reported(UT_array *stops, pid_t tid, uint64_t address)
{
    ARRAY_FOREACH (struct watch_stop, stop, stops)
        if (stop->tid == tid && address - stop->key.address < stop->key.size)
            stop->matters = false;
}

void watch_stops_forget(UT_array *stops, struct z_point *points, pid_t tid)
{
    for (size_t i = utarray_len(stops); i-- > 0;) {
        const struct watch_stop *stop = &ARRAY_DATA(struct watch_stop, stops)[i];

        if (stop->has_stopped ? stop->tid == tid : !z_points_find(points, &stop->key))
            array_erase(stops, i);
    }
}
