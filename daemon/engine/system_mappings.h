/* The code that each process of the machine has mapped. The client is told of it only for those
 * that make a hit, and can then name frames even of one that ended a moment later. */
#pragma once

#include "base/proc.h"
#include "daemon/engine/target.h"

struct system_mappings;

struct system_mappings *system_mappings_new(const struct target *machine);
void system_mappings_free(struct system_mappings *system_mappings);

/* These come in the order of their times. */
void system_mappings_map(struct system_mappings *system_mappings, pid_t pid,
                         const struct mapping *mapping);
void system_mappings_fork(struct system_mappings *system_mappings, pid_t parent, pid_t child);
void system_mappings_exec(struct system_mappings *system_mappings, pid_t pid);
void system_mappings_exit(struct system_mappings *system_mappings, pid_t pid);
/* After records were lost. */
void system_mappings_forget(struct system_mappings *system_mappings);

/* Sends what the client does not know of the process yet. */
void system_mappings_announce(struct system_mappings *system_mappings, pid_t pid);
