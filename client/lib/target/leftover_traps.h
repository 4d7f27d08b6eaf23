/* Removes the traps that a worker leaves in a process when it gets SIGKILL. The kernel undoes
 * neither software breakpoints nor the debug registers that ptrace has set, and the next thread to
 * run into one would die of SIGTRAP. */
#pragma once

#include "arch/arch.h"
#include "client/lib/rpc/rpc_stubs.h"

/* What it takes to undo one watch. A process has a table of these, which starts as NULL. */
struct leftover_trap;

/* Call before adding a watch, to read the code that a breakpoint would replace. */
struct leftover_trap *leftover_trap_new(const struct leftover_trap *table, const struct arch *arch,
                                        const struct memory *memory,
                                        const struct watch_request *request);
/* Call afterwards. It takes over `trap`. `reply` is NULL if the watch was refused. */
void leftover_traps_add(struct leftover_trap **table, struct leftover_trap *trap,
                        const struct watch_reply *reply);
/* Call when the worker has ended the watch, and so has undone it by itself. */
void leftover_traps_forget(struct leftover_trap **table, uint32_t watch);
void leftover_traps_free(struct leftover_trap **table);

/* Call once the worker is gone. `dir` is the /proc directory of process `pid`. */
void leftover_traps_remove(const struct leftover_trap *table, const struct arch *arch, pid_t pid,
                           int dir);
