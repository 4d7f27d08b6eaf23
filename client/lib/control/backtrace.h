/* The frames of a stopped thread, with their registers and variables. They are unwound only as far
 * as they are asked for. */
#pragma once

#include "client/lib/watch/watch_types.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/inspect/inspect.h"
#include "debuginfo/unwind/unwind.h"

struct backtrace;

struct stopped_frame {
    struct backtrace *backtrace;
    struct thread_frame place;
    uint64_t pc;
    uint64_t cfa; /* 0 if unknown */
    struct source_frame source;
    struct inspection *inspection; /* see frame_inspection */
};

/* The caller frees it, and must not use it once the process has run. For `hidden_calls`, see struct
 * step_request. */
MUST_USE struct error *backtrace_new(struct process *process, pid_t tid, unsigned hidden_calls,
                                     struct backtrace **backtrace);
void backtrace_free(struct backtrace *backtrace);

/* Frame 0 is the innermost, and inlined calls count. Returns NULL past the last. The backtrace owns
 * the frame. */
struct stopped_frame *backtrace_frame(struct backtrace *backtrace, size_t index);
/* After backtrace_frame has returned NULL: whether unwinding reached the outermost frame. */
bool backtrace_is_complete(const struct backtrace *backtrace);

struct scope frame_scope(const struct stopped_frame *frame);
/* The frame's variables. The frame owns the result. */
NEVER_NULL struct inspection *frame_inspection(struct stopped_frame *frame);
/* Assigns the value of the expression `text` to one of the frame's variables. */
MUST_USE struct error *frame_assign(struct stopped_frame *frame, const struct variable *variable,
                                    const char *text);

/* Reads a thread's general registers. Fails unless the process is stopped. */
MUST_USE struct error *process_registers(struct process *process, pid_t tid,
                                         struct registers *registers);
