/* Places on a stack that can be told by their code alone. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/unwind/row.h"

/* From the mapped files or, for generated code, from the target. */
struct memory landmark_code(struct space *space);

/* The row of a trampoline that returns from a signal handler, if `pc` is in one. */
bool landmark_signal_row(struct space *space, uint64_t pc, struct row *row);

/* Whether `pc` is in the code where the kernel starts a program, which has no caller. */
bool landmark_is_start(struct space *space, uint64_t pc);

/* The shortest call in a file's code that ends at `pc`. */
bool landmark_call_before(struct space *space, uint64_t pc, struct insn *call);

/* Whether a call could have left `pc` as its return address. */
bool landmark_is_after_call(struct space *space, uint64_t pc);

/* Where glibc's makecontext has a coroutine return to. Only its debug info names that. */
bool landmark_is_context_start(struct space *space, uint64_t pc);
