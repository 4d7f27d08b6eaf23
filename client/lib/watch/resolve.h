/* Looking up what a binding names, and arming it there or saying what it waits for. For the
 * library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"
#include "debuginfo/address_space/module_lifetime.h"

#define LIBRARY_UNLOADED "its library was unloaded"

MUST_USE struct error *instance_resolve(struct watch_instance *instance);
/* At the place that `object` already has. */
MUST_USE struct error *instance_arm_object(struct watch_instance *instance);
/* Gives a raw address the name and type of the variable that has been mapped there. */
void instance_name_mapped_object(struct watch_instance *instance);
void instance_disarm(struct watch_instance *instance);
/* Tells the front end of a state other than the end. */
void instance_report_state(struct watch_instance *instance);

/* The three kinds of instance_resolve. */
MUST_USE struct error *instance_resolve_arrivals(struct watch_instance *instance);
MUST_USE struct error *instance_resolve_breakpoint(struct watch_instance *instance);
MUST_USE struct error *instance_resolve_object(struct watch_instance *instance);

/* What they share. */
struct scope instance_scope(const struct watch_instance *instance);
struct watch_request instance_request(const struct watch_instance *instance, uint64_t address);
MUST_USE struct error *instance_add_remote_watch(struct watch_instance *instance,
                                                 const struct watch_request *request,
                                                 struct remote_watch **remote);
/* `tid` is 0 for every thread. */
MUST_USE struct error *instance_add_data_watch(struct watch_instance *instance,
                                               struct object object, pid_t tid);
MUST_USE struct error *instance_compile_condition(struct watch_instance *instance);

void instance_set_state(struct watch_instance *instance, enum watch_state state,
                        const char *reason);
void instance_set_armed(struct watch_instance *instance);
/* Its probes are in place: it is armed, or pending if nothing is mapped at their address yet. */
void instance_set_placed(struct watch_instance *instance);
void instance_wait(struct watch_instance *instance, const char *reason);
/* Returns NULL. */
struct error *instance_wait_for_start(struct watch_instance *instance);
/* Takes over a failure to find `text`, and passes it on only if time cannot mend it. */
MUST_USE struct error *instance_wait_for_library(struct watch_instance *instance, const char *text,
                                                 struct error *failure);
/* The same for a condition, which may name what only the program's libraries define. */
MUST_USE struct error *instance_wait_if_starting(struct watch_instance *instance,
                                                 struct error *error);

bool name_is_address(const char *text);
/* At first only the dynamic linker is there, and its private copy of `malloc` or `environ` is not
 * the one that is meant. */
bool name_may_be_shadowed(struct process *process, const char *text, enum module_lifetime lifetime);
