/* Finds changes to watched bytes that no trap has reported. Each becomes either a hit of the system
 * call that made it, or a notice that makes the next hit uncertain. */
#pragma once

#include "daemon/engine/probe.h"

/* For an engine that remembers the old value, and stops at system calls. Call it once the probe is
 * armed: it finds the other processes and the asynchronous I/O that can write the bytes. */
void probe_find_other_writers(struct probe *probe);
/* Call when `thread` enters a system call. */
void probes_note_call_entry(const struct target *target, const struct thread *thread);
/* Call when `thread` is about to exit. */
void probes_note_exit(const struct target *target, const struct thread *thread);
/* Compares the bytes that the kernel may have written for threads that have left. Call it when a
 * thread has gone, and before one is resumed. It may stop the others. */
void probes_settle_exits(const struct target *target);
/* Compares the bytes when `thread` leaves a system call, and explains a change. */
void probe_check_after_call(struct probe *probe, struct thread *thread);

/* Call when the bytes have changed, but by no instruction of the program. If a system call can have
 * written them, that call is a hit. Otherwise the next hit is uncertain. `current` is the thread
 * whose stop is being handled. */
void probe_explain_change(struct probe *probe, const struct thread *current);

/* Call from time to time while the process runs, to find writes from outside it. */
void probe_poll_for_change(struct probe *probe);

/* These find a change by a call that ran unseen, and that no hit has followed. Call the first while
 * an exiting thread still has its memory, and the second once the probe is disarmed. */
void probes_compare_at_exit(const struct target *target);
void probe_check_at_end(struct probe *probe);
