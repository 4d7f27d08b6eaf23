/* The frames of a held thread with their registers and variables, found as far out as is asked. */
#pragma once

#include "client/lib/watch/watch_types.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/unwind/unwind.h"

struct backtrace;

struct held_frame {
    struct backtrace *backtrace;
    struct thread_frame place;
    uint64_t pc;
    uint64_t cfa; /* 0 if unknown */
    struct source_frame source;
    struct inspection *inspection; /* see frame_inspection */
};

/* It is good until the process runs. `hidden_calls` is as for a step. */
MUST_USE struct error *backtrace_new(struct process *process, pid_t tid, unsigned hidden_calls,
                                     struct backtrace **backtrace);
void backtrace_free(struct backtrace *backtrace);

/* Innermost first, inlined calls included. NULL past the last. */
struct held_frame *backtrace_frame(struct backtrace *backtrace, size_t index);
/* Once backtrace_frame has run out: whether the last frame is truly the outermost. */
bool backtrace_is_complete(const struct backtrace *backtrace);

struct scope frame_scope(const struct held_frame *frame);
NEVER_NULL struct inspection *frame_inspection(struct held_frame *frame);
/* Gives one of the frame's variables the value of an expression. */
MUST_USE struct error *frame_assign(struct held_frame *frame, const struct variable *variable,
                                    const char *text);

/* Of a held thread. */
MUST_USE struct error *process_registers(struct process *process, pid_t tid,
                                         struct registers *registers);
