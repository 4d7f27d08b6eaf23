/* Places uprobes, which run our BPF program at an instruction of a mapped file. */
#pragma once

#include "daemon/broker/authorized_target.h"
#include "daemon/ipc/broker_request.h"

/* Reads the bytes that a uprobe at `address` would run. Those past the file's end are zero. */
MUST_USE struct error *uprobe_read_code(const struct authorized_target *target, uint64_t address,
                                        uint8_t code[VALUE_MAX]);

/* The value that the BPF program must be loaded with, as its expected attach type. */
int uprobe_attach_type(void);

/* The uprobe lasts until the caller closes `*link`. `cookie` is passed to the program. */
MUST_USE struct error *uprobe_open(const struct peer *peer, const struct authorized_target *target,
                                   uint64_t address, int program, uint64_t cookie, int *link);

/* Opens a disabled event, which keeps the uprobes at `address` in the memory of this thread.
 *
 * Whenever a uprobe on an instruction ends, the kernel takes the breakpoint out of every process
 * that no other one claims. It finds the process of ours through the main thread, which may have
 * exited. */
MUST_USE struct error *uprobe_pin(const struct peer *peer, const struct authorized_target *target,
                                  uint64_t address, pid_t tid, int *event);
