/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the arm64 BPF program that remembers an instruction from its trap until the kernel
 * has stepped it, and works out what the step did. */
#pragma once

#include "arch/arm64/trap.h"
#include "daemon/bpf/dispatch.bpf.h"

enum { SNAPSHOTS_MAX = 4, TAG_BITS = 8 };

/* One instruction can trap for one group of slots of each kind. Those on the kernel come first,
 * since their stack is in the scratch space already. */
enum group_kind {
    GROUP_KERNEL_CODE,
    GROUP_KERNEL,
    GROUP_MACHINE, /* on a user address */
    GROUP_PROCESS,
    GROUP_OTHER_PROCESS, /* a child with watches of its own has its parent's slots too */
    GROUP_KINDS,
};

enum step_flag {
    STEP_NAMED = 1 << 0, /* the kernel has run the program for `slot`, and counted the trap */
    STEP_IN_KERNEL = 1 << 1,
    STEP_FOREIGN = 1 << 2,    /* a forked child is using its own copy of the bytes */
    STEP_ONLY_READS = 1 << 3, /* as far as is known at the trap */
    STEP_AFTER_CALL = 1 << 4, /* there was no trap: a system call has returned */
    STEP_FORGOTTEN = 1 << 5,  /* the kernel had no memory to remember it, so its end is not seen */
    /* These are set when the step has ended. */
    STEP_HAS_RUN = 1 << 6,
    STEP_BLOCKED = 1 << 7, /* the thread can never get through its exclusive sequence */
    STEP_32_BIT = 1 << 8,
};

/* The bytes of a system-wide watch, as they were at the trap. */
struct snapshot {
    uint64_t address, size;
    uint64_t steps[2]; /* see count_step() */
    uint32_t flags;    /* HIT_NO_OLD, and at the end HIT_UNCERTAIN */
    union value value;
};

struct open_step {
    uint32_t is_open, snapshot_count;
    struct access_step groups[GROUP_KINDS]; /* `slot` is 0 in those that are not concerned */
    uint64_t registers[ARM64_TPIDR];        /* before the instruction */
    struct snapshot snapshots[SNAPSHOTS_MAX];
};

/* A thread in user mode can be preempted before its step. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct open_step);
} user_steps SEC(".maps");

/* Kernel code stays on its CPU for its step, since an interrupt ends that. It may hold any lock, so
 * nothing is allocated for it. */
struct cpu_state {
    struct open_step kernel_step;
    uint64_t is_in_after_call;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct cpu_state);
} cpus SEC(".maps");

/* `flags` are those of bpf_task_storage_get. */
ALWAYS_INLINE struct open_step *find_open_step(bool is_in_kernel, uint64_t flags)
{
    if (is_in_kernel)
        return look_up(&cpus, 0);
    return bpf_task_storage_get(&user_steps, bpf_get_current_task_btf(), NULL, flags);
}

ALWAYS_INLINE struct access_step *group_at(struct open_step *open, uint64_t kind)
{
    return &open->groups[bounded(kind, GROUP_KINDS - 1)];
}

ALWAYS_INLINE bool is_kernel_mode(uint64_t pstate)
{
    return (pstate & ARM64_EXCEPTION_LEVEL) && !(pstate & ARM64_32_BIT_MODE);
}

ALWAYS_INLINE uint64_t without_tag(uint64_t address)
{
    return (int64_t)(address << TAG_BITS) >> TAG_BITS;
}

ALWAYS_INLINE uint32_t read_instruction(uint64_t pc, bool is_in_kernel)
{
    uint32_t code = 0;

    if (is_in_kernel)
        bpf_probe_read_kernel(&code, sizeof code, (const void *)pc);
    else
        read_user(NULL, pc, &code, sizeof code);
    return code;
}

/* Describes the access of the instruction in `scratch->hit`, which has trapped on `address`. The
 * exact bytes are worked out for the two kinds of instruction that the worker cannot decode later:
 * an exclusive one, and the kernel's access to user memory. */
VERIFIED_ONCE int describe_access(struct scratch *scratch, uint64_t address)
{
    if (!scratch)
        return 0;

    const uint64_t *registers = scratch->hit.registers.value;
    const bool is_in_kernel = is_kernel_mode(registers[ARM64_PSTATE]);
    const uint32_t code = registers[ARM64_PSTATE] & ARM64_32_BIT_MODE
                              ? 0
                              : read_instruction(registers[ARM64_PC], is_in_kernel);
    const uint64_t base = registers[bounded(arm64_base_register(code), ARM64_SP)];
    struct access_step *step = &scratch->step;

    *step = (struct access_step){
        .address = without_tag(address), .code = code, .flags = is_in_kernel * STEP_IN_KERNEL};
    if (arm64_is_exclusive(code)) {
        step->address = without_tag(base);
        step->size = arm64_exclusive_size(code);
    } else if (is_in_kernel && arm64_is_unprivileged_access(code)) {
        step->address = without_tag(base + arm64_unprivileged_offset(code));
        step->size = arm64_reach(code);
    }
    return 0;
}

/* Starts to remember the instruction in `scratch->hit`, unless another of its traps has. */
VERIFIED_ONCE int open_step(struct open_step *open, const struct scratch *scratch)
{
    if (!open || !scratch || open->is_open)
        return 0;
    for (int kind = 0; kind < GROUP_KINDS; kind++)
        open->groups[kind].slot = 0;
    __builtin_memcpy(open->registers, scratch->hit.registers.value, sizeof open->registers);
    open->snapshot_count = 0;
    open->is_open = true;
    return 0;
}

/* The registers of struct pt_regs that tell how a step has ended. */
struct step_end {
    uint64_t pc, sp;
    uint64_t outcome; /* an enum sequence_outcome, if the module has set it */
};

/* An exclusive instruction that is stepped breaks its sequence, unless the module finishes it. */
ALWAYS_INLINE void judge_exclusive(struct access_step *step, uint64_t outcome)
{
    const bool is_load = !arm64_is_exclusive_store(step->code);

    /* Without the module, kernel data is watched only if the kernel uses LSE. Its only exclusive
     * loads are then those that wait for a change, and have no store. */
    if (outcome >= SEQUENCE_OUTCOME_COUNT)
        outcome = is_load && (step->flags & STEP_IN_KERNEL) ? SEQUENCE_ENDS : SEQUENCE_BLOCKED;
    if (outcome == SEQUENCE_RETRIES)
        return;
    step->access = is_load * HIT_READ | (outcome == SEQUENCE_STORED) * HIT_WRITE;
    step->flags |= step->access ? STEP_HAS_RUN : 0;
    step->flags |= outcome == SEQUENCE_BLOCKED ? STEP_BLOCKED : 0;
}

/* Sets the flags in `scratch->step` that say what the step did. An interrupt or a signal handler
 * may have come in place of the instruction, which then traps again later. Both change the stack
 * pointer, which a branch never does. */
VERIFIED_ONCE int judge_step(struct scratch *scratch, const struct step_end *end, uint32_t kind)
{
    if (!scratch || !end)
        return 0;

    struct access_step *step = &scratch->step;
    uint64_t *registers = scratch->hit.registers.value;
    const bool is_at_next = end->pc == registers[ARM64_PC] + ARM64_INSN_SIZE;
    const bool is_same_frame = end->sp == registers[ARM64_SP];

    if (registers[ARM64_PSTATE] & ARM64_32_BIT_MODE) {
        step->flags |= STEP_BLOCKED | STEP_32_BIT;
    } else if (kind == GROUP_KERNEL_CODE) {
        step->flags |= is_at_next || is_same_frame ? STEP_HAS_RUN : 0;
    } else if (!arm64_is_exclusive(step->code)) {
        step->flags |= is_at_next ? STEP_HAS_RUN : 0;
    } else if (is_same_frame) {
        judge_exclusive(step, end->outcome);
        /* A whole sequence is one hit, at its store. */
        if (step->access & HIT_WRITE)
            registers[ARM64_PC] = end->pc - ARM64_INSN_SIZE;
    }
    return 0;
}
