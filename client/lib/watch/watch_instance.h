/* One watch in one process. For the library's own use.
 *
 * A binding only says which hooks it needs. After anything has happened, every binding looks at
 * the process again, and the hooks in place are made equal to those that are needed. */
#pragma once

#include "client/lib/watch/remote_watch.h"

struct watch_instance {
    struct watch *watch;
    struct process *process;
    enum watch_state state; /* waiting, pending, armed or ended */
    bool is_reported;       /* the front end knows of this state */
    bool has_moved, is_name_missing;
    bool awaits_mapping; /* its probe is in place, and it is pending until there is memory */
    char *reason;        /* why it is pending; NULL while the program starts */
    struct watch_reply reply;
    bool is_stale;      /* what it names must be looked up again */
    bool is_inherited;  /* from a parent, or from the program before an exec */
    bool has_arrived;   /* at the watch's `at` */
    bool outlives_exec; /* it was not ended by us, and may start again in the next program */
    bool has_frame;
    struct thread_frame frame;
    struct object object;
    bool has_object;
    struct condition *condition; /* of a data watch; compiled once, when it is first armed */

    /* The hooks that it needs; when it follows, also one for each of `object.pointers`. */
    bool needs_linker;
    UT_array *arrivals; /* the addresses of `at` */
    struct internal_breakpoint frame_exit;
    struct internal_breakpoint relocation; /* of the library that is being loaded */
    UT_array *allocations;                 /* of struct internal_breakpoint: see copies.h */

    bool needs_thread_scan; /* of the threads that may have a copy already */
    size_t swept_copies;    /* how many were left when those of ended threads were last removed */

    struct remote_watch *remote_watches;                /* a list */
    struct watch_instance *prev, *next;                 /* in its process */
    struct watch_instance *prev_sibling, *next_sibling; /* of its watch */
};

MUST_USE struct error *instance_add(struct watch *watch, struct process *process,
                                    const struct thread_frame *frame);
/* Ends the watch here, and tells nobody. */
void instances_remove(struct process *process, const struct watch *watch);
/* Frees those of `watch`, or with NULL all. */
void instances_forget(struct process *process, const struct watch *watch);

/* A thread is held at a hook. */
void instances_take_breakpoint(struct process *process,
                               const struct internal_breakpoint *breakpoint,
                               const struct stop_event *stop);
/* False if the hit is on bytes of a frame that has been left; the binding has then ended. */
bool instance_check_frame(struct watch_instance *instance, const struct hit_event *record);
/* Something is mapped at the address that the binding was waiting for. */
void instance_take_mapping(struct watch_instance *instance, bool has_hit);
/* The daemon ended the probe of `lost`, or with NULL that of `breakpoint`. */
void instances_take_remote_end(struct process *process, struct watch_instance *lost,
                               const struct internal_breakpoint *breakpoint, const char *reason);
/* After a fork by the parent's thread `tid`. */
void instances_inherit(struct process *child, const struct process *parent, pid_t tid);
/* For a process that has none yet, and was forked before we came. */
void instances_start(struct process *process);
/* After an exec. */
void instances_restart(struct process *process);
/* One of the threads that dynamic_tls_scan_threads asked for. */
void instances_take_thread(struct process *process, const struct hit_event *record);
