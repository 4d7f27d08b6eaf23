/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that follows a traced process's system calls in the worker's
 * place, so that they need not stop. See daemon/tracee/bpf_following.h.
 *
 * It keeps what the worker would have read at a call's entry, and stops the thread at the few calls
 * that the worker has to act on. */
#pragma once

#include "daemon/bpf/diverted_signals.bpf.h"
#include "daemon/bpf/finished_call.bpf.h"

enum {
    WORK_SYSCALL_TRACE = 1 << 2, /* in syscall_work: the thread stops at its calls */
    CLONE_FLAG_UNTRACED = 0x800000,
    MESSAGE_WAIT_ALL = 0x100,
    MESSAGE_CONTROL_SIZE_WORD = 5, /* msg_controllen */
    SOCKETCALL_RECVMSG = 17,
    RESULT_NOT_PERMITTED = -1, /* -EPERM */
    RESULT_INTERRUPTED = -4,   /* -EINTR */
    RESULT_RESTART = -512,     /* -ERESTARTSYS */
    SIGNAL_TRAP = 5,
    /* SIGILL, SIGBUS, SIGFPE, SIGSEGV and SIGSYS, as bits of a mask */
    OTHER_FAULT_SIGNALS = 1 << 3 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << 30,
};

struct traced_thread {
    uint64_t entry_time, control_size; /* of its present call */
    uint32_t seen_signals;             /* its process's `ignored_signals`, at its last look */
    bool awaits_whole_message;         /* that call is a recvmsg with MSG_WAITALL */
    bool singles_out_sigtrap;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct traced_thread);
} traced_threads SEC(".maps");

ALWAYS_INLINE struct traced_thread *traced_thread_of(struct task_struct *task)
{
    return bpf_task_storage_get(&traced_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* No mask blocks SIGSTOP, and the worker knows this one for its own. */
ALWAYS_INLINE void stop_unless_followed(const struct task_struct *task)
{
    if (!(task->thread_info.syscall_work & WORK_SYSCALL_TRACE))
        bpf_send_signal_thread(SIGNAL_STOP);
}

/* The address of the struct msghdr of a recvmsg with MSG_WAITALL, or else 0. */
ALWAYS_INLINE uint64_t header_of_whole_message(const struct finished_call *call)
{
    uint32_t arguments[3];

    if (call_is(call, 47, 372))
        return call->arguments[2] & MESSAGE_WAIT_ALL ? call->arguments[1] : 0;
    return call->is_i386 && call->number == 102 && call->arguments[0] == SOCKETCALL_RECVMSG &&
                   read_user(NULL, call->arguments[1], arguments, sizeof arguments) &&
                   (arguments[2] & MESSAGE_WAIT_ALL)
               ? arguments[1]
               : 0;
}

/* See daemon/worker/yield.h. With a signal pending, such a call does nothing, and the kernel
 * restarts it after the stop. */
ALWAYS_INLINE bool may_need_detach(const struct finished_call *call, const struct task_struct *task)
{
    return (call_is(call, 56, 120) && (call->arguments[0] & CLONE_FLAG_UNTRACED)) ||
           (is_clone(call) && !is_dumpable(task) && has_copied_memory(call));
}

/* The broker attaches this to the tracepoint sys_enter. */
SEC("raw_tp")
int on_traced_call_entry(const void *arguments __attribute__((unused)))
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *thread =
        task->ptrace && find_traced_process(task) ? traced_thread_of(task) : NULL;

    if (!thread)
        return 0;

    const struct finished_call call = read_call((const uint64_t *)bpf_task_pt_regs(task));
    const uint64_t header = header_of_whole_message(&call), word_size = word_size_of(&call);
    uint64_t control_size = 0;

    if (header)
        read_user(NULL, header + MESSAGE_CONTROL_SIZE_WORD * word_size, &control_size, word_size);
    thread->entry_time = bpf_ktime_get_ns();
    thread->control_size = control_size;
    thread->awaits_whole_message = header != 0;
    if (may_need_detach(&call, task))
        stop_unless_followed(task);
    return 0;
}

ALWAYS_INLINE void publish_call_start(const struct traced_process *process,
                                      const struct traced_thread *thread,
                                      const struct task_struct *task)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const int32_t tid = own_number(task);
    struct interrupted_call call = {thread->entry_time, thread->control_size, 0};

    call.check = check_of_call(call, process->pid, tid);
    if (dispatch_table)
        *interrupted_call_at(dispatch_table, tid) = call;
}

/* Whether the thread has set its action for SIGTRAP, or has begun to mask that signal otherwise
 * than those of other faults. See daemon/tracee/sigtrap_tracking.h. */
ALWAYS_INLINE bool starts_to_use_sigtrap(const struct finished_call *call,
                                         struct traced_thread *thread, uint64_t blocked)
{
    const bool did_before = thread->singles_out_sigtrap;
    const bool sets_action = call_is(call, 13, 174) || call_is(call, 13, 67); /* [rt_]sigaction */

    thread->singles_out_sigtrap =
        (blocked >> (SIGNAL_TRAP - 1) & 1) != !(OTHER_FAULT_SIGNALS & ~blocked);
    return (thread->singles_out_sigtrap && !did_before) ||
           (sets_action && (int32_t)call->arguments[0] == SIGNAL_TRAP && call->arguments[1]);
}

/* The broker attaches this to the tracepoint sys_exit, whose second argument is the result. A call
 * that a signal ends has failed with EINTR, or has returned a short count. */
SEC("raw_tp")
int on_traced_call_exit(const int64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const struct traced_process *process = task->ptrace ? find_traced_process(task) : NULL;
    const int64_t result = arguments[1];

    if (!process)
        return 0;

    struct traced_thread unsaved = {0};
    struct traced_thread *thread = traced_thread_of(task) ?: &unsaved;
    const struct finished_call call = read_call((const uint64_t *)bpf_task_pt_regs(task));
    const bool has_failed_to_trace = call_is(&call, 101, 26) && result == RESULT_NOT_PERMITTED;
    /* io_getevents, io_pgetevents and its time64 form, io_uring_enter */
    const bool waits_for_completions = call_is(&call, 208, 247) || call_is(&call, 333, 385) ||
                                       call_is(&call, 333, 416) || call_is(&call, 426, 426);

    if (result == RESULT_INTERRUPTED || result == RESULT_RESTART || thread->awaits_whole_message ||
        waits_for_completions)
        publish_call_start(process, thread, task);
    if (starts_to_use_sigtrap(&call, thread, task->blocked.sig[0]) || has_failed_to_trace)
        stop_unless_followed(task);
    else if (result > 0 || result == RESULT_INTERRUPTED || waits_for_completions)
        stop_if_woken_by_ignored_signal(task, process, &thread->seen_signals);
    return 0;
}
