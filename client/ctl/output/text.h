/* Stacks and registers as text, for every command. */
#pragma once

#include "client/ctl/output/output.h"
#include "client/lib/analysis/stack_cache.h"

#define INDENT "     "

/* A line for each frame, in columns. The innermost whose source can be read shows its line. */
void put_stack(struct output *output, const struct stack *stack);
/* "wreck config.c:88" */
void put_frame(struct output *output, const struct frame *frame);

/* " rax=0x1 rdi=0x2": those of `wanted`, a bit each, that are known and of interest. */
void put_registers(struct output *output, const struct arch *arch,
                   const struct registers *registers, uint64_t wanted);
/* All of them, in indented rows. */
void put_register_table(struct output *output, const struct arch *arch,
                        const struct registers *registers);

/* `4716 "loader"` */
void put_task(struct output *output, pid_t id, const char *name);
/* "SIGSEGV" */
void put_signal(struct output *output, int signal);
