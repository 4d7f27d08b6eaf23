/* Looking up what a binding names, and arming it there or saying what it waits for. For the
 * library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"
#include "debuginfo/address_space/module_lifetime.h"

#define LIBRARY_UNLOADED "its library was unloaded"

MUST_USE struct error *binding_resolve(struct binding *binding);
/* At the place that `object` already has. */
MUST_USE struct error *binding_arm_object(struct binding *binding);
/* Gives a raw address the name and type of the variable that has been mapped there. */
void binding_name_mapped_object(struct binding *binding);
void binding_disarm(struct binding *binding);
/* Tells the front end of a state other than the end. */
void binding_tell(struct binding *binding);

/* The three kinds of binding_resolve. */
MUST_USE struct error *binding_resolve_arrivals(struct binding *binding);
MUST_USE struct error *binding_resolve_breakpoint(struct binding *binding);
MUST_USE struct error *binding_resolve_object(struct binding *binding);

/* What they share. */
struct scope binding_scope(const struct binding *binding);
struct watch_request binding_request(const struct binding *binding, uint64_t address);
MUST_USE struct error *binding_add_probe(struct binding *binding,
                                         const struct watch_request *request, struct probe **probe);
/* `tid` is 0 for every thread. */
MUST_USE struct error *binding_add_data_probe(struct binding *binding, struct object object,
                                              pid_t tid);
MUST_USE struct error *binding_compile_condition(struct binding *binding);

void binding_set_state(struct binding *binding, enum watch_state state, const char *reason);
void binding_set_armed(struct binding *binding);
/* Its probes are in place: it is armed, or pending if nothing is mapped at their address yet. */
void binding_set_placed(struct binding *binding);
void binding_wait(struct binding *binding, const char *reason);
/* Returns NULL. */
struct error *binding_wait_for_start(struct binding *binding);
/* Takes over a failure to find `text`, and passes it on only if time cannot mend it. */
MUST_USE struct error *binding_wait_for_library(struct binding *binding, const char *text,
                                                struct error *failure);
/* The same for a condition, which may name what only the program's libraries define. */
MUST_USE struct error *binding_wait_if_starting(struct binding *binding, struct error *error);

bool name_is_address(const char *text);
/* At first only the dynamic linker is there, and its private copy of `malloc` or `environ` is not
 * the one that is meant. */
bool name_may_be_shadowed(struct process *process, const char *text, enum tenure tenure);
