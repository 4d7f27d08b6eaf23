/* The code that each process of the machine has mapped. The client is told of it only for those
 * that make a hit, and can then name frames even of one that ended a moment later. */
#pragma once

#include "base/proc.h"
#include "daemon/engine/target.h"

struct census;

struct census *census_new(const struct target *machine);
void census_free(struct census *census);

/* These come in the order of their times. */
void census_map(struct census *census, pid_t pid, const struct mapping *mapping);
void census_fork(struct census *census, pid_t parent, pid_t child);
void census_exec(struct census *census, pid_t pid);
void census_exit(struct census *census, pid_t pid);
/* After records were lost. */
void census_forget(struct census *census);

/* Sends what the client does not know of the process yet. */
void census_announce(struct census *census, pid_t pid);
