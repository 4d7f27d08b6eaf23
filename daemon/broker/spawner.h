/* Starting workers. They are forked from a process that was split off before the broker held
 * anything, so none inherits another client's descriptors or memory, or a thread's locks. */
#pragma once

#include "daemon/broker/peer.h"
#include "daemon/ipc/broker_request.h"

typedef int worker_function(const struct worker_setup *setup);

enum { SETUP_CLIENT, SETUP_BROKER, SETUP_NOTIFICATION, SETUP_FD_COUNT };

/* Forks a worker from the caller, which must have one thread. */
MUST_USE struct error *spawn_worker(worker_function *worker, const struct peer *peer,
                                    const struct fd_list *sockets);

/* The spawner ends when `*socket` is closed. */
MUST_USE struct error *spawner_start(worker_function *worker, int *socket, pid_t *pid);
/* Does not wait. If no worker comes of it, the sockets close. */
MUST_USE struct error *spawner_ask(int socket, const struct peer *peer,
                                   const struct fd_list *sockets);
