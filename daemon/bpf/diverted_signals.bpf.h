/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the x86 BPF program that stops a traced thread whose system call an ignored signal
 * may have ended. See daemon/tracee/diverted_signals.h.
 *
 * Such a thread is sent an ignored signal of its own, which no other thread can take. So it stops
 * for the worker before it returns to the program. If the worker has died, nothing happens. */
#pragma once

#include "daemon/bpf/crash.bpf.h"

enum {
    SIGNAL_CHILD = 17,
    SIGNAL_CONTINUE = 18,
    SIGNAL_LAST_STOP = 22, /* SIGSTOP, SIGTSTP, SIGTTIN and SIGTTOU follow SIGCONT */
    SIGNAL_URGENT = 23,
    SIGNAL_WINDOW = 28,
    SIGNAL_COUNT = 64,
    IGNORED_BY_DEFAULT =
        1 << SIGNAL_CHILD | 1 << SIGNAL_CONTINUE | 1 << SIGNAL_URGENT | 1 << SIGNAL_WINDOW,
    HANDLER_IGNORE = 1, /* SIG_IGN */
};

ALWAYS_INLINE struct traced_process *find_traced_process(const struct task_struct *task)
{
    struct bpf_dispatch_table *dispatch_table = look_up(&dispatch, 0);
    const int32_t pid = own_pid(task);

    if (!dispatch_table || !pid)
        return NULL;

    struct traced_process *process = traced_process_at(dispatch_table, pid);
    return process->pid == pid ? process : NULL;
}

ALWAYS_INLINE bool ignores(const struct task_struct *task, uint32_t signal)
{
    const uint64_t actions = (uint64_t)BPF_CORE_READ(task, sighand) +
                             bpf_core_field_offset(struct sighand_struct, action);
    uint64_t handler;

    /* An action starts with its handler. */
    return !bpf_probe_read_kernel(
               &handler, sizeof handler,
               (const void *)(actions +
                              (signal - 1ULL) * bpf_core_type_size(struct k_sigaction))) &&
           (handler == HANDLER_IGNORE ||
            (!handler && signal < 32 && (IGNORED_BY_DEFAULT >> signal & 1)));
}

/* SIGURG is tried first. Sending SIGCONT or a stop signal would discard a pending one of the other
 * kind. */
static long send_if_ignored(uint32_t round, const uint64_t *candidates)
{
    const uint32_t bit = (SIGNAL_URGENT - 1 + round) % SIGNAL_COUNT, signal = bit + 1;

    if ((signal >= SIGNAL_CONTINUE && signal <= SIGNAL_LAST_STOP) || !(*candidates >> bit & 1) ||
        !ignores(bpf_get_current_task_btf(), signal))
        return 0;
    bpf_send_signal_thread(signal);
    return 1;
}

/* Clears the signal's bit unless the signal is ignored. */
static long keep_if_ignored(uint32_t bit, uint64_t *signals)
{
    if ((*signals >> (bit % SIGNAL_COUNT) & 1) && !ignores(bpf_get_current_task_btf(), bit + 1))
        *signals &= ~(UINT64_C(1) << (bit % SIGNAL_COUNT));
    return !*signals;
}

/* The broker attaches this to the tracepoint signal_generate. Its arguments are the signal, its
 * siginfo, the addressee, whether it is for the whole process, and 0 if it has been queued. */
SEC("raw_tp")
int on_signal_sent(const uint64_t *arguments)
{
    const struct task_struct *task = (const struct task_struct *)arguments[2];

    if (!(int)arguments[3] || (int)arguments[4] || !BPF_CORE_READ(task, ptrace))
        return 0;

    struct traced_process *process = find_traced_process(task);
    if (!process || !ignores(task, arguments[0]))
        return 0;
    __atomic_fetch_or(&process->ignored_kinds, UINT64_C(1) << (arguments[0] - 1) % SIGNAL_COUNT,
                      __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&process->ignored_signals, 1, __ATOMIC_SEQ_CST);
    return 0;
}

/* Call when a system call returns. `seen` is the thread's copy of the process's `ignored_signals`.
 *
 * The kernel wakes the thread before it runs on_signal_sent, but under a lock that taking the
 * signal needs too. So the signal is either still in the queue, or has been counted by the time
 * that the queue has been read. */
ALWAYS_INLINE void stop_if_woken_by_ignored_signal(const struct task_struct *task,
                                                   const struct traced_process *process,
                                                   uint32_t *seen)
{
    uint64_t queued = task->signal->shared_pending.signal.sig[0] & ~task->blocked.sig[0];
    barrier();
    const uint32_t count = process->ignored_signals;

    /* A thread that stopped for a signal with a handler could take it from the woken one. */
    if (queued)
        bpf_loop(SIGNAL_COUNT, keep_if_ignored, &queued, 0);
    if (!queued && count == *seen)
        return;
    *seen = count;

    /* Only a signal that the thread lets through can have woken it. A debugger tells its user of
     * any but those that are ignored by default, so the others are a last resort. */
    const uint64_t unblocked = ~task->blocked.sig[0];
    const uint64_t causes = (queued | process->ignored_kinds) & unblocked;
    uint64_t quiet = IGNORED_BY_DEFAULT >> 1 & unblocked;
    if (causes && bpf_loop(SIGNAL_COUNT + 1, send_if_ignored, &quiet, 0) > SIGNAL_COUNT)
        bpf_loop(SIGNAL_COUNT, send_if_ignored, &(uint64_t){causes}, 0);
}
