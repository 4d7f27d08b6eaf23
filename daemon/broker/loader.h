/* Loading the fixed BPF program, once for each client. */
#pragma once

#include "base/error.h"

struct loaded_bpf {
    int program, table, ring;
};

enum bpf_entry { BPF_ON_SLOT, BPF_ON_UPROBE };

/* With `sibling`, the program shares that one's table and ring. */
MUST_USE struct error *loader_load(enum bpf_entry entry, const struct loaded_bpf *sibling,
                                   struct loaded_bpf **loaded);
void loader_free(struct loaded_bpf *loaded);
