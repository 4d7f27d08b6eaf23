/* The client's handle on one watch in the daemon, from AddWatch to its last record. It serves
 * either a user's watch or an internal breakpoint, and its process owns it. For the library's own
 * use. */
#pragma once

#include "client/lib/target/internal_breakpoint.h"
#include "client/lib/watch/watch_types.h"

struct arrival;
struct value_watch;

struct remote_watch {
    uint32_t id;
    enum engine_name engine;
    struct process *process;
    bool is_removed;  /* it was removed, and its last records are still to come */
    bool is_void;     /* the frame that held its object has gone, so its hits are dropped */
    bool is_unmapped; /* nothing has been mapped at its address so far */
    bool is_internal, is_user_only;
    bool only_pauses; /* it stops threads only to read floating-point arguments, or a text */
    struct internal_breakpoint breakpoint;

    struct watch *watch;             /* NULL if it is internal, or its watch has been freed */
    struct watch_instance *instance; /* NULL once it is removed */
    struct object object;            /* for a breakpoint, only the address */
    pid_t tid;                       /* whose copy of a thread-local it watches, or 0 */
    unsigned inline_depth;           /* of a breakpoint: see lines_location_depth */
    char *name;                      /* of the object, or NULL */
    /* For a breakpoint with floating-point arguments: the records (struct hit_event *) that are
     * held back until their thread has stopped. Otherwise NULL. */
    UT_array *paused_hits;
    UT_array *shown_hits; /* of pid_t: threads whose hit was reported, and whose stop is to come */

    struct value_watch *value; /* owned; NULL unless the object has a view: see value_watch.h */
    /* A companion watches other bytes for the same watch, its principal: a string's text, or the
     * word that shows that an element has moved. It is in no instance's list, and ends with its
     * principal. A removed companion has no principal. */
    struct remote_watch *companion, *principal;
    bool is_companion;
    /* For a breakpoint in Go: its last arrival in each goroutine. Owned; see goroutine.h. */
    struct arrival *arrivals;
    bool is_in_go;

    /* In its process's list, where the internal ones come first. */
    struct remote_watch *prev, *next;
    struct remote_watch **siblings;                   /* the head of its instance's list */
    struct remote_watch *prev_sibling, *next_sibling; /* in its instance's list */
    UT_hash_handle hh;
};

MUST_USE struct error *remote_watch_add(struct process *process,
                                        const struct watch_request *request,
                                        struct watch_reply *reply, struct remote_watch **remote);
/* Appends it to `*siblings`, the list of `instance`, until it is removed. */
void remote_watch_bind(struct remote_watch *remote, struct watch_instance *instance,
                       struct remote_watch **siblings);
void remote_watch_make_internal(struct remote_watch *remote,
                                const struct internal_breakpoint *breakpoint);
/* Sends the request, and makes the new watch the companion of `principal`, which must have none. */
MUST_USE struct error *remote_watch_add_companion(struct remote_watch *principal,
                                                  const struct watch_request *request);
/* Makes it hold back each hit until its thread has stopped. `stop` is what the user asked for. */
void remote_watch_pause_hits(struct remote_watch *remote, enum stop_scope stop);
/* Asks the daemon to end it. It is freed when its last record arrives. */
void remote_watch_remove(struct remote_watch *remote);
void remote_watch_free(struct remote_watch *remote);
struct remote_watch *remote_watch_find(const struct session *session, uint32_t id);

/* Whether it watches one thread's copy of a thread-local, and that thread is exiting or gone. */
bool remote_watch_is_orphaned(const struct remote_watch *remote);
