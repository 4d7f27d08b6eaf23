/* Reads a stopped thread's floating-point and vector registers, by their DWARF numbers. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

/* Initialise it as `{process, tid}`, and release it with fp_thread_done. It caches the last
 * register set that it read. */
struct fp_thread {
    const struct process *process;
    pid_t tid;
    struct fp_bank place; /* where in `set` the register that was last found lies */
    uint8_t *set;
    size_t size;
};

/* Loads into `set` the register set that contains DWARF register `column`, and sets `place`. */
MUST_USE struct error *fp_thread_find(struct fp_thread *thread, unsigned column);
/* A reader for the expression evaluator. It borrows `thread`. */
struct fp_registers fp_thread_registers(struct fp_thread *thread);
void fp_thread_done(struct fp_thread *thread);
#define cleanup_fp_thread_done fp_thread_done
