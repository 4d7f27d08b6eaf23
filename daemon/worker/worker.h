/* The state of a worker: the process that serves one client, with that client's rights. */
#pragma once

#include "daemon/engine/target.h"

/* The state of the Monitor method. */
struct monitor {
    bool is_open;
    uint32_t ends_with; /* the watch whose end closes the stream, or 0 */
    const struct arch *arch;
};

struct worker {
    struct engine_host host;
    bool trusted; /* the client has all our rights, so it may name a process by its pid alone */
    bool is_terminated; /* a signal has told it to end, so it must not outlive the client */
    struct rpc_server *rpc;
    struct queue *queue;
    struct monitor monitor;
    struct source *more_to_run, *deadline, *idle_look, *sweep, *notification;
    struct attachment *processes; /* by pid */
    struct watchpoint *watches;   /* by id */
    uint32_t last_watch;
};
