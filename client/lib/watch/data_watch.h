/* Arms a watch on an object whose address is known. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Adds a remote watch on `object`, for thread `tid`, or with 0 for every thread. */
MUST_USE struct error *instance_add_data_watch(struct watch_instance *instance,
                                               struct object object, pid_t tid);

/* Compiles the watch's condition, unless it has none or that has been done. */
MUST_USE struct error *instance_compile_condition(struct watch_instance *instance);

/* Gives a raw address the name and type of the variable that has been mapped there. */
void instance_name_mapped_object(struct watch_instance *instance);

/* Whether it was given --follow, and pointers in memory lead to its object. */
bool instance_follows_pointers(const struct watch_instance *instance);

/* Whether `what` gives an address or an offset, and so does not name the variable that is there. */
bool name_is_raw(const char *what, const struct object *object);
