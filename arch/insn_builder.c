/* Fills in the parts of a struct insn for the decoders. */
#include "arch/insn_builder.h"

#include <assert.h>

void insn_begin(struct insn *insn, uint64_t address, size_t length)
{
    *insn = (struct insn){.address = address, .length = length, .target_register = REGISTER_NONE};
}

void insn_set_target(struct insn *insn, enum insn_flow flow, uint64_t target)
{
    insn->flow = flow;
    insn->direct = true;
    insn->target = target;
}

void insn_set_target_register(struct insn *insn, enum insn_flow flow, int index, int64_t offset)
{
    insn->flow = flow;
    insn->direct = index == REGISTER_NONE;
    insn->target = offset;
    insn->target_register = index;
    insn->reads |= register_mask(index);
}

struct memory_operand *insn_add_operand(struct insn *insn, int base, int index,
                                        int64_t displacement, uint32_t size)
{
    assert(insn->operand_count < INSN_MAX_OPERANDS);
    struct memory_operand *operand = &insn->operands[insn->operand_count++];

    *operand = (struct memory_operand){
        .segment = REGISTER_NONE,
        .base = base,
        .index = index,
        .scale = 1,
        .displacement = displacement,
        .size = size,
        .length = REGISTER_NONE,
        .loaded = {REGISTER_NONE, REGISTER_NONE},
        .stored = {REGISTER_NONE, REGISTER_NONE},
    };
    insn->reads |= register_mask(base) | register_mask(index);
    return operand;
}

void insn_add_sum(struct insn *insn, struct register_sum sum)
{
    insn->reads |= register_mask(sum.base) | register_mask(sum.index);
    if (sum.destination == REGISTER_NONE)
        return;
    assert(insn->sum_count < INSN_MAX_SUMS);
    if (!sum.scale)
        sum.scale = 1;
    insn->sums[insn->sum_count++] = sum;
    insn->writes |= REGISTER_BIT(sum.destination);
}

void insn_add_offset(struct insn *insn, int destination, int base, int64_t displacement)
{
    insn_add_sum(insn, (struct register_sum){destination, base, REGISTER_NONE,
                                             .displacement = displacement});
}
