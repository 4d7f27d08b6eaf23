/* Unwinds a stack from registers and memory. Each frame is unwound by CFI, SFrame or the frame
 * pointer. */
#pragma once

#include "debuginfo/address_space/address_space.h"

enum unwind_method { UNWIND_AUTO, UNWIND_CFI, UNWIND_SFRAME, UNWIND_FP };

struct stack_frame {
    uint64_t pc;
    /* False for the innermost frame, for one that a signal interrupted, and for some tail calls. */
    bool is_return_address;
};

struct unwind_input {
    enum unwind_method method;
    const struct registers *registers;
    /* A copy of the stack, read directly. It may be empty. */
    const uint8_t *stack;
    uint64_t stack_address;
    size_t stack_size;
    const struct memory *memory; /* for reads outside that copy; may be NULL */
    bool omits_tail_calls;
};

/* Fills in up to `capacity` frames, including one for each tail call that is certain, and returns
 * their count. Sets `*complete` if the last one is really the outermost. This runs for every hit:
 * the rules are cached by pc, and it allocates only for a pc that is new. */
size_t unwind_stack(struct address_space *space, const struct unwind_input *input,
                    struct stack_frame *frames, size_t capacity, bool *complete);

enum unwind_result { UNWIND_CALLER, UNWIND_OUTERMOST, UNWIND_UNKNOWN };

/* Unwinds one frame, from `input->registers` to `*caller`, and updates `*is_return_address`. Sets
 * `*cfa` to the canonical frame address (CFA) of the frame that it started from. */
enum unwind_result unwind_step(struct address_space *space, const struct unwind_input *input,
                               bool *is_return_address, struct registers *caller, uint64_t *cfa);

/* Finds the rule for the CFA at `pc`. False unless that is a register, given by its index, plus an
 * offset. */
bool unwind_cfa_rule(struct address_space *space, uint64_t pc, bool is_return_address,
                     int *base_register, int64_t *offset);

/* Finds an address at or below `pc` that is known to start an instruction, from which decoding
 * forwards reaches `pc`. */
bool address_space_instruction_boundary(struct address_space *space, uint64_t pc, uint64_t *start);
