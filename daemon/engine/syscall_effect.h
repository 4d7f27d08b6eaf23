/* Tells from a system call's arguments whether it can have written a probe's bytes. */
#pragma once

#include "daemon/engine/probe.h"

enum syscall_effect { EFFECT_NONE, EFFECT_ANYWHERE, EFFECT_BY_ARGUMENT };

/* Returns how a call with that result can have written the bytes: not at all, possibly (because
 * nothing is known of the call), or through a buffer that its arguments name. `thread` has made the
 * call, and is NULL if it is not traced. */
enum syscall_effect probe_syscall_effect(const struct probe *probe, const struct system_call *call,
                                         const struct thread *thread, int64_t result);
/* The same for the call that a traced thread is in, or is leaving. */
enum syscall_effect probe_effect_of_thread(const struct probe *probe, struct thread *thread);
