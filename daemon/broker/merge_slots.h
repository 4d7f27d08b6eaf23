/* Making room, by letting one slot cover neighbouring watches. Such a slot cannot tell which of
 * them was touched, so this is done only when the slots have run out. */
#pragma once

#include "daemon/broker/slot_pool.h"

/* Whether a slot can be widened to cover a piece of the request, or to take another one's place.
 * With ARM_FROZEN it is also done: the kernel switches a slot off while it changes it. */
bool merge_neighbours(const struct authorized_target *target, const struct broker_request *request);
