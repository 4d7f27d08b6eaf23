/* The worker's copy of a lane: the registers and the stack that its latest record describes. */
#pragma once

#include "arch/x86/inline/layout.h"
#include "daemon/engine/target.h"

struct lane {
    struct inline_lane state;
    struct inline_window window;
    /* The rest is for stack_keys.h. */
    uint64_t generation;
    struct inline_window summed;
    uint64_t sum, links;
    bool has_links;
    uint64_t weights[INLINE_LANE_WORDS];
};

static inline uint64_t lane_index(uint64_t address)
{
    return address / 8 % INLINE_LANE_WORDS;
}

static inline bool window_holds(struct inline_window window, uint64_t address)
{
    return address - window.low < window.high - window.low;
}
