/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Lets a worker tell any daemon's BPF program that a thread is repeating an instruction whose
 * uprobe has fired already.
 *
 * For that one step the thread has these ptrace options. They ask for the end of a vfork but not
 * for its start, which no other tracer does, and the step makes no system call. */
#pragma once

enum {
    REPEATED_STEP_OPTIONS = 0x7b,
    /* Where the kernel keeps the options in a task's `ptrace`. */
    TASK_OPTIONS_SHIFT = 3,
    TASK_OPTIONS_MASK = 0xff,
};
