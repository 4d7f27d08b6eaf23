/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that reads the kernel's own stack and memory, for watches on them. */
#pragma once

#include "daemon/bpf/scratch.bpf.h"

ALWAYS_INLINE void unwind_kernel(void *context, struct scratch *scratch)
{
    const long size =
        bpf_get_stack(context, scratch->hit.stack_bytes, KERNEL_FRAMES_MAX * sizeof(uint64_t), 0);

    scratch->used = size > 0 ? size : 0;
    scratch->hit.stacks[0] = (struct stack_piece){.size = scratch->used};
    scratch->hit.stacks[1] = (struct stack_piece){0};
}

ALWAYS_INLINE void peek_kernel(struct bpf_peek *peek)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    union value value = {0};

    peek->stack = (uint64_t)BPF_CORE_READ(task, stack);
    peek->failed =
        bpf_probe_read_kernel(&value, bounded(peek->size, VALUE_MAX), (const void *)peek->address);
    value_copy(&peek->value, &value);
}
