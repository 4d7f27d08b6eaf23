/* A held thread's floating-point and vector registers. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

/* Start it as `{process, tid}`. It keeps the last register set that it read. */
struct wide_thread {
    const struct process *process;
    pid_t tid;
    struct wide_bank place; /* of the register that was last found, in `set` */
    uint8_t *set;
    size_t size;
};

/* Makes `set` the register set that holds a DWARF column, and `place` where in it that is. */
MUST_USE struct error *wide_thread_find(struct wide_thread *thread, unsigned column);
struct wide_registers wide_thread_registers(struct wide_thread *thread);
void wide_thread_done(struct wide_thread *thread);
#define cleanup_wide_thread_done wide_thread_done
