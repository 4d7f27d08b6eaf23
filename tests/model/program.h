/* Writes small programs for the model, and gives the module's code their memory. */
#pragma once

#include <string.h>

#include "arch/riscv/kmod/flow.h"
#include "tests/model/hart.h"

enum { CODE = 0x100, HANDLER = 0x800, DATA = 0x2000, ROUNDS = 40, HITS_MAX = 8 * ROUNDS };
enum { ZERO, SP = 2, BASE = 5, LEFT, VALUE, FAILED, OTHER };

#define I_TYPE(op, f3, rd, rs1, imm)                                                               \
    ((op) | (rd) << 7 | (f3) << 12 | (rs1) << 15 | ((uint32_t)(imm) & 0xfff) << 20)
#define ADDI(rd, rs1, imm) I_TYPE(0x13, 0, rd, rs1, imm)
#define LD(rd, offset) I_TYPE(0x03, 3, rd, BASE, offset)
#define STORE(log_size, rs2, offset) I_TYPE(0x23, log_size, offset, BASE, rs2)
#define ATOMIC(op, rd, rs2) I_TYPE(0x2f, 3, rd, BASE, (op) << 7 | (rs2))
#define BNE(rs1, rs2, by)                                                                          \
    I_TYPE(0x63, 1, ((by) & 30) | ((by) < 0), rs1, ((uint32_t)(by) & 0xfe0) | (rs2))
#define BEQ(rs1, rs2, by) (BNE(rs1, rs2, by) & ~0x1000)
#define CBO_FLUSH I_TYPE(0x0f, 2, ZERO, BASE, 2)
/* Ends a program of `length` instructions that runs ROUNDS times. */
#define REPEAT(length) ADDI(LEFT, LEFT, -1), BNE(LEFT, ZERO, -4 * ((length) + 1)), EBREAK

static struct model model;

static uint8_t *find_bytes(__u64 address, unsigned size)
{
    address -= model.is_supervisor ? MODEL_KERNEL : 0;
    return address <= MODEL_MEMORY - size ? model.memory + address : NULL;
}

/* The module runs in supervisor mode, with interrupts off. A trigger that fired on one of its own
 * accesses would call it again. */
static bool copy_bytes(__u64 address, void *buffer, unsigned size, unsigned access)
{
    uint8_t *bytes = find_bytes(address, size);
    const bool had_interrupts_on = model.has_interrupts_on;

    model.has_interrupts_on = false;
    assert_false(model.is_supervisor && model_fires(&model, access, address, size));
    model.has_interrupts_on = had_interrupts_on;
    if (bytes)
        memcpy(access == SDTRIG_LOAD ? buffer : bytes, access == SDTRIG_LOAD ? bytes : buffer,
               size);
    return bytes;
}

static bool read_memory(__u64 address, void *buffer, unsigned size)
{
    return copy_bytes(address, buffer, size, SDTRIG_LOAD);
}

static bool load_word(__u64 address, unsigned size, __u64 *value)
{
    *value = 0;
    return read_memory(address, value, size);
}

static bool store_word(__u64 address, unsigned size, __u64 value)
{
    return copy_bytes(address, &value, size, SDTRIG_STORE);
}

static bool compare_swap(__u64 address, unsigned size, __u64 *held, __u64 value)
{
    const __u64 expected = *held;

    return load_word(address, size, held) &&
           (*held != expected || store_word(address, size, value));
}

static const struct thread_state interpreted = {model.registers, read_memory, load_word, store_word,
                                                compare_swap};

static uint64_t word(unsigned offset)
{
    uint64_t value;

    memcpy(&value, model.memory + DATA + offset, sizeof value);
    return value;
}
