/* Frees a slot by making one slot cover neighbouring watches. Such a slot cannot tell which of them
 * was accessed, so this is done only when the slots have run out. */
#pragma once

#include "daemon/broker/slot_pool.h"

/* Returns whether a slot can be widened, either to cover a part of the requested bytes or to
 * replace another slot. Only with ARM_FROZEN is that also done, because the kernel turns a slot off
 * while it changes it. */
bool merge_neighbours(const struct authorized_target *target, const struct broker_request *request);
