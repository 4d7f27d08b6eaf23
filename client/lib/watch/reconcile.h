/* Keeps a process's watches up to date with what happens to it. After each event, the instances
 * that it concerns look their names up again, and the internal breakpoints in place are made equal
 * to those that are needed. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Starts `watch` in `process`. `frame` may be NULL, and is copied. After an error, the caller frees
 * the watch. */
MUST_USE struct error *instance_add(struct watch *watch, struct process *process,
                                    const struct thread_frame *frame);
/* Ends the watch in this process, without telling the front end. */
void instances_remove(struct process *process, const struct watch *watch);
/* Frees the process's instances of `watch`, or with NULL all of them, with no call to the
 * daemon. */
void instances_forget(struct process *process, const struct watch *watch);

/* Call when a thread has stopped at an internal breakpoint, before it is resumed. */
void instances_take_breakpoint(struct process *process,
                               const struct internal_breakpoint *breakpoint,
                               const struct stop_event *stop);
/* Returns false, and ends the instance, if the hit shows that the frame with its bytes has been
 * left. */
bool instance_check_frame(struct watch_instance *instance, const struct hit_event *record);
/* Call when memory has been mapped at the address that the instance waits for. */
void instance_take_mapping(struct watch_instance *instance, bool has_hit);
/* Call when the daemon has ended a remote watch by itself. It was one of `lost` or, if that is
 * NULL, the internal `breakpoint`. Ends the instances that depended on it. */
void instances_take_remote_end(struct process *process, struct watch_instance *lost,
                               const struct internal_breakpoint *breakpoint, const char *reason);
/* Gives a child its parent's watches, after a fork by the parent's thread `tid`. */
void instances_inherit(struct process *child, const struct process *parent, pid_t tid);
/* Starts all the session's watches in a child that was forked before we attached. */
void instances_start(struct process *process);
/* Starts the watches afresh after an exec. */
void instances_restart(struct process *process);
/* Call with each thread's record that dynamic_tls_scan_threads has asked for. */
void instances_take_thread(struct process *process, const struct hit_event *record);
