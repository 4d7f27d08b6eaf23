/* Recognises signal trampolines, start-up code and calls by their machine code, for the
 * unwinders. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/unwind/row.h"

/* Reads code from the mapped files or, for generated code, from the target. */
struct memory code_pattern_code(struct address_space *space);

/* If `pc` is in the trampoline that returns from a signal handler, computes its row. */
bool code_pattern_signal_row(struct address_space *space, uint64_t pc, struct row *row);

/* Whether `pc` is in the code where the kernel starts a program, which has no caller. */
bool code_pattern_is_start(struct address_space *space, uint64_t pc);

/* Finds the shortest call instruction that ends at `pc`, in the code of a mapped file. */
bool code_pattern_call_before(struct address_space *space, uint64_t pc, struct insn *call);

/* Whether a call could have left `pc` as its return address. */
bool code_pattern_is_after_call(struct address_space *space, uint64_t pc);

/* Whether `pc` is the address to which glibc's makecontext makes a coroutine return. Only glibc's
 * debug info has a symbol for it. */
bool code_pattern_is_context_start(struct address_space *space, uint64_t pc);
