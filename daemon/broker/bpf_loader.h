/* Loads the BPF programs that are built into the daemon, and creates their maps. The caller owns
 * every descriptor that it gets. */
#pragma once

#include <stdint.h>

#include "base/socket.h"

struct bpf_maps {
    int dispatch, tables, rings;
    int spare_table; /* the template for `tables`; the first client gets it as its table */
};

MUST_USE struct error *bpf_loader_make_maps(struct bpf_maps *maps);
void bpf_loader_close_maps(const struct bpf_maps *maps);
MUST_USE struct error *bpf_loader_make_table(int *table);
MUST_USE struct error *bpf_loader_make_ring(uint32_t size, int *ring);

enum bpf_entry {
    BPF_ON_SLOT,
    BPF_ON_THREAD_QUERY,
    BPF_ON_OWNER_QUERY,
    BPF_ON_CALL_QUERY,
    BPF_AFTER_CALL,
    BPF_ON_SIGNAL,
    BPF_ON_UPROBE,
    BPF_ON_PEEK,
    BPF_ON_SIGNAL_SENT,
    BPF_BEFORE_TRACED_CALL,
    BPF_AFTER_TRACED_CALL,
    BPF_ENTRY_COUNT
};

/* `programs[entry]` gets the program, and then the links that keep its helpers on kernel functions.
 * The entries before BPF_ON_UPROBE are loaded together, since each load has to read the kernel's
 * BTF. So are the last three. */
MUST_USE struct error *bpf_loader_load(enum bpf_entry entry, const struct bpf_maps *maps,
                                       struct fd_list programs[BPF_ENTRY_COUNT]);
