/* Knowing when a process's set of libraries has changed, by the dynamic linker's debugger
 * interface (link.h). For the library's own use. */
#pragma once

#include "client/lib/target/process.h"

/* Whether the libraries that the program was linked with are still to be loaded and relocated. */
bool linker_is_starting(struct process *process);

/* Where a thread passes when that is over, and at each later change. False if nowhere. */
bool linker_find_breakpoint(struct process *process, uint64_t *address);

/* Where a thread in dlopen passes once the new libraries are relocated, before their constructors.
 */
bool linker_find_relocation_breakpoint(struct process *process, uint64_t *address);

/* A thread is held at `address`. True if that is the hook, and a change is complete. */
bool linker_take_arrival(struct process *process, uint64_t address);
