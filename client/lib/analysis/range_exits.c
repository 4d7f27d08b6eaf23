/* Decodes a range of code to find whether it has a loop, and where control can leave it. */
#include "client/lib/analysis/range_exits.h"

#include "arch/decoder.h"

enum { RANGE_MAX = 64 << 10 };

size_t range_exits_find(const struct arch *arch, const struct memory *code,
                        const struct step_range *range, uint64_t exits[RANGE_EXITS_MAX])
{
    AUTO(decoder_free) struct decoder *decoder = decoder_new(arch);
    const uint64_t size = range->end - range->start;
    bool is_long = false, meets_pc = false;
    size_t count = 0;
    struct insn insn;

    exits[count++] = range->end;
    for (uint64_t at = range->start; at < range->end; at += insn.length) {
        if (size > RANGE_MAX || !decoder_read(decoder, code, at, &insn, NULL) ||
            insn.length > range->end - at)
            return 0;
        meets_pc |= at == range->pc;
        const bool is_direct = insn.direct && (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH);
        if (is_direct && insn.target - range->start < size) {
            is_long |= insn.target <= at;
            continue;
        }
        const bool runs_call = insn.flow == FLOW_CALL && range->runs_calls;
        is_long |= runs_call && meets_pc;
        if (insn.flow == FLOW_NEXT || insn.flow == FLOW_SYSCALL || runs_call)
            continue;
        if (count == RANGE_EXITS_MAX || (!is_direct && at == range->pc))
            return 0;
        exits[count++] = is_direct ? insn.target : at;
    }
    /* If decoding never met the pc, it was out of step, and an exit could lie inside an
     * instruction. */
    return is_long && meets_pc ? count : 0;
}
