/* Watches and breakpoints as a user names them, through their whole life: waiting for a place or a
 * library, armed, moved, and ended. A breakpoint is a watch with ACCESS_EXECUTE. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

/* A frame of a held thread, whose parameters and locals an expression may name. */
struct thread_frame {
    pid_t tid;
    bool is_return_address;
    unsigned inline_depth; /* as in struct scope */
    struct registers registers;
};

struct watch_settings {
    enum access access;
    enum engine_kind engine;
    enum placement placement;
    enum hold stop;      /* HOLD_NONE, or HOLD_PROCESS */
    bool changes;        /* only hits that change the value */
    bool follow;         /* move when a pointer on the way changes */
    bool always_pending; /* wait for a missing name even if the program seems to load no library */
    /* A breakpoint pauses the thread at each hit if its arguments cannot be read otherwise. */
    bool may_pause;
    const char *condition;            /* a C expression, or NULL */
    const char *at;                   /* arm once a thread gets to this location; or NULL */
    const struct thread_frame *frame; /* or NULL. Bytes in a frame are watched until it returns. */
};

/* Read-only outside the library, but for `data`. */
struct watch {
    struct session *session;
    char *what;
    struct watch_settings settings;
    void *data; /* the front end's own */
    bool was_armed;
    char *missing; /* the most helpful account so far of a name that was not found, or NULL */
    struct watch_instance *instances; /* a list */
    size_t live_instances, remote_watches;
    struct watch *prev, *next;
};

enum watch_state {
    WATCH_WAITING, /* for a thread to get to `at` */
    WATCH_PENDING, /* for a library, a mapping, or a pointer that leads somewhere */
    WATCH_ARMED,   /* no access can be missed from here on */
    WATCH_MOVED,   /* armed, and somewhere else than before */
    WATCH_ENDED,
    WATCH_FAILED, /* it could not be armed when its time came, and has ended */
};

/* What became of a watch in one process. */
struct watch_change {
    struct watch *watch;
    struct process *process;
    enum watch_state state;
    /* Pending, ended or failed. NULL while a program's own libraries are still being loaded. */
    const char *reason;
    bool is_name_missing; /* that is why: no module that is loaded has the name */
    bool awaits_mapping;  /* or that is: nothing is mapped at its address so far */
    bool is_with_process; /* it ended only because its process did */
    /* Armed or moved. */
    const struct object *object; /* NULL for a breakpoint */
    const char *name;            /* of the object; NULL if it has none */
    const char *library; /* whose variable it starts from; NULL for the program's, or none */
    /* One, but for a breakpoint with several places; 0 with `is_allocated`. */
    const uint64_t *addresses;
    size_t address_count;
    bool pauses; /* see `may_pause` */
    const struct watch_reply *reply;
};

/* Finds mistakes of syntax, with no process needed. */
MUST_USE struct error *watch_check(const char *what, const struct watch_settings *settings);

/* `what` is a location (debuginfo/address_space/lines.h) with ACCESS_EXECUTE, and otherwise an
 * object (debuginfo/expr/expr.h). The `change` handler hears the first state before this returns,
 * with `data` in place; what cannot work, now or later, is an error instead. `settings` is copied.
 */
MUST_USE struct error *watch_add(struct process *process, const char *what,
                                 const struct watch_settings *settings, void *data,
                                 struct watch **watch);

/* With `follow_forks`: gives every watch to the descendants that were there before we attached. */
void watches_take_descendants(struct session *session);

/* Disarms it. Hits and counts that are on their way still come, until watch_is_over. */
void watch_end(struct watch *watch);
bool watch_is_over(const struct watch *watch);

/* Disarms it, and nothing more is heard of it. The session frees those that are left. */
void watch_free(struct watch *watch);
