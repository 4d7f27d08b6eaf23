/* The state of the debug adapter, and the functions that send messages to the editor. */
#pragma once

#include "client/lib/control/backtrace.h"
#include "client/lib/control/stepper.h"
#include "client/lib/session.h"
#include "proto/json.h"

/* The most frames, variables or instructions in one response, and the most bytes of memory. */
enum { LIST_MAX = 10000, MEMORY_MAX = 4 << 20 };

/* The program's standard output or error. */
struct program_output {
    int fd;
    char held[4]; /* the start of a UTF-8 character whose end has not been read */
    size_t held_size;
};

/* The editor's terminal: see client/dap/terminal.h. */
struct terminal {
    char *directory;
    int listener, link;
    struct fd_list stdio;
};

/* What is known about the current stop. It is discarded when the program runs again. */
struct stopped {
    pid_t tid;
    /* How many inlined calls that start at the pc are shown as not yet entered. */
    unsigned hidden_calls;
    unsigned line;     /* the breakpoint's line, if other lines share its address; or 0 */
    bool is_past_trap; /* the breakpoints at the thread's pc have already been hit */
    int signal;
    char *cause;       /* a description of the signal's cause */
    UT_array *threads; /* struct held_thread */
    UT_array *handles; /* struct handle */
    int first_handle;
    json_t *sources;            /* a cache of DAP Source objects, by file name in the debug info */
    struct inspection *globals; /* evaluates expressions that have no frame */
};

struct held_thread {
    pid_t tid;
    struct backtrace *backtrace;
};

/* What a frameId or variablesReference stands for: a frame, a scope, or a variable. */
struct handle {
    enum { HANDLE_FRAME, HANDLE_GROUP, HANDLE_VARIABLE } kind;
    struct stopped_frame *frame; /* NULL for a variable that was found without a frame */
    enum variable_group group;
    const struct variable *variable;
};

struct adapter {
    FILE *out;
    const char *socket;
    int sequence;
    json_t *deferred; /* events to send after the current response; NULL between requests */
    bool is_over;

    /* Settings from the editor. */
    bool lines_start_at_0, columns_start_at_0, wants_uris, has_terminals;
    bool stops_at_fatal, stops_at_handled;
    json_t *configuration;  /* the arguments of launch or attach */
    json_t *waiting_launch; /* the launch request, while its terminal is opening */
    bool is_attached, is_configured;

    struct session *session;
    struct process *process; /* NULL before the launch and after the end */
    unsigned run;            /* counts launches and execs */
    bool is_killing;
    bool is_terminating; /* we have sent it SIGTERM, and do not stop at that signal */
    long mapped_size;    /* the process's VmSize at the last stop */
    struct program_output outputs[2];
    struct terminal terminal;
    json_t *modules; /* the modules that the editor has been told of, by path */

    struct breakpoint *breakpoints;
    int last_breakpoint;
    UT_array *origins; /* where each dataId was made: see client/dap/data.c */

    struct stepper *stepper;
    pid_t stepping_tid;
    struct watch *entry;     /* the breakpoint for stopOnEntry */
    const char *wanted_stop; /* the reason to report when our interrupt takes effect */
    pid_t wanted_tid;
    struct stopped stopped;
};

struct request {
    struct adapter *adapter;
    json_t *message, *arguments;
    json_t *body; /* the body of the response; the handler may leave it NULL */
};

typedef struct error *request_handler(struct request *request);

/* These take ownership of `body`, `error` and `arguments`. */
void adapter_event(struct adapter *adapter, const char *name, json_t *body);
void adapter_respond(struct adapter *adapter, json_t *request, json_t *body, struct error *error);
void adapter_ask(struct adapter *adapter, const char *command, json_t *arguments);
/* Prints a line in the debug console. `details` is NULL or more fields for the `output` event; the
 * function takes ownership of it. */
void adapter_say_with(struct adapter *adapter, json_t *details, const char *text);
PRINTF_LIKE(2, 3) void adapter_say(struct adapter *adapter, const char *format, ...);
/* Prints and frees an error that belongs to no request. `error` may be NULL. */
void adapter_say_error(struct adapter *adapter, struct error *error);

/* Events are queued from adapter_defer until adapter_release, so that they follow the response. */
void adapter_defer(struct adapter *adapter);
void adapter_release(struct adapter *adapter);

/* These fail with a message for the user unless there is a process, or a stopped process. */
MUST_USE struct error *adapter_need_process(const struct adapter *adapter);
MUST_USE struct error *adapter_need_stop(const struct adapter *adapter);
