/* Finds whether the rest of a function can read what a register holds now. */
#include "arch/liveness.h"

enum { INSTRUCTIONS_MAX = 256 };

/* The instructions that the value can reach. */
struct reached {
    uint64_t addresses[INSTRUCTIONS_MAX];
    size_t count;
};

/* False if there are too many. */
static bool reach(struct reached *reached, uint64_t address)
{
    for (size_t i = 0; i < reached->count; i++)
        if (reached->addresses[i] == address)
            return true;
    if (reached->count == INSTRUCTIONS_MAX)
        return false;
    reached->addresses[reached->count++] = address;
    return true;
}

/* A compiler may know that a callee leaves the register alone, so the value outlives a call. False
 * if it may be read where we cannot follow. */
static bool reach_successors(struct reached *reached, const struct insn *insn)
{
    const uint64_t next = insn->address + insn->length;

    switch (insn->flow) {
    case FLOW_NEXT:
    case FLOW_CALL:
        return reach(reached, next);
    case FLOW_JUMP:
        return insn->direct && reach(reached, insn->target);
    case FLOW_BRANCH:
        return insn->direct && reach(reached, insn->target) && reach(reached, next);
    default:
        return insn->flow == FLOW_RETURN;
    }
}

bool register_is_dead(struct decoder *decoder, const struct memory *code, uint64_t address,
                      int index)
{
    struct reached reached = {{address}, 1};
    struct insn insn;

    for (size_t i = 0; i < reached.count; i++)
        if (!decoder_read(decoder, code, reached.addresses[i], &insn, NULL) ||
            insn.reads >> index & 1 ||
            !(insn.writes >> index & 1 || reach_successors(&reached, &insn)))
            return false;
    return true;
}
