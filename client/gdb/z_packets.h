/* The breakpoints and watchpoints ("points") that the debugger has inserted in one process. A
 * debugger removes them all at each stop and inserts them again before it resumes. So a removal is
 * only noted, and z_points_settle applies it if the point has not come back. The table owns its
 * points. */
#pragma once

#include "client/lib/target/process.h"

/* The numbers are those of the Z packet. */
enum z_point_type { POINT_SOFTWARE, POINT_HARDWARE, POINT_WRITE, POINT_READ, POINT_ACCESS };

struct z_point_key {
    uint64_t type, address, size;
};

struct z_point {
    struct z_point_key key;
    bool is_wanted;
    bool is_being_passed; /* it is removed, but stays armed for one more step */
    bool was_written_by_kernel;
    struct condition *condition; /* or NULL */
    struct watch_reply watch;    /* its id is 0 while it is not armed */
    UT_hash_handle hh;
};

MUST_USE struct error *z_points_insert(struct z_point **points, struct process *process,
                                       struct z_point_key key, const struct condition *condition);
void z_points_remove(struct z_point **points, struct z_point_key key);
void z_points_remove_all(struct z_point **points);
/* To step off a breakpoint, gdb removes it, steps and inserts it again. If the breakpoint with
 * watch `id` is at `pc` and has been removed, this keeps it armed for that step, and returns true.
 * The daemon must then be told to step over it. */
bool z_points_keep_for_step(struct z_point *points, uint32_t id, uint64_t pc);
/* Disarms the points that were removed, and arms those that were inherited. */
void z_points_settle(struct z_point **points, struct process *process);

/* Copies a parent's points to its new child, since the debugger assumes that the child has them. */
void z_points_inherit(struct z_point **points, const struct z_point *parents);
/* Frees the table without calling the daemon. Use it after an exec or an exit. */
void z_points_forget(struct z_point **points);

/* These return NULL if there is no such point. */
struct z_point *z_points_find(struct z_point *points, const struct z_point_key *key);
struct z_point *z_points_find_watch(struct z_point *points, uint32_t id);
/* Whether the debugger has removed the point with watch `id`; false if `id` is 0. Where the
 * hardware traps before the access, gdb removes the watchpoint and steps once to let the access
 * happen. The daemon has already made that step, so it must not be made again. */
bool z_points_is_removed(struct z_point *points, uint32_t id);
/* Whether a breakpoint instruction may have replaced some of these bytes. */
bool z_points_alter(const struct z_point *points, uint64_t address, uint64_t size);
