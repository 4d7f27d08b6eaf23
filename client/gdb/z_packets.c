/* Keeps the daemon's watches in step with the debugger's Z and z packets. */
#include "client/gdb/z_packets.h"

#include "base/hash.h"
#include "client/lib/session.h"

enum { LONGEST_BREAKPOINT = 4 };

struct z_point *z_points_find(struct z_point *points, const struct z_point_key *key)
{
    struct z_point *point;

    HASH_FIND(hh, points, key, sizeof *key, point);
    return point;
}

static struct z_point *add(struct z_point **points, struct z_point_key key,
                           const struct condition *condition)
{
    struct z_point *point = NEW(struct z_point);

    point->key = key;
    point->is_wanted = true;
    if (condition && condition->length)
        point->condition = xmemdup(condition, sizeof *condition);
    HASH_ADD(hh, *points, key, sizeof key, point);
    return point;
}

static void point_free(struct z_point *point)
{
    free(point->condition);
    free(point);
}

static void forget(struct z_point **points, struct z_point *point)
{
    HASH_DEL(*points, point);
    point_free(point);
}

/* An error is ignored: it only means that the watch has already ended. */
static void disarm(struct z_point **points, struct process *process, struct z_point *point)
{
    if (point->watch.id)
        process_remove_raw_watch(process, point->watch.id);
    forget(points, point);
}

/* A software breakpoint with a condition first tries a hardware slot, because only there can the
 * kernel evaluate the condition. */
static struct error *arm(struct process *process, struct z_point *point)
{
    static const enum access accesses[] = {ACCESS_EXECUTE, ACCESS_EXECUTE, ACCESS_WRITE,
                                           ACCESS_READ, ACCESS_ANY};
    const bool is_software = point->key.type == POINT_SOFTWARE;
    struct watch_request request = {
        .address = point->key.address,
        .size = point->key.size,
        .access = accesses[point->key.type],
        .placement = is_software ? PLACEMENT_ANY : PLACEMENT_HARDWARE,
        .may_use_pages = true,
        .condition = point->condition,
        .stop = STOP_SCOPE_PROCESS,
        .no_stop_after_calls = true,
    };

    if (!is_software || point->condition) {
        struct error *error = process_add_raw_watch(process, &request, &point->watch);

        if (!error || !is_software)
            return error;
        error_free(error);
    }
    request.placement = PLACEMENT_SOFTWARE;
    return process_add_raw_watch(process, &request, &point->watch);
}

static void drop_unwanted(struct z_point **points, struct process *process, bool only_slots)
{
    for (struct z_point *point = *points, *next; point; point = next) {
        next = point->hh.next;
        if (!point->is_wanted && !TAKE_AS(point->is_being_passed, false) &&
            (!only_slots || point->key.type != POINT_SOFTWARE))
            disarm(points, process, point);
    }
}

static bool same_condition(const struct condition *old, const struct condition *new)
{
    return old ? old->length == new->length &&
                     !memcmp(old->code, new->code, old->length * sizeof old->code[0])
               : !new->length;
}

struct error *z_points_insert(struct z_point **points, struct process *process,
                              struct z_point_key key, const struct condition *condition)
{
    struct z_point *point = z_points_find(*points, &key);

    if (point && !point->is_wanted && point->watch.id &&
        same_condition(point->condition, condition)) {
        point->is_wanted = true;
        return NULL;
    }
    /* The debugger inserts a point twice if its condition has changed, or its library was loaded
     * again. Replace it. */
    if (point)
        disarm(points, process, point);
    if (key.type != POINT_SOFTWARE)
        drop_unwanted(points, process, true);
    point = add(points, key, condition);
    struct error *error = arm(process, point);
    if (error)
        forget(points, point);
    return error;
}

void z_points_remove(struct z_point **points, struct z_point_key key)
{
    struct z_point *point = z_points_find(*points, &key);

    if (point)
        point->is_wanted = false;
}

void z_points_remove_all(struct z_point **points)
{
    for (struct z_point *point = *points; point; point = point->hh.next)
        point->is_wanted = false;
}

bool z_points_keep_for_step(struct z_point *points, uint32_t id, uint64_t pc)
{
    struct z_point *point = z_points_find_watch(points, id);

    if (!point || point->key.type != POINT_SOFTWARE || point->key.address != pc ||
        point->is_wanted || point->condition)
        return false;
    return point->is_being_passed = true;
}

void z_points_settle(struct z_point **points, struct process *process)
{
    drop_unwanted(points, process, false);
    for (struct z_point *point = *points, *next; point; point = next) {
        AUTO(error_free) struct error *error = point->watch.id ? NULL : arm(process, point);

        next = point->hh.next;
        if (!error)
            continue;
        fprintf(stderr, "process %d runs without its parent's breakpoint or watchpoint: %s\n",
                process->pid, error->message);
        forget(points, point);
    }
}

void z_points_inherit(struct z_point **points, const struct z_point *parents)
{
    for (const struct z_point *point = parents; point; point = point->hh.next)
        if (point->is_wanted)
            add(points, point->key, point->condition);
}

void z_points_forget(struct z_point **points)
{
    HASH_FREE(*points, point_free);
}

struct z_point *z_points_find_watch(struct z_point *points, uint32_t id)
{
    while (points && points->watch.id != id)
        points = points->hh.next;
    return points;
}

bool z_points_is_removed(struct z_point *points, uint32_t id)
{
    const struct z_point *point = z_points_find_watch(points, id);

    return id && !(point && point->is_wanted);
}

bool z_points_alter(const struct z_point *points, uint64_t address, uint64_t size)
{
    for (const struct z_point *point = points; point; point = point->hh.next)
        if (point->key.type == POINT_SOFTWARE &&
            ranges_overlap(point->key.address, LONGEST_BREAKPOINT, address, size))
            return true;
    return false;
}
