/* Places on a stack that can be told by their code alone. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/unwind/row.h"

/* From the mapped files or, for generated code, from the target. */
struct memory code_pattern_code(struct address_space *space);

/* The row of a trampoline that returns from a signal handler, if `pc` is in one. */
bool code_pattern_signal_row(struct address_space *space, uint64_t pc, struct row *row);

/* Whether `pc` is in the code where the kernel starts a program, which has no caller. */
bool code_pattern_is_start(struct address_space *space, uint64_t pc);

/* The shortest call in a file's code that ends at `pc`. */
bool code_pattern_call_before(struct address_space *space, uint64_t pc, struct insn *call);

/* Whether a call could have left `pc` as its return address. */
bool code_pattern_is_after_call(struct address_space *space, uint64_t pc);

/* Where glibc's makecontext has a coroutine return to. Only its debug info names that. */
bool code_pattern_is_context_start(struct address_space *space, uint64_t pc);
