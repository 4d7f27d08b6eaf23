/* Starts workers. A shared daemon has them forked by the spawner, a process that split off before
 * the broker held anything. So no worker inherits another client's descriptors or memory, or a lock
 * that some thread holds. */
#pragma once

#include "daemon/broker/peer.h"
#include "daemon/ipc/broker_request.h"

typedef int worker_function(const struct worker_setup *setup);

enum { SETUP_CLIENT, SETUP_BROKER, SETUP_NOTIFICATION, SETUP_FD_COUNT };

/* Forks a worker directly. The caller must be single-threaded, and still owns `sockets`. */
MUST_USE struct error *spawn_worker(worker_function *worker, const struct peer *peer,
                                    const struct fd_list *sockets);

/* Forks the spawner, which exits when the caller closes `*socket`. */
MUST_USE struct error *spawner_start(worker_function *worker, int *socket, pid_t *pid);
/* Asks the spawner for a worker, without waiting. If it fails, the client sees its socket close. */
MUST_USE struct error *spawner_ask(int socket, const struct peer *peer,
                                   const struct fd_list *sockets);
