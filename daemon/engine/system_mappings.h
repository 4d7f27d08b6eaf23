/* Keeps the executable mappings of every process, for system-wide watches. The client gets those of
 * a process only when it makes a hit, and can then name its frames even if it exits a moment
 * later. */
#pragma once

#include "base/proc.h"
#include "daemon/engine/target.h"

struct system_mappings;

struct system_mappings *system_mappings_new(const struct target *machine);
void system_mappings_free(struct system_mappings *system_mappings);

/* Call these in the order in which the events happened. */
void system_mappings_map(struct system_mappings *system_mappings, pid_t pid,
                         const struct mapping *mapping);
void system_mappings_fork(struct system_mappings *system_mappings, pid_t parent, pid_t child);
void system_mappings_exec(struct system_mappings *system_mappings, pid_t pid);
void system_mappings_exit(struct system_mappings *system_mappings, pid_t pid);
/* Forgets every process. Call it when perf has lost records. */
void system_mappings_forget(struct system_mappings *system_mappings);

/* Sends those mappings of the process that the client does not have yet. */
void system_mappings_announce(struct system_mappings *system_mappings, pid_t pid);
