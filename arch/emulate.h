/* Works out what an instruction with one memory access would do, without running it. */
#pragma once

#include "arch/arch.h"

enum { EMULATED_MAX = 32 };

/* A thread that is about to run an instruction. */
struct machine_state {
    const struct registers *registers;
    const struct memory *memory;
    /* Reads the first `size` bytes of a register set, by its ELF note type. Returns false if the
     * thread has no such set. */
    bool (*read_set)(const void *thread, unsigned type, void *bytes, size_t size);
    const void *thread;
};

struct emulation {
    uint64_t address;
    uint32_t size;
    bool reads, writes;
    uint8_t bytes[EMULATED_MAX]; /* what it writes */
    struct registers registers;  /* afterwards */
};

/* Fills in `result`. Returns false unless every effect of the instruction is known. `code` holds
 * the bytes that `insn` was decoded from. */
bool insn_emulate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                  const struct machine_state *state, struct emulation *result);
