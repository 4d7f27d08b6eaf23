/* The privileged loop: accepts clients, forks a worker for each, and serves the workers. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* What a worker is born with. `trusted` means that the client has the daemon's own user. */
typedef int worker_function(int client, int broker, bool trusted);

/* Serves `socket` until SIGTERM or SIGINT if it is listening, and otherwise as the one client. */
MUST_USE struct error *broker_run(int socket, worker_function *worker);
