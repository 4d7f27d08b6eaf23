/* The process that serves one client, with that client's rights. */
#pragma once

#include "daemon/engine/target.h"

/* The state of the Monitor method. */
struct monitor {
    bool is_open;
    uint32_t ends_with; /* a watch, or 0 */
    const struct arch *arch;
};

struct worker {
    struct engine_host host;
    bool trusted;       /* the client has all our rights, so it needs no proof */
    bool is_terminated; /* by a signal, so it must end without delay */
    struct rpc_server *rpc;
    struct queue *queue;
    struct monitor monitor;
    struct source *more_to_run, *deadline, *sweep, *notification;
    struct attachment *processes; /* by pid */
    struct watchpoint *watches;   /* by id */
    uint32_t last_watch;
};
