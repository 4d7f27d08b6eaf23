/* The methods of io.debugd. proto/io.debugd.varlink says what each does. */
#pragma once

#include "daemon/worker/attachment.h"
#include "proto/json.h"

struct rpc_call {
    struct worker *worker;
    json_t *parameters;
    struct fd_list *fds; /* that came with it; the caller closes what is left */
    json_t *reply;       /* its parameters, or NULL for none */
};

typedef struct error *method(struct rpc_call *call);

/* watching.c */
method method_open_events, method_attach, method_detach, method_add_watch, method_remove_watch;
/* running.c */
method method_seize, method_unseize, method_interrupt, method_resume, method_release;
/* inspecting.c */
method method_list_threads, method_get_registers, method_set_registers, method_read_memory,
    method_open_memory, method_write_memory, method_capture_stacks, method_trim_stacks;
/* sampling.c */
method method_start_sampling, method_stop_sampling;
/* managing.c */
method method_list_watches, method_end_watch;
/* monitor.c */
method method_monitor;

/* The process that `pid` names, and its held thread that `tid` names. */
MUST_USE struct error *rpc_call_process(const struct rpc_call *call, struct attachment **process);
MUST_USE struct error *rpc_call_thread(const struct rpc_call *call, struct thread **thread);
/* Even if the client may no longer see it. */
MUST_USE struct error *rpc_call_attached(const struct rpc_call *call, struct attachment **process);
