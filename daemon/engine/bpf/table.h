/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The memory that one worker shares with its BPF program. The worker maps it: a map system call
 * would make the kernel skip every BPF program that traps on that CPU meanwhile. */
#pragma once

#include "daemon/engine/judge.h"

enum { BPF_PROBES_MAX = 2048, BPF_RING_SIZE = 16 << 20, BPF_COUNT_CACHE = 512 };

/* A slot's perf event says which probe it serves, and which of the probe's slots it is. */
#define BPF_COOKIE(probe, piece) ((uint64_t)(piece) << 32 | (probe))

/* The latest trap of a copy by the kernel, which can trap once for each byte or word. */
struct kernel_copy {
    uint64_t caller; /* a hash of the thread and its user registers */
    uint64_t cursor, time;
    uint64_t reported;
    union value old;
};

struct bpf_probe {
    struct probe_state state;
    uint64_t runs, skips; /* together, the perf events' count */
    uint64_t in_flight;
    struct toucher last_trap;
    struct kernel_copy copy;
};

struct bpf_table {
    uint64_t reader_sleeps; /* otherwise it polls, since a wake-up costs as much as the trap */
    uint64_t last_counts[BPF_COUNT_CACHE];
    struct bpf_probe probes[BPF_PROBES_MAX];
};
