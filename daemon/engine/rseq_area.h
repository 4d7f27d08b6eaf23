/* Finds a thread's rseq area, which the kernel writes on the thread's way back to its own code. */
#pragma once

#include "daemon/engine/target.h"

/* PTRACE_GET_RSEQ_CONFIGURATION and its result, which the headers of glibc 2.34 lack. */
enum { GET_RSEQ_CONFIGURATION = 0x420f };

struct rseq_configuration {
    uint64_t rseq_abi_pointer;
    uint32_t rseq_abi_size, signature, flags, padding;
};

/* All zero if the thread has none, or is not stopped. */
static inline struct rseq_configuration rseq_of(const struct thread *thread)
{
    struct rseq_configuration rseq = {0};

    thread_ptrace(thread, GET_RSEQ_CONFIGURATION, sizeof rseq, (uintptr_t)&rseq);
    return rseq;
}
