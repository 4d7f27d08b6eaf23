/* The editor's breakpoints. The adapter owns them, and arms them again in each new process. */
#pragma once

#include "client/dap/adapter.h"

enum breakpoint_kind {
    BREAK_SOURCE,
    BREAK_FUNCTION,
    BREAK_INSTRUCTION,
    BREAK_DATA,
    /* Data breakpoints from the console's .stop and .watch. The editor does not know of them. */
    BREAK_CONSOLE_STOP,
    BREAK_CONSOLE_LOG,
};

struct breakpoint {
    int id;
    enum breakpoint_kind kind;
    char *path;   /* the file of a source breakpoint, as the editor names it */
    json_t *spec; /* the breakpoint as the editor sent it */
    bool is_new;  /* its state goes into a response, so it needs no event */

    struct watch *watch;
    enum watch_state state;
    char *message;
    UT_array *addresses; /* where a breakpoint on code is armed */
    unsigned line;
    bool has_local_condition; /* the daemon cannot evaluate its condition, so the adapter does */

    uint64_t hits;
    UT_array *arrivals; /* of struct arrival */
    pid_t skipping_tid; /* a thread that resumes from this address, and so skips one hit */
    struct breakpoint *prev, *next;
};

/* A hit that has been received, and whose stop event is still to come. */
struct arrival {
    pid_t tid;
    char *description; /* NULL except for a data breakpoint */
};

/* Adds a breakpoint to the adapter, without arming it. `path` may be NULL. */
NEVER_NULL struct breakpoint *breakpoint_new(struct adapter *adapter, enum breakpoint_kind kind,
                                             const char *path, json_t *spec);
/* A failure is recorded in the breakpoint's `state` and `message`. */
void breakpoint_arm(struct adapter *adapter, struct breakpoint *breakpoint);
void breakpoint_free(struct adapter *adapter, struct breakpoint *breakpoint);
/* Returns a string member of its `spec`, or NULL if that is missing or blank. */
const char *breakpoint_text(const struct breakpoint *breakpoint, const char *key);

void breakpoints_arm(struct adapter *adapter);
void breakpoints_disarm(struct adapter *adapter);
void breakpoints_remove_all(struct adapter *adapter);
/* The session's `change` handler. */
void breakpoints_take_change(void *context, const struct watch_change *change);
