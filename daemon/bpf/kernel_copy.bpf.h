/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of the BPF program that joins the traps of one copy by the kernel, which can trap once
 * for each byte or word. */
#pragma once

#include "daemon/bpf/scratch.bpf.h"

enum { KERNEL_COPY_NS = 10000000 };

VERIFIED_ONCE uint64_t hash_thread_state(const struct hit_event *hit)
{
    if (!hit)
        return 0;

    uint64_t hash = hit->tid;

    for (int i = 0; i < port.trapped_registers; i++)
        hash = (hash ^ hash >> 29 ^ hit->registers.value[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

/* Works out whether this trap belongs to the same copy by the kernel as the last one. `cursor` is
 * the address that the copy has got to. */
VERIFIED_ONCE int follow_copy(const struct scratch *scratch, struct bpf_probe *probe,
                              uint64_t cursor)
{
    if (!scratch || !probe)
        return 0;

    struct kernel_copy *copy = &probe->copy;
    const uint64_t time = scratch->hit.event.time;
    const uint64_t caller = hash_thread_state(&scratch->hit);

    if (caller != copy->caller || cursor <= copy->cursor ||
        cursor - probe->state.address + 64 > probe->state.size + 128 ||
        time - copy->time > KERNEL_COPY_NS)
        copy->reported = false;
    copy->caller = caller;
    copy->cursor = cursor;
    copy->time = time;
    return 0;
}

/* All traps of one copy by the kernel get the old value of the first. */
ALWAYS_INLINE void join_copy(struct bpf_probe *probe, struct hit_event *hit)
{
    if (!(hit->flags & HIT_KERNEL)) {
        probe->copy.reported = false;
    } else if (probe->copy.reported) {
        hit->flags |= HIT_CONTINUES;
        value_copy(&hit->old, &probe->copy.old);
    } else {
        probe->copy.reported = true;
        value_copy(&probe->copy.old, &hit->old);
    }
}
