/* One watch of the daemon's, from AddWatch to its last record. For the library's own use. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"
#include "client/lib/watch/watch_types.h"

struct remote_watch {
    uint32_t id;
    enum engine_kind engine;
    struct process *process;
    bool is_removed;   /* its remaining records are on their way */
    bool is_void;      /* its bytes have ceased to be the object, so its hits mean nothing */
    bool is_old_stale; /* another process has touched the bytes since its last hit */
    bool is_unmapped;  /* nothing has been mapped at its address so far */
    bool is_internal;
    bool only_pauses; /* its stops are for the arguments alone, and none of the front end's business
                       */
    struct internal_breakpoint breakpoint;

    struct watch *watch;             /* NULL for a hook, and once nobody wants its hits */
    struct watch_instance *instance; /* NULL once it is removed */
    struct object object;            /* for a breakpoint, only the address */
    pid_t tid;                       /* whose copy of a thread-local it is, or 0 */
    unsigned inline_depth;           /* of a breakpoint: see lines_location_depth */
    char *name;                      /* of the object, or NULL */
    /* Of a breakpoint with floating-point arguments, or NULL: the records (struct hit_event *) that
     * wait for their thread to stop. */
    UT_array *paused_hits;
    UT_array *shown_hits; /* the threads whose hit was passed on, and whose stop is to come */

    struct remote_watch *prev, *next; /* in its process, where the hooks come first */
    struct remote_watch **siblings;   /* the head of its instance's list */
    struct remote_watch *prev_sibling, *next_sibling; /* in its binding */
    UT_hash_handle hh;
};

MUST_USE struct error *remote_watch_add(struct process *process,
                                        const struct watch_request *request,
                                        struct watch_reply *reply, struct remote_watch **remote);
void remote_watch_bind(struct remote_watch *remote, struct watch_instance *instance,
                       struct remote_watch **siblings);
void remote_watch_make_internal(struct remote_watch *remote,
                                const struct internal_breakpoint *breakpoint);
/* Asks the daemon to end it. It is freed with its last record. */
void remote_watch_remove(struct remote_watch *remote);
void remote_watch_free(struct remote_watch *remote);
struct remote_watch *remote_watch_find(const struct session *session, uint32_t id);

/* Whether it is of one thread's copy, and that thread is ending or gone. */
bool remote_watch_is_orphaned(const struct remote_watch *remote);
