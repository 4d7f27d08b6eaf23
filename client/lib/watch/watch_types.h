/* The types that describe a watch: its settings, its states, and a change of state. watch.h has the
 * functions. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

/* A frame of a stopped thread, whose parameters and locals an expression may name. */
struct thread_frame {
    pid_t tid;
    bool is_return_address;
    unsigned inline_depth; /* as in struct scope */
    struct registers registers;
};

struct watch_settings {
    enum access access;
    enum engine_name engine;
    enum placement placement;
    enum stop_scope stop; /* STOP_SCOPE_NONE, or STOP_SCOPE_PROCESS */
    bool changes;         /* only hits that change the value */
    bool user_only;       /* the kernel's accesses are no hits, so system calls need not stop */
    bool follow;          /* move when a pointer in the expression changes */
    bool always_pending;  /* wait for a missing name even if the program seems to load no library */
    /* A breakpoint may stop the thread briefly at each hit, if its arguments cannot be read
     * otherwise. */
    bool may_pause;
    /* The front end only counts hits, but for the last so many. One may then stand for several. */
    bool folds;
    size_t unfolded_last;
    const char *condition; /* a C expression, or NULL */
    /* "LOCATION" or "LOCATION if EXPR", which a thread must reach before it is armed; or NULL. */
    const char *at;
    bool at_each; /* it is armed anew at every such arrival, and not only at the first */
    /* The scope for names, or NULL; bytes in a frame are watched until it returns. */
    const struct thread_frame *frame;
};

/* Front ends may write only `data`. */
struct watch {
    struct session *session;
    char *what;
    struct watch_settings settings;
    void *data;                       /* for the front end's use */
    char *at_location, *at_condition; /* the parts of `settings.at`; NULL where there is none */
    bool was_armed;
    bool was_reported_armed;
    char *missing; /* the most useful message so far about its name not being found, or NULL */
    struct watch_instance *instances; /* a list */
    size_t live_instances, remote_watches;
    struct watch *prev, *next;
};

enum watch_state {
    WATCH_WAITING, /* for a thread to reach `at` */
    WATCH_PENDING, /* for a library, a mapping, or a pointer that leads somewhere */
    WATCH_ARMED,   /* no access can be missed from here on */
    WATCH_MOVED,   /* armed, at another address than before */
    WATCH_ENDED,
    WATCH_FAILED, /* arming was put off, then failed; it has ended */
};

/* A watch's new state in one process, as the `change` handler gets it. */
struct watch_change {
    struct watch *watch;
    struct process *process;
    enum watch_state state;
    /* Why it is pending, has ended or has failed. NULL while the program's libraries are still
     * loading. */
    const char *reason;
    bool is_name_missing; /* the reason is that no loaded module has the name */
    bool awaits_mapping;  /* the reason is that nothing is mapped at its address yet */
    /* With `at_each`: the change is about one arrival, and the watch goes on waiting for more. */
    bool is_for_one_arrival;
    bool was_armed;       /* an earlier change has reported this watch as armed */
    bool is_with_process; /* it ended only because its process did */
    /* The rest is set when it is armed or has moved. */
    const struct object *object; /* NULL for a breakpoint */
    const char *name;            /* of the object; NULL if it has none */
    const char *library; /* the library of the variable that the expression starts from, or NULL */
    /* A breakpoint can have several addresses. A watch has one, which is 0 for a thread-local that
     * is allocated on first use. */
    const uint64_t *addresses;
    size_t address_count;
    bool pauses; /* see `may_pause` */
    const struct watch_reply *reply;
};
