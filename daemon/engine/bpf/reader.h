/* The worker's side of the BPF program: its table of probes, and reading its ring. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/ipc/shared_maps.h"

/* Loads the program at the first call. */
MUST_USE struct error *bpf_reader_open(struct engine_host *host);
void bpf_reader_free(struct bpf_reader *reader);

/* Moves the probe's state into the table. */
MUST_USE struct error *bpf_reader_add(struct bpf_reader *reader, struct probe *probe,
                                      uint32_t *index);
/* Once no trap can come: delivers its last hits, and moves the state back. `traps` is the kernel's
 * count; those that the program never saw are lost. */
void bpf_reader_remove(struct bpf_reader *reader, uint32_t index, uint64_t traps);

/* Delivers what is in the ring. `returned` is a thread that is in no system call, or 0. */
void bpf_reader_drain(struct bpf_reader *reader, pid_t returned);
