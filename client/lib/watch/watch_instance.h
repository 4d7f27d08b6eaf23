/* The state of one watch in one process. The process owns it. For the library's own use. */
#pragma once

#include "client/lib/watch/remote_watch.h"

struct watch_instance {
    struct watch *watch;
    struct process *process;
    enum watch_state state; /* waiting, pending, armed or ended */
    bool is_reported;       /* the front end has been told of this state */
    bool has_moved, is_name_missing;
    /* Its remote watch is in place, and it is pending until memory is mapped there. */
    bool awaits_mapping;
    char *reason; /* why it is pending; NULL while the program starts */
    struct watch_reply reply;
    bool is_stale;           /* its name must be looked up again */
    bool is_inherited;       /* from a parent, or from the program before an exec */
    bool has_arrived;        /* a thread has reached the watch's `at` location */
    bool is_for_one_arrival; /* see arrival_new_instance */
    bool outlives_exec;      /* the daemon ended it, so it starts again if the cause was an exec */
    bool has_frame;
    struct thread_frame frame;
    struct object object;
    bool has_object;
    struct condition *condition; /* of a data watch; compiled once, when it is first armed */

    /* The internal breakpoints that it needs. With `follow`, there is also one on each of
     * `object.pointers`. */
    bool needs_linker;
    UT_array *arrivals; /* of uint64_t: the addresses of the `at` location */
    struct internal_breakpoint frame_exit;
    /* If that frame is on a goroutine's stack: on the word that says where the stack ends. The
     * stack now lies from `stack_low` to `stack_high`. */
    struct internal_breakpoint stack_end;
    uint64_t stack_low, stack_high;
    /* After the relocation of a library that is being loaded. */
    struct internal_breakpoint relocation;
    UT_array *allocations; /* of struct internal_breakpoint: see dynamic_tls.h */

    bool needs_thread_scan; /* threads may have a thread-local copy already */
    /* How many copies were left after those of ended threads were last removed. */
    size_t swept_copies;

    struct remote_watch *remote_watches;                /* a list */
    struct watch_instance *prev, *next;                 /* in its process */
    struct watch_instance *prev_sibling, *next_sibling; /* of its watch */
};

/* It starts pending and stale, and is linked into the lists of `watch` and `process`. */
NEVER_NULL struct watch_instance *instance_new(struct watch *watch, struct process *process);
/* Its remote watches stay until their last records have come. */
void instance_free(struct watch_instance *instance);

/* Where its expressions are evaluated: in its frame, if it has one. */
struct scope instance_scope(const struct watch_instance *instance);

/* A request with the watch's settings, for the caller to complete. */
struct watch_request instance_request(const struct watch_instance *instance, uint64_t address);
/* Sends the request, and puts the new remote watch on the instance's list. */
MUST_USE struct error *instance_add_remote_watch(struct watch_instance *instance,
                                                 const struct watch_request *request,
                                                 struct remote_watch **remote);
/* Removes all its remote watches, and leaves its state as it is. */
void instance_disarm(struct watch_instance *instance);

/* `reason` may be NULL, and is copied. The front end learns of it by instance_report_state. */
void instance_set_state(struct watch_instance *instance, enum watch_state state,
                        const char *reason);
/* Call once its remote watches are in place. It is then armed, or pending if nothing is mapped at
 * their address yet. */
void instance_set_placed(struct watch_instance *instance);
/* Calls the front end's `change` handler. Not for an instance that has ended. */
void instance_report_state(struct watch_instance *instance);

/* Disarms it for good, and tells the front end. `how` is WATCH_ENDED or WATCH_FAILED. */
void instance_end(struct watch_instance *instance, enum watch_state how, const char *reason);
/* The same, without telling. */
void instance_end_quietly(struct watch_instance *instance);
