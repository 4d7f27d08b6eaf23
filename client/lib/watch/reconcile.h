/* Keeps a process's watches up to date with what happens to it. After each event, the instances
 * that it concerns look their names up again, and the internal breakpoints in place are made equal
 * to those that are needed. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

MUST_USE struct error *instance_add(struct watch *watch, struct process *process,
                                    const struct thread_frame *frame);
/* Ends the watch here, and tells nobody. */
void instances_remove(struct process *process, const struct watch *watch);
/* Frees those of `watch`, or with NULL all. */
void instances_forget(struct process *process, const struct watch *watch);

/* A thread is held at a hook. */
void instances_take_breakpoint(struct process *process,
                               const struct internal_breakpoint *breakpoint,
                               const struct stop_event *stop);
/* False if the hit is on bytes of a frame that has been left; the binding has then ended. */
bool instance_check_frame(struct watch_instance *instance, const struct hit_event *record);
/* Something is mapped at the address that the binding was waiting for. */
void instance_take_mapping(struct watch_instance *instance, bool has_hit);
/* The daemon ended the probe of `lost`, or with NULL that of `breakpoint`. */
void instances_take_remote_end(struct process *process, struct watch_instance *lost,
                               const struct internal_breakpoint *breakpoint, const char *reason);
/* After a fork by the parent's thread `tid`. */
void instances_inherit(struct process *child, const struct process *parent, pid_t tid);
/* For a process that has none yet, and was forked before we came. */
void instances_start(struct process *process);
/* After an exec. */
void instances_restart(struct process *process);
/* One of the threads that dynamic_tls_scan_threads asked for. */
void instances_take_thread(struct process *process, const struct hit_event *record);
