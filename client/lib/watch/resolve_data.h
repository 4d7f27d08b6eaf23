/* Looks up the object that a data watch names, and arms it there. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Leaves the instance armed, moved or pending. An error means that it can never be armed. */
MUST_USE struct error *instance_resolve_object(struct watch_instance *instance);

/* Arms it at the address that its `object` has already, as after a fork. */
MUST_USE struct error *instance_arm_object(struct watch_instance *instance);
