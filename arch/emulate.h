/* Works out what an instruction with one memory access would do, without running it. */
#pragma once

#include "arch/arch.h"

enum { EMULATED_MAX = 32, ELEMENTS_MAX = 16 };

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

/* The places that a scattered operand names. Each has the operand's size. */
struct elements {
    uint64_t addresses[ELEMENTS_MAX];
    uint8_t count;
    bool is_masked;
    uint16_t pending; /* a bit for each one that the instruction would access if it ran now */
};

/* Fills in `result` for an instruction whose one operand is scattered. Returns false for any other,
 * and if the addresses cannot be worked out. The vector registers may also be those from after the
 * instruction, which changes only `pending`. */
bool insn_find_elements(const struct arch *arch, const uint8_t *code, const struct insn *insn,
                        const struct machine_state *state, struct elements *result);
