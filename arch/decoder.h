/* Decoding, and what shared code derives from decoded instructions. */
#pragma once

#include "arch/arch.h"
#include "base/memory.h"

struct decoder *decoder_new(const struct arch *arch);
void decoder_free(struct decoder *decoder);
DEFINE_CLEANUP(struct decoder *, decoder_free)
const struct arch *decoder_arch(const struct decoder *decoder);

/* False if the bytes at `address` are unreadable or no instruction. `text` may be NULL. */
bool decoder_read(struct decoder *decoder, const struct memory *code, uint64_t address,
                  struct insn *insn, char text[INSN_TEXT_MAX]);

/* The instruction that ends at `end`, found by decoding forward from the known boundary `start`. */
bool decoder_previous(struct decoder *decoder, const struct memory *code, uint64_t start,
                      uint64_t end, struct insn *insn);

enum { STEP_MAX_EXITS = 8 };

/* Where to put breakpoints to regain control after one step: the next pc, both ways of a branch
 * that the registers do not decide, or every exit of the atomic sequence that `insn` opens. Returns
 * how many, and 0 if that cannot be known. A system call is taken to return, and a repeating
 * instruction to finish. A sequence that branches straight back to its own start spins there
 * without reaching an exit. */
size_t decoder_step_exits(struct decoder *decoder, const struct insn *insn,
                          const struct registers *registers, const struct memory *memory,
                          uint64_t exits[STEP_MAX_EXITS]);

enum register_moment { REGISTERS_BEFORE, REGISTERS_AFTER };

/* The address of an operand; for a repeating instruction, of the element that comes next (before)
 * or that came last (after). After the instruction, a push, a string step or a write-back is
 * undone. False if a register that it needs is unknown, or was overwritten. */
bool insn_operand_address(const struct arch *arch, const struct insn *insn,
                          const struct memory_operand *operand, const struct registers *registers,
                          enum register_moment moment, uint64_t *address);

/* The operand's `size`, or less where the registers give a scalable vector's length. */
uint32_t insn_operand_size(const struct memory_operand *operand, const struct registers *registers);

/* All the bytes that a `stepped` operand went over between two states; `size` is 0 if the count
 * was. False if a register that it needs is unknown. */
bool insn_stepped_range(const struct arch *arch, const struct insn *insn,
                        const struct memory_operand *operand, const struct registers *before,
                        const struct registers *after, uint64_t *address, uint64_t *size);
