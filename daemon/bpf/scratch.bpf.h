/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Declares what all parts of the BPF program use: its maps, and the state of the trap being
 * handled. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/bpf/kernel.h"
#include "daemon/ipc/inline_view.h"
#include "daemon/ipc/shared_maps.h"

/* Marks a global function. The verifier checks such a function once, but a static one again on each
 * path that leads to it, and its time is most of a watch's start-up. In return, a global function
 * has to check its pointer arguments for null.
 *
 * It is weak because the compiler would otherwise rely on what it returns, which the verifier does
 * not know. */
#define VERIFIED_ONCE __noinline __weak

enum { PAGE = 4096, SLOTS_PER_EXCEPTION = 4 };

/* The broker sets these before it loads the program. */
const volatile struct bpf_settings settings SEC(".rodata.settings");

/* Where the thread is in its code and on its stack. */
struct position {
    uint64_t pc, sp, thread_pointer;
    uint32_t signal_sp_offset; /* as in struct arch */
    uint32_t is_narrow;        /* the thread runs 32-bit code */
};

/* An access that has trapped before it was made, and that the kernel is stepping. */
struct access_step {
    uint64_t address; /* of any one byte that it touches; of the first, if `size` is set */
    uint64_t skips;   /* as in struct scratch */
    uint32_t slot, group;
    uint32_t code, size;
    uint32_t flags;  /* enum step_flag */
    uint32_t access; /* HIT_READ and HIT_WRITE; 0 if the worker has to decode that */
};

struct event_count {
    uint64_t event, count; /* a perf event's address, and its count of traps */
};

struct block {
    uint64_t words[32];
};

/* The space in which a hit is put together. It is used for one client after another, so whatever
 * goes into a record has to be written anew for each trap. */
struct scratch {
    uint64_t busy;
    uint32_t slot, next;  /* indexes of the slot, and of its next subscriber */
    uint32_t flags;       /* the hit flags that all subscribers have in common */
    uint32_t is_shared;   /* the slot has more than one subscriber */
    uint64_t pid_level;   /* the nesting level of the daemon's pid namespace */
    uint64_t skips;       /* earlier traps for which the kernel skipped the program */
    uint64_t thread_hash; /* of the registers at the trap; 0 until it is needed */
    uint64_t trapped[ARCH_MAX_REGISTERS]; /* the trap's registers, if the hit shows others */
    struct position position;
    struct access_step step;

    /* These are worked out for the first subscriber that needs them, and reused for the rest. */
    uint32_t has_exception, has_value, has_origin, has_stack;
    uint64_t value_address, value_size, stack_limit, stack_gap;

    /* The latest debug exception on this CPU, and the slots for which it has run the program. */
    uint64_t exception_hash;
    uint32_t exception, exception_slots[SLOTS_PER_EXCEPTION];

    /* See own_reads.bpf.h. */
    uint64_t reading_count;
    struct event_count reading_events[SLOTS_PER_EXCEPTION];

    struct evaluation evaluation;
    struct inline_view view;
    uint64_t cursor, end, used, piece; /* the state of a page-by-page stack copy */
    struct block zeros;
    union {
        struct hit_event hit;
        uint8_t bytes[sizeof(struct hit_event) + HIT_STACK_MAX + PAGE + sizeof(struct block)];
    };
};

/* The broker creates the first three maps. `tables` and `rings` hold each client's table of probes
 * and its ring buffer, at the client's index. */
#define DEFINE_MAP(name, kind, value)                                                              \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(key_size, sizeof(uint32_t));                                                        \
        __uint(value_size, sizeof(value));                                                         \
    } name SEC(".maps")

DEFINE_MAP(dispatch, BPF_MAP_TYPE_ARRAY, struct bpf_dispatch_table);
DEFINE_MAP(tables, BPF_MAP_TYPE_ARRAY_OF_MAPS, uint32_t);
DEFINE_MAP(rings, BPF_MAP_TYPE_ARRAY_OF_MAPS, uint32_t);
DEFINE_MAP(scratches, BPF_MAP_TYPE_ARRAY, struct scratch);

/* One subscriber's view of a trap. */
struct trap {
    struct bpf_table *table;
    struct bpf_probe *probe;
    struct scratch *scratch;
    struct task_struct *task;
    uint32_t bpf_client, subscriber_flags; /* enum subscriber_flag */
};

/* Each architecture's program defines this constant and the three functions below. */
static const struct port {
    int trapped_registers; /* how many of the registers come from the kernel's pt_regs */
    int known_registers;
    bool needs_code;      /* the worker decodes the instruction, so each hit carries it */
    bool covers_children; /* child processes in the same address space inherit the slots */
    bool has_inline_engine;
} port;
/* Adds the registers that pt_regs lacks, and sets `scratch->position`. */
ALWAYS_INLINE void finish_registers(const struct trap *trap);
/* Recognizes a signal frame that has no record of the alternate stack. Returns whether `word`,
 * which lies at `at`, belongs to one, and then leaves the interrupted stack pointer in
 * `scratch->end`. */
ALWAYS_INLINE bool read_old_signal_frame(struct scratch *scratch, uint64_t at, uint64_t word);
/* Fills in the hit's old and new values. Returns false if the trap is no hit for this
 * subscriber. */
ALWAYS_INLINE bool take_access(struct trap *trap);

ALWAYS_INLINE void *look_up(void *map, uint32_t key)
{
    return bpf_map_lookup_elem(map, &key);
}

/* Fails for a kernel address. */
static bool read_user(const void *context __attribute__((unused)), uint64_t address, void *buffer,
                      uint32_t size)
{
    return !bpf_probe_read_user(buffer, size, (const void *)address);
}
