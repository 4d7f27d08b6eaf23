/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the parts of the BPF program have in common: its maps, and the state of one trap. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/bpf/kernel.h"
#include "daemon/ipc/shared_maps.h"

/* The verifier checks a global function by itself, and any other again on each path to it. Its time
 * is most of our start-up. Such a function has to expect null pointers. */
/* Weak, or the compiler would rely on what it returns, which the verifier does not know. */
#define VERIFIED_ONCE __noinline __weak

enum { PAGE = 4096, SLOTS_PER_EXCEPTION = 4 };

/* Set by the broker. */
const volatile struct bpf_settings settings SEC(".rodata.settings");

/* Where the thread is. */
struct place {
    uint64_t pc, sp, thread_pointer;
    uint32_t signal_sp_offset; /* as in struct arch */
    uint32_t is_narrow;        /* its words have 32 bits */
};

/* An access that has trapped before it was made, and that the kernel is stepping. */
struct access_step {
    uint64_t address; /* of some byte that it touches */
    uint32_t slot, group;
    uint32_t code;
    uint32_t is_open;
};

struct block {
    uint64_t words[32];
};

/* Where a hit is assembled. It serves every client in turn, so whatever goes into a record has to
 * be written anew for each trap. */
struct scratch {
    uint64_t busy;
    uint32_t slot, next;                  /* places on the board */
    uint32_t flags;                       /* those of the hit that are the same for all listeners */
    uint32_t is_shared;                   /* there is more than one */
    uint64_t pid_level;                   /* of the daemon's namespace */
    uint64_t skips;                       /* traps before this one that never ran the program */
    uint64_t thread_hash;                 /* of the registers at the trap; 0 until it is needed */
    uint64_t trapped[ARCH_MAX_REGISTERS]; /* where the hit has others, such as the user's */
    struct place place;
    struct access_step step;

    /* What is done for the first listener that needs it. */
    uint32_t has_exception, has_value, has_origin, has_stack;
    uint64_t value_address, value_size, stack_limit, stack_gap;

    /* The latest exception on this CPU, and the slots that it has run the program for. */
    uint64_t exception_hash;
    uint32_t exception, exception_slots[SLOTS_PER_EXCEPTION];

    struct evaluation evaluation;
    uint64_t cursor, end, used, piece; /* of a stack copy by pages */
    struct block zeros;
    union {
        struct hit_event hit;
        uint8_t bytes[sizeof(struct hit_event) + HIT_STACK_MAX + PAGE + sizeof(struct block)];
    };
};

/* The broker makes the first three, and puts each client's table and ring at its seat. */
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

/* A trap, as one listener has it. */
struct trap {
    struct bpf_table *table;
    struct bpf_probe *probe;
    struct scratch *scratch;
    struct task_struct *task;
    uint32_t bpf_client, listening; /* enum subscriber_flag */
};

/* Each architecture's program defines these. */
static const struct port {
    int trapped_registers; /* how many of its table's come from the kernel's pt_regs */
    int known_registers;
    bool needs_code;      /* the worker decodes it */
    bool covers_children; /* child processes in the same address space inherit the slots */
} port;
/* Adds the registers that pt_regs lacks, and sets `scratch->place`. */
ALWAYS_INLINE void finish_registers(const struct trap *trap);
/* For a signal frame with no record of the alternate stack: whether `word`, at `at`, is a certain
 * part of one. If so, it leaves the interrupted sp in `scratch->end`. */
ALWAYS_INLINE bool read_old_signal_frame(struct scratch *scratch, uint64_t at, uint64_t word);
/* Gives the hit its values. False if the trap makes no hit for this listener. */
ALWAYS_INLINE bool take_access(struct trap *trap);

ALWAYS_INLINE void *look_up(void *map, uint32_t key)
{
    return bpf_map_lookup_elem(map, &key);
}

/* It refuses kernel addresses. */
static bool read_user(const void *context __attribute__((unused)), uint64_t address, void *buffer,
                      uint32_t size)
{
    return !bpf_probe_read_user(buffer, size, (const void *)address);
}
