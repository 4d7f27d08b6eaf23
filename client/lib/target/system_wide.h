/* Watching every CPU. The machine is a process with pid 0 and no mappings, whose hits are made by
 * other processes, or by the kernel. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

struct system_wide;

/* Only for root, and in a session that has no other process. */
MUST_USE struct error *system_wide_attach(struct session *session, struct process **process);

/* The rest is for the library's own use. */
void system_wide_free(struct system_wide *system_wide);

/* `what` is an address or a kernel symbol, with +OFFSET and /SIZE as for a program. */
MUST_USE struct error *system_wide_find(const struct process *process, const char *what,
                                        bool is_code, struct object *object);

/* False if the event is not about the mappings of one of the machine's processes. */
bool system_wide_take_event(struct system_wide *system_wide, const struct event *event);

/* What names the hit's frames. It lasts until the next event. */
const struct process *system_wide_find_process(struct system_wide *system_wide,
                                               const struct hit_event *hit);
