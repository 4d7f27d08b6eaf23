/* What the instruction of a hit did to the probe's bytes, where slots trap before the access. */
#pragma once

#include "arch/decoder.h"
#include "daemon/engine/probe.h"

/* Gives the hit its direction, in place of HIT_NEARBY. False if it did not touch the bytes. */
bool aim_settle(struct decoder *decoder, const struct probe *probe, struct hit_event *hit);
