/* Supports watches on every CPU of the machine. They belong to a pseudo-process with pid 0 and no
 * mappings, and their hits are made by real processes or by the kernel. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

struct system_wide;

/* Returns the pseudo-process. It needs root, and a session that has no other process. */
MUST_USE struct error *system_wide_attach(struct session *session, struct process **process);

/* The rest is for the library's own use. */
void system_wide_free(struct system_wide *system_wide);

/* Looks up `what`: an address or a kernel symbol, with optional +OFFSET and /SIZE. */
MUST_USE struct error *system_wide_find(const struct process *process, const char *what,
                                        bool is_code, struct object *object);

/* Handles an event about the mappings or the end of a process that has hit the watch. Returns false
 * for any other event. */
bool system_wide_take_event(struct system_wide *system_wide, const struct event *event);

/* The process whose address space names the hit's frames. It is valid until the next event. */
const struct process *system_wide_find_process(struct system_wide *system_wide,
                                               const struct hit_event *hit);
