/* Finds the CFI entry for an address, in .eh_frame or .debug_frame. */
#pragma once

#include "debuginfo/elf/module_internal.h"

struct cfi_entry {
    uint64_t start, end;
    struct span common, own; /* the instructions of the CIE and of the FDE */
    uint64_t code_factor, return_column;
    int64_t data_factor;
    bool is_signal_frame;
};

/* `address` is one in the file. The entry's instructions point into the module. */
bool cfi_find_entry(struct module *module, uint64_t address, struct cfi_entry *entry);
