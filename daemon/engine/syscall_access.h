/* Tells from the table of system calls how a traced thread's call has accessed bytes that it has
 * not changed. The slots of a tracer do not trap in the kernel. */
#pragma once

#include "daemon/engine/probe.h"

/* For the call that the thread is leaving: HIT_READ or HIT_WRITE, as far as the probe watches for
 * them, with HIT_UNCERTAIN if the call may not have got to the bytes. 0 if there was no access. */
uint32_t probe_find_call_access(const struct probe *probe, struct thread *thread);
