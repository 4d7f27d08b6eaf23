/* The worker's side of the BPF program: its table of probes, and the ring buffer of their hits.
 * The RISC-V kernel module has a table and a ring of the same kind. */
#pragma once

#include "daemon/engine/probe.h"
#include "daemon/ipc/shared_maps.h"

/* The caller keeps both descriptors. */
struct reader_memory {
    int table, ring;
    uint64_t table_offset, ring_size;
    bool is_of_module;
};

MUST_USE struct error *bpf_reader_new(struct engine_host *host, const struct reader_memory *memory,
                                      struct bpf_reader **reader);
/* Sets `host->bpf`, which the host then owns. The first call has the broker load the program; if
 * that fails, later calls return the same error. */
MUST_USE struct error *bpf_reader_open(struct engine_host *host);
void bpf_reader_free(struct bpf_reader *reader);

/* Moves the probe's state into the shared table, and sets `*index` to its entry there. */
MUST_USE struct error *bpf_reader_add(struct bpf_reader *reader, struct probe *probe,
                                      uint32_t *index);
/* Call once the probe is armed. Brings its old value up to date, and lets its hits through. */
void bpf_reader_start(struct probe *probe);
/* Call once no more traps can come. Delivers the probe's last hits, and moves its state back.
 * `traps` is the kernel's count of traps: those that the program never saw are counted as lost. */
void bpf_reader_remove(struct bpf_reader *reader, uint32_t index, uint64_t traps);

/* Delivers every record in the ring. `returned` is a thread that is known to be in no system call,
 * so that its kernel copy is complete; or 0. */
void bpf_reader_drain(struct bpf_reader *reader, pid_t returned);
/* A copy by the kernel is held back in case it goes on. This delivers the probe's, if the patched
 * store at `position` came after it. */
void bpf_reader_release_before(struct bpf_reader *reader, const struct probe *probe,
                               uint64_t position);
