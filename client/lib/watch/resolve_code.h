/* Looks up the location of a breakpoint, or of a watch's `at`. Both functions leave the instance
 * pending if a library may yet define it. For the library's own use. */
#pragma once

#include "client/lib/watch/watch_instance.h"

/* Fills in the instance's `arrivals`, and makes it wait for a thread to get there. */
MUST_USE struct error *instance_resolve_arrivals(struct watch_instance *instance);

/* Makes the instance's remote watches equal to the addresses that its location has now. */
MUST_USE struct error *instance_resolve_breakpoint(struct watch_instance *instance);
