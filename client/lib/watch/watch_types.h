/* The types that describe a watch: its settings, its states, and a change of state. watch.h has the
 * functions. */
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
