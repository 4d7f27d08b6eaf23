/* Writes stacks, registers and threads as text, for all commands. */
#pragma once

#include "client/ctl/output/output.h"
#include "client/lib/analysis/stack_cache.h"

#define INDENT "     "

/* Writes a line for each frame, in columns. The innermost frame whose source can be read also shows
 * its source line. Runs of standard-library frames are folded into one line each. */
void put_stack(struct output *output, const struct stack *stack);
/* Writes a frame briefly, with no newline: "wreck config.c:88". */
void put_frame(struct output *output, const struct frame *frame);

/* Writes " rax=0x1 rdi=0x2": those in the bit mask `wanted` that are known and not internal. */
void put_registers(struct output *output, const struct arch *arch,
                   const struct registers *registers, uint64_t wanted);
/* Writes all registers, in indented rows. */
void put_register_table(struct output *output, const struct arch *arch,
                        const struct registers *registers);

/* Writes a thread or process: `4716 "loader"`. */
void put_task(struct output *output, pid_t id, const char *name);
/* Writes a signal's name, such as "SIGSEGV". */
void put_signal(struct output *output, int signal);
