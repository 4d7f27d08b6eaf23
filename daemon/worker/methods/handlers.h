/* The handlers of the Varlink methods. proto/io.debugd.varlink says what each method does. */
#pragma once

#include "daemon/worker/attachment.h"
#include "proto/json.h"

struct rpc_call {
    struct worker *worker;
    json_t *parameters;
    struct fd_list *fds; /* the descriptors that came with it; the caller closes those left */
    json_t *reply;       /* the handler sets the reply's parameters here, or leaves it NULL */
};

typedef struct error *method(struct rpc_call *call);

/* In watch.c. */
method method_open_events, method_attach, method_detach, method_add_watch, method_remove_watch;
/* In run.c. */
method method_seize, method_unseize, method_interrupt, method_resume, method_release;
/* In inspect.c. */
method method_list_threads, method_get_registers, method_set_registers, method_read_memory,
    method_open_memory, method_write_memory, method_capture_stacks, method_trim_stacks;
/* In sample.c. */
method method_start_sampling, method_stop_sampling;
/* In manage.c. */
method method_list_watches, method_end_watch;
/* In monitor.c. */
method method_monitor;

/* These find the process that the `pid` parameter names, and its stopped thread that `tid` names.
 * They fail if the client has lost its right to trace the process. */
MUST_USE struct error *rpc_call_process(const struct rpc_call *call, struct attachment **process);
MUST_USE struct error *rpc_call_thread(const struct rpc_call *call, struct thread **thread);
/* Finds the process without checking that right. */
MUST_USE struct error *rpc_call_attached(const struct rpc_call *call, struct attachment **process);
