/* Writes the code for a plan: the copies of its instructions, the calls of the runtime, and the
 * jumps that lead there. It also notes what state a thread is in at each instruction of that code.
 */
#pragma once

#include "arch/x86/inline/assembler.h"
#include "arch/x86/inline/layout.h"
#include "arch/x86/inline/plan.h"

enum trampoline_state {
    STATE_PLAIN,        /* all registers are the program's */
    STATE_LOWERED,      /* but for rsp, which points at a frame */
    STATE_PARTLY_SAVED, /* and for rax and rcx, which the frame holds */
    STATE_SAVED,        /* the frame holds them all, and says whether the store has been made */
    /* The runtime has called this code, and the frame lies further up. */
    STATE_CALLED,
    STATE_STORED_IF_ZERO, /* the frame does not say so yet: the zero flag does */
    STATE_STORED,
};

/* Applies from its address up to the next mark. */
struct mark {
    uint64_t address;
    uint64_t original; /* the pc that the program would have */
    enum trampoline_state state;
    struct inline_site site; /* with STATE_SAVED in a store's code */
};

enum { PATCH_MAX = JUMP_SHORT_SIZE + JUMP_NEAR_SIZE };
/* The code lies in an area, after some room for jumps that have to be at particular addresses. */
enum { TRAMPOLINES_RELAYS_SIZE = 256 << 10, TRAMPOLINES_AREA_SIZE = 1 << 20 };

struct patch {
    uint64_t address;
    uint8_t size, bytes[PATCH_MAX], original[PATCH_MAX];
};

struct trampolines {
    struct assembler assembler;
    UT_array *marks;   /* by address */
    UT_array *relays;  /* of struct mark: the single jumps that lie outside the code */
    UT_array *patches; /* in the order in which they must be applied; `original` is not set */
};

/* The area is at `address`, with a region at `region` that has this configuration. False if
 * something is out of a jump's reach. Either way, call trampolines_done. */
bool trampolines_write(struct trampolines *trampolines, const struct plan *plan, uint64_t address,
                       uint64_t region, const struct inline_config *config);
/* Accepts a struct of zeros. */
void trampolines_done(struct trampolines *trampolines);

/* NULL if the pc is neither in this code nor on the way to it. */
const struct mark *trampolines_find(const struct trampolines *trampolines, uint64_t pc);
