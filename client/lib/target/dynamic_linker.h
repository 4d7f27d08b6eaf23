/* Tells when a process's set of libraries changes, through the dynamic linker's debugger interface
 * (see link.h). For the library's own use. */
#pragma once

#include "client/lib/target/process.h"

/* Whether the libraries that the program was linked with are still to be loaded and relocated. */
bool linker_is_starting(struct process *process);

/* Finds the address that a thread passes when start-up is over, and at each later change of
 * libraries. False if there is none. */
bool linker_find_breakpoint(struct process *process, uint64_t *address);

/* Finds the address that a thread in dlopen passes after the new libraries are relocated, and
 * before their constructors run. */
bool linker_find_relocation_breakpoint(struct process *process, uint64_t *address);

/* Call when a thread has stopped at `address`. Returns true if that is the linker's breakpoint, and
 * a change of libraries is complete. */
bool linker_take_arrival(struct process *process, uint64_t address);
