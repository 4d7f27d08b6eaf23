/* The editor's breakpoints. They outlive the process, and are armed again in the next. */
#pragma once

#include "client/dap/adapter.h"

enum breakpoint_kind {
    BREAK_SOURCE,
    BREAK_FUNCTION,
    BREAK_INSTRUCTION,
    BREAK_DATA,
    /* Data breakpoints that are typed in the console, of which the editor knows nothing. */
    BREAK_TYPED,
    BREAK_LOGGED,
};

struct breakpoint {
    int id;
    enum breakpoint_kind kind;
    char *path;   /* of a source breakpoint, as the editor has it */
    json_t *spec; /* as the editor sent it */
    bool is_new;  /* the editor has yet to get it in a response */

    struct watch *watch;
    enum watch_state state;
    char *message;
    UT_array *addresses; /* of code */
    unsigned line;
    bool is_judged_here; /* its condition is beyond the daemon's bytecode */

    uint64_t hits;
    UT_array *arrivals; /* of struct arrival */
    pid_t excused;      /* the thread that is resumed right on it, and should not stop at once */
    struct breakpoint *prev, *next;
};

/* A hit whose stop has yet to be judged. */
struct arrival {
    pid_t tid;
    char *description; /* of a data breakpoint's */
};

/* It is not armed yet. `path` may be NULL. */
NEVER_NULL struct breakpoint *breakpoint_new(struct adapter *adapter, enum breakpoint_kind kind,
                                             const char *path, json_t *spec);
/* What goes wrong is left in its state and message. */
void breakpoint_arm(struct adapter *adapter, struct breakpoint *breakpoint);
void breakpoint_free(struct adapter *adapter, struct breakpoint *breakpoint);
/* A string of its spec; NULL if it is missing or blank. */
const char *breakpoint_text(const struct breakpoint *breakpoint, const char *key);

void breakpoints_arm(struct adapter *adapter);
void breakpoints_disarm(struct adapter *adapter);
void breakpoints_free(struct adapter *adapter);
/* The session's handler. */
void breakpoints_take_change(void *context, const struct watch_change *change);
