/* The state of one debugging session, and the messages that it sends. */
#pragma once

#include "client/lib/control/backtrace.h"
#include "client/lib/control/stepper.h"
#include "client/lib/session.h"
#include "proto/json.h"

/* The most frames, variables or instructions in one response; the most bytes of memory. */
enum { LIST_MAX = 10000, MEMORY_MAX = 4 << 20 };

/* The program's standard output or error. */
struct output {
    int fd;
    char held[4]; /* the start of a character */
    size_t held_size;
};

/* The editor's terminal: see client/dap/terminal.h. */
struct terminal {
    char *directory;
    int listener, link;
    struct fd_list stdio;
};

/* What the editor refers to by number, until the program runs again. */
struct stopped {
    pid_t tid;
    unsigned hidden_calls;
    unsigned line;     /* of the breakpoint, where that shares its address with other lines; or 0 */
    bool is_past_trap; /* the breakpoints at the thread's pc have been hit already */
    int signal;
    char *cause;       /* of the signal */
    UT_array *threads; /* struct held_thread */
    UT_array *handles; /* struct handle */
    int first_handle;
    json_t *sources;            /* each Source that has been made, by its name in the debug info */
    struct inspection *globals; /* for expressions with no frame */
};

struct held_thread {
    pid_t tid;
    struct backtrace *backtrace;
};

/* A frame, one group of its variables, or one variable. */
struct handle {
    enum { HANDLE_FRAME, HANDLE_GROUP, HANDLE_VARIABLE } kind;
    struct held_frame *frame; /* NULL for a variable that was found with none */
    enum variable_group group;
    const struct variable *variable;
};

struct adapter {
    FILE *out;
    const char *socket;
    int sequence;
    json_t *deferred; /* the events that wait for a response; NULL between requests */
    bool is_over;

    /* What the editor has said. */
    bool lines_start_at_0, columns_start_at_0, wants_uris, has_terminals;
    bool stops_at_fatal, stops_at_handled;
    json_t *configuration;  /* the arguments of launch or attach */
    json_t *waiting_launch; /* the request, while a terminal opens */
    bool is_attached, is_configured;

    struct session *session;
    struct process *process; /* NULL before the launch and after the end */
    unsigned run;            /* counts launches and execs */
    bool is_killing;
    bool is_terminating; /* it has been sent SIGTERM, which does not stop it */
    long mapped_size;    /* at the last stop */
    struct output outputs[2];
    struct terminal terminal;
    json_t *modules; /* those that the editor knows of, by path */

    struct breakpoint *breakpoints;
    int last_breakpoint;
    UT_array *origins; /* see client/dap/data.c */

    struct stepper *stepper;
    pid_t stepping_tid;
    struct watch *entry;     /* the breakpoint for stopOnEntry */
    const char *wanted_stop; /* the reason to give when an interrupt takes effect */
    pid_t wanted_tid;
    struct stopped stopped;
};

struct request {
    struct adapter *adapter;
    json_t *message, *arguments;
    json_t *body; /* of the response; may stay NULL */
};

typedef struct error *request_handler(struct request *request);

/* These take over `body` and `error`. */
void adapter_event(struct adapter *adapter, const char *name, json_t *body);
void adapter_respond(struct adapter *adapter, json_t *request, json_t *body, struct error *error);
void adapter_ask(struct adapter *adapter, const char *command, json_t *arguments);
/* A line in the debug console. Takes over `details`, more fields of the event or NULL. */
void adapter_say_with(struct adapter *adapter, json_t *details, const char *text);
PRINTF_LIKE(2, 3) void adapter_say(struct adapter *adapter, const char *format, ...);
/* Says and frees an error that no request is waiting for. Passes over NULL. */
void adapter_complain(struct adapter *adapter, struct error *error);

/* Events wait from the first call to the second, so that they follow the response. */
void adapter_defer(struct adapter *adapter);
void adapter_release(struct adapter *adapter);

MUST_USE struct error *adapter_need_process(const struct adapter *adapter);
MUST_USE struct error *adapter_need_stop(const struct adapter *adapter);
