/* A held thread's floating-point and vector registers. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

/* Start it as `{process, tid}`. It keeps the last register set that it read. */
struct fp_thread {
    const struct process *process;
    pid_t tid;
    struct fp_bank place; /* of the register that was last found, in `set` */
    uint8_t *set;
    size_t size;
};

/* Makes `set` the register set that holds a DWARF column, and `place` where in it that is. */
MUST_USE struct error *fp_thread_find(struct fp_thread *thread, unsigned column);
struct fp_registers fp_thread_registers(struct fp_thread *thread);
void fp_thread_done(struct fp_thread *thread);
#define cleanup_fp_thread_done fp_thread_done
