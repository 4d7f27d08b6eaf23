/* Says which arm64 instructions use the flags, and which vector registers a load or store moves.
 * The encodings are from the Arm Architecture Reference Manual, "A64 instruction set encoding". */
#include "arch/data_flow.h"

#include "arch/arm64/arm64.h"
#include "base/memory.h"

static bool is_vector_transfer(uint32_t word)
{
    return (word & 0x2e000000) == 0x2c000000;
}

static bool is_pair(uint32_t word)
{
    return !(word & 0x10000000);
}

static bool is_conditional_compare(uint32_t word)
{
    return (word & 0x3fe00000) == 0x3a400000;
}

static bool sets_flags(uint32_t word)
{
    const bool adds = (word & 0x3f000000) == 0x31000000 || (word & 0x3f000000) == 0x2b000000;
    const bool tests = (word & 0x7f800000) == 0x72000000 || (word & 0x7f000000) == 0x6a000000;

    return adds || tests || is_conditional_compare(word);
}

static bool reads_flags(uint32_t word)
{
    const bool selects = (word & 0x1fe00000) == 0x1a800000;
    const bool branches = (word & 0xff000000) == 0x54000000;

    return selects || branches || is_conditional_compare(word);
}

/* The first register of a load or store, or the second of a pair. */
static unsigned transferred(uint32_t word, bool is_second)
{
    return word >> (is_second ? 10 : 0) & 31;
}

static struct insn_effects effects(UNUSED const struct arch *arch, const uint8_t *code,
                                   const struct insn *insn)
{
    const uint32_t word = bytes_load(code, 4, false);
    const bool is_vector_arithmetic = (word & 0x0e000000) == 0x0e000000;
    struct insn_effects result = {reads_flags(word), sets_flags(word), .width = word >> 31 ? 8 : 4};

    if (is_vector_arithmetic && !insn->writes)
        result.vectors_written = 1U << transferred(word, false);
    if (is_vector_transfer(word) && insn->operand_count && insn->operands[0].reads)
        result.vectors_written =
            1U << transferred(word, false) | 1U << transferred(word, is_pair(word));
    return result;
}

static struct storage source(UNUSED const struct arch *arch, const uint8_t *code,
                             const struct insn *insn, struct storage to)
{
    const uint32_t word = bytes_load(code, 4, false);

    if (!is_vector_transfer(word) || !insn->operand_count)
        return (struct storage){STORAGE_NONE};

    const unsigned each = insn->operands[0].size / (is_pair(word) ? 2 : 1);
    const unsigned within = to.offset % each;
    if (to.kind == STORAGE_OPERAND)
        return (struct storage){STORAGE_VECTOR, transferred(word, to.offset >= each), within,
                                .size = each - within};
    return (struct storage){STORAGE_OPERAND, 0,
                            within + (to.number == transferred(word, false) ? 0 : each),
                            .size = each - within};
}

const struct data_flow arm64_data_flow = {effects, source};
