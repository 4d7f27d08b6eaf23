/* Turns the records of the BPF program or the RISC-V module into hits. A record that a later one
 * may replace or explain is held back. */
#pragma once

#include "daemon/engine/bpf/renewal_timer.h"
#include "daemon/engine/syscall_effect.h"
#include "daemon/ipc/shared_maps.h"

/* The worker's own part of one entry in the shared table. */
struct table_entry {
    struct probe *probe;
    /* A record that is held back: the latest trap of a copy by the kernel, which a later trap
     * replaces; or a change that was found after a system call, which a late trap may yet
     * explain. */
    struct hit_event *held;
    enum syscall_effect effect;    /* what that call can have done to the bytes */
    struct renewal_timer *renewal; /* NULL until the process has forked */
};

struct delivery {
    struct decoder *decoder;
    bool is_of_module;
    struct table_entry entries[BPF_PROBES_MAX];
    uint32_t used, held_count;
};

/* Delivers the record, drops it, or holds back a copy. It may change `hit`. */
void delivery_take(struct delivery *delivery, struct table_entry *entry, struct hit_event *hit);
/* Releases the entry's held record, if it has one. */
void delivery_release(struct delivery *delivery, struct table_entry *entry);
/* Releases the held records of thread `tid`, and those older than `time`. */
void delivery_release_all(struct delivery *delivery, pid_t tid, uint64_t time);
