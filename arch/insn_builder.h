/* Helpers with which the decoders fill in a struct insn. Each accepts REGISTER_NONE for a
 * register. */
#pragma once

#include "arch/arch.h"

static inline uint64_t register_mask(int index)
{
    return index == REGISTER_NONE ? 0 : REGISTER_BIT(index);
}

void insn_begin(struct insn *insn, uint64_t address, size_t length);
void insn_set_target(struct insn *insn, enum insn_flow flow, uint64_t target);
void insn_set_target_register(struct insn *insn, enum insn_flow flow, int index, int64_t offset);

/* These add a memory operand or a register sum, and mark its registers as read or written. */
struct memory_operand *insn_add_operand(struct insn *insn, int base, int index,
                                        int64_t displacement, uint32_t size);
/* Does nothing if there is no destination. A scale of 0 means 1. */
void insn_add_sum(struct insn *insn, struct register_sum sum);
void insn_add_offset(struct insn *insn, int destination, int base, int64_t displacement);

/* Finds where the instruction goes if it does branch. Returns false if that is unknown. */
bool insn_destination(const struct arch *arch, const struct insn *insn,
                      const struct registers *registers, const struct memory *memory,
                      uint64_t *destination);

/* Implements an architecture's `next_pc`. `is_taken` decides a branch's `condition`, and is called
 * only if every register that the branch reads is known. */
bool insn_next_pc(const struct arch *arch, const struct insn *insn,
                  const struct registers *registers, const struct memory *memory,
                  bool (*is_taken)(uint32_t condition, const struct registers *registers),
                  uint64_t *next);
