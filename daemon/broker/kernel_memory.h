/* Reads kernel memory for system-wide watches, and refuses addresses that are unsafe to watch. */
#pragma once

#include "daemon/broker/bpf_dispatch.h"

/* `size` is at most VALUE_MAX, and 0 for code. The error says why the address is refused. */
MUST_USE struct error *kernel_memory_read(struct bpf_dispatch *dispatch, uint64_t address,
                                          uint64_t size, uint8_t *bytes);
/* Refuses a system-wide slot, on a user or a kernel address, that this kernel could not step a
 * thread past without harm. */
MUST_USE struct error *kernel_memory_check_slot(struct bpf_dispatch *dispatch, uint64_t address,
                                                uint64_t size);
