/* Stacks from registers and memory, by CFI, SFrame or frame pointers, chosen per frame. */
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
    const struct memory *memory; /* all else; may be NULL */
    bool omits_tail_calls;
};

/* Fills up to `capacity` frames, with one for each tail call that is certain. `*complete` says that
 * the last one is truly the outermost. This is on the path of every hit: rows are cached by pc, and
 * it allocates only for a new one. */
size_t unwind_stack(struct address_space *space, const struct unwind_input *input,
                    struct stack_frame *frames, size_t capacity, bool *complete);

enum unwind_result { UNWIND_CALLER, UNWIND_OUTERMOST, UNWIND_UNKNOWN };

/* One step, from the frame in `input->registers` to its caller. Updates `*is_return_address`.
 * `*cfa` is the canonical frame address of the frame that it started from. */
enum unwind_result unwind_step(struct address_space *space, const struct unwind_input *input,
                               bool *is_return_address, struct registers *caller, uint64_t *cfa);

/* The canonical frame address at `pc`, where it is a register (by index) plus an offset. */
bool unwind_cfa_rule(struct address_space *space, uint64_t pc, bool is_return_address,
                     int *base_register, int64_t *offset);
