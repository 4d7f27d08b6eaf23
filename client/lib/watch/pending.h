/* Makes a watch pending: until the program has started, or until a library defines its name. For
 * the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"
#include "debuginfo/address_space/module_lifetime.h"

#define LIBRARY_UNLOADED "its library was unloaded"

/* Disarms the instance and makes it pending. `reason` is copied. */
void instance_wait(struct watch_instance *instance, const char *reason);
/* The same, until the dynamic linker has loaded the program's libraries. Always returns NULL. */
struct error *instance_wait_for_start(struct watch_instance *instance);

/* Takes ownership of `failure`, the error from looking `text` up. If a library may yet define the
 * name, the instance becomes pending and this returns NULL. Otherwise it returns an error. */
MUST_USE struct error *instance_wait_for_library(struct watch_instance *instance, const char *text,
                                                 struct error *failure);
/* The same for an error from arming, which may be NULL: a condition can name something that only
 * the program's libraries define. */
MUST_USE struct error *instance_wait_if_starting(struct watch_instance *instance,
                                                 struct error *error);

bool name_is_address(const char *text);
/* Whether `text` may mean something else once the program has started. At first only the dynamic
 * linker is loaded, and its private `malloc` or `environ` is not the one that the user means. */
bool name_may_be_shadowed(struct process *process, const char *text, enum module_lifetime lifetime);
