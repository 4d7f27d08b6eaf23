/* A model of one RISC-V hart: a few instructions, the trigger registers of the Debug
 * Specification 1.0, and firmware that offers them through SBI DBTR. It shares no code with
 * arch/riscv, and has what no emulator does: icount, NAPOT, chains, and faulty firmware. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/riscv/kmod/dbtr.h"

enum { MODEL_MEMORY = 0x4000, MODEL_MAX_TRIGGERS = 8 };

enum model_icount { ICOUNT_ABSENT, ICOUNT_COUNTS, ICOUNT_WIRED_TO_ONE, ICOUNT_NEVER_FIRES };
enum model_reads { READS_TRUE, READS_STALE, READS_FAIL };

struct model_design {
    unsigned triggers;
    bool has_mcontrol6, has_mcontrol, has_napot, has_chain;
    enum model_icount icount;
    enum model_reads reads;
    bool five_word_entries;
    bool waits_for_interrupts_on; /* no trigger fires in supervisor mode while SIE is 0 */
};

struct model {
    struct dbtr dbtr; /* first, so that the firmware finds the rest */
    __u64 shared[64];
    struct model_design design;
    struct {
        bool installed;
        uint64_t written, tdata1, tdata2;
        uint64_t modes; /* the u and s bits, which the firmware saves for enabling */
    } triggers[MODEL_MAX_TRIGGERS];

    __u64 registers[32]; /* the pc, then x1 to x31 */
    uint8_t memory[MODEL_MEMORY];
    bool reserved;
    bool is_supervisor, has_interrupts_on;
    uint64_t tval;
    unsigned icount_traps;
};

/* Leaves `dbtr` ready for dbtr_start. */
void model_reset(struct model *model, const struct model_design *design);

/* The kernel sees the same memory at this address. */
#define MODEL_KERNEL UINT64_C(0xffffffff80000000)

/* Whether a trigger would fire on that access, in the hart's present mode. */
bool model_fires(const struct model *model, unsigned access, uint64_t address, unsigned size);
/* Tries one instruction. False if it raised a breakpoint exception instead, with `tval`. */
bool model_run(struct model *model);
/* A trap of any kind. */
void model_trap(struct model *model);
