/* Decodes instructions from memory, and works out their addresses and successors. */
#pragma once

#include "arch/arch.h"
#include "base/memory.h"

/* The caller frees the decoder with decoder_free. `arch` must outlive it. */
struct decoder *decoder_new(const struct arch *arch);
void decoder_free(struct decoder *decoder);
DEFINE_CLEANUP(struct decoder *, decoder_free)
const struct arch *decoder_arch(const struct decoder *decoder);

/* Decodes the instruction at `address`. Returns false if the bytes are unreadable or are not an
 * instruction. `text` may be NULL. */
bool decoder_read(struct decoder *decoder, const struct memory *code, uint64_t address,
                  struct insn *insn, char text[INSN_TEXT_MAX]);

/* Finds the instruction that ends at `end`, by decoding forward from `start`, where one is known to
 * begin. Returns false if none ends there. */
bool decoder_previous(struct decoder *decoder, const struct memory *code, uint64_t start,
                      uint64_t end, struct insn *insn);

enum { STEP_MAX_EXITS = 8 };

/* Finds where to put breakpoints to regain control after one step: at the next pc, at both
 * successors of a branch that the registers do not decide, or at every exit of the atomic sequence
 * that `insn` opens. Returns how many there are, or 0 if they cannot be known.
 *
 * It assumes that a system call returns and that a repeating instruction finishes. An atomic
 * sequence that branches straight back to its own start spins there without reaching an exit. */
size_t decoder_step_exits(struct decoder *decoder, const struct insn *insn,
                          const struct registers *registers, const struct memory *memory,
                          uint64_t exits[STEP_MAX_EXITS]);

enum register_moment { REGISTERS_BEFORE, REGISTERS_AFTER };

/* Computes the address of an operand. For a repeating instruction it is that of the next element
 * (REGISTERS_BEFORE) or of the last one (REGISTERS_AFTER). With registers from after the
 * instruction, its push, string step or write-back is undone first. Returns false if a register
 * that it needs is unknown, or was overwritten. */
bool insn_operand_address(const struct arch *arch, const struct insn *insn,
                          const struct memory_operand *operand, const struct registers *registers,
                          enum register_moment moment, uint64_t *address);

/* Returns the operand's `size`, or less where the registers give a scalable vector's length. */
uint32_t insn_operand_size(const struct memory_operand *operand, const struct registers *registers);

/* Finds which elements of a masked operand were accessed, a bit each, if `previous` set the mask
 * from a general register. Otherwise returns false. `registers` must still hold that value. */
bool insn_operand_mask(const struct memory_operand *operand, const struct insn *previous,
                       const struct registers *registers, uint64_t *mask);

/* Finds all the bytes that a string instruction's operand passed over between two states. `*size`
 * is 0 if it repeated no times. Returns false if a register that it needs is unknown. */
bool insn_stepped_range(const struct arch *arch, const struct insn *insn,
                        const struct memory_operand *operand, const struct registers *before,
                        const struct registers *after, uint64_t *address, uint64_t *size);
