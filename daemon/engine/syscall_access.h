/* Tells from the table of system calls how a traced thread's call has accessed bytes that it has
 * not changed. The slots of a tracer do not trap in the kernel. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/tracee/syscall/syscall_memory.h"

/* How far an unknown structure is taken to reach from the argument that points to it. */
enum { STRUCTURE_REACH = 256 };

/* Whether a call with this result may have read its arguments, and is over. */
bool call_may_have_read(int64_t result);
/* Whether the buffer is a structure that the call reads, as opposed to its data or a path. */
bool call_reads_structure(const struct syscall_buffer *buffer, const struct syscall_memory *found);
/* How many bytes at the start of such a structure it has surely read. */
uint64_t call_surely_read(const struct arch *arch, const struct syscall_buffer *buffer,
                          int64_t result);
/* Returns a bit for each argument that may point to a structure which the table lacks. */
unsigned call_unknown_pointers(const struct arch *arch, const struct system_call *call,
                               const struct syscall_memory *found);

/* For the call that the thread is leaving: HIT_READ or HIT_WRITE, as far as the probe watches for
 * them, with HIT_UNCERTAIN if the call may not have got to the bytes. 0 if there was no access. */
uint32_t probe_find_call_access(const struct probe *probe, struct thread *thread);
