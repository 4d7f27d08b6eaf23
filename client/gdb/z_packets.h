/* One process's breakpoints and watchpoints. A debugger takes all of them out at each stop and puts
 * them back before it goes on, so a removal is only noted here until the process is to run. */
#pragma once

#include "client/lib/target/process.h"

/* As the Z packet numbers them. */
enum z_point_type { POINT_SOFTWARE, POINT_HARDWARE, POINT_WRITE, POINT_READ, POINT_ACCESS };

struct z_point_key {
    uint64_t type, address, size;
};

struct z_point {
    struct z_point_key key;
    bool is_wanted;
    bool is_being_passed; /* it stays for one more resumption, though it is not wanted */
    bool was_written_by_kernel;
    struct condition *condition; /* or NULL */
    struct watch_reply watch;    /* its id is 0 while the daemon does not have it */
    UT_hash_handle hh;
};

MUST_USE struct error *z_points_insert(struct z_point **points, struct process *process,
                                       struct z_point_key key, const struct condition *condition);
void z_points_remove(struct z_point **points, struct z_point_key key);
void z_points_remove_all(struct z_point **points);
/* gdb takes a breakpoint out, steps past it and puts it back. If the one with this watch is at `pc`
 * and has been taken out, and the daemon can step past it, it is kept for that step. */
bool z_points_keep_for_step(struct z_point *points, uint32_t id, uint64_t pc);
/* Makes the daemon's watches equal to what is wanted. */
void z_points_settle(struct z_point **points, struct process *process);

/* A debugger takes a child to have its parent's. */
void z_points_inherit(struct z_point **points, const struct z_point *parents);
/* For when the daemon has ended them itself. */
void z_points_forget(struct z_point **points);

/* NULL if there is none. */
struct z_point *z_points_find(struct z_point *points, const struct z_point_key *key);
struct z_point *z_points_find_watch(struct z_point *points, uint32_t id);
/* Whether the debugger has taken out the point that had this watch; false for 0. Where slots trap
 * before the access, gdb does so and steps once to let it happen. The daemon has done that already.
 */
bool z_points_is_lifted(struct z_point *points, uint32_t id);
/* Whether memory may hold a breakpoint instruction in place of some of these bytes. */
bool z_points_alter(const struct z_point *points, uint64_t address, uint64_t size);
