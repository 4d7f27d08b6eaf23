/* Takes a stopped thread out of the trampolines and the runtime, without running it. Signal
 * handlers, stacks and core dumps then see only the program's own code. */
#pragma once

#include "daemon/engine/inline/patches.h"

/* Leaves the thread at the program's instruction before its store or after it, whichever matches
 * the memory. Returns false if our own code has faulted; the signal of that is dropped. */
bool evacuate(const struct region *region, const UT_array *areas, struct thread *thread);

/* Call once the memory has gone. Publishes a store that a thread had made when it was killed. */
void finish_last_store(const struct region *region);
