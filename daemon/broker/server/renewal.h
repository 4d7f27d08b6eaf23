/* Takes a process's slots away from the children that it has forked.
 *
 * A child in the same address space has to inherit the slots, and perf cannot tell it from a forked
 * one. Nor can it close one inherited event. But closing an event closes all its copies, so this
 * gives the process's threads new events, and then closes the old. */
#pragma once

#include "daemon/broker/reservation.h"

/* No access is missed or reported twice meanwhile. It needs one free slot, and leaves a process
 * with many threads alone. After any failure the old events go on; with ERROR_AGAIN, a later
 * attempt may succeed. */
MUST_USE struct error *renew_slots(const struct reservation *reservation);
