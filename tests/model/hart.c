/* A model of one RISC-V hart, its triggers and its firmware. */
#include "tests/model/hart.h"

#include <stdlib.h>
#include <string.h>

enum { MCONTROL = 2, ICOUNT = 3, MCONTROL6 = 6 };
enum { LOAD = 1, STORE = 2, EXECUTE = 4, USER = 8, SUPERVISOR = 16, CHAIN = 1 << 11 };
enum { EQUAL, NAPOT, AT_LEAST, BELOW };
enum { ICOUNT_USER = 1 << 6, PENDING = 1 << 8, COUNT_ONE = 1 << 10, COUNT = 0x3fff << 10 };
enum { SBI_FAILED = -1 };

static unsigned field(uint64_t value, unsigned high, unsigned low)
{
    return value >> low & ((UINT64_C(2) << (high - low)) - 1);
}

static unsigned type_of(uint64_t tdata1)
{
    return field(tdata1, 63, 60);
}

static bool has_type(const struct model_design *design, unsigned type)
{
    return (type == MCONTROL6 && design->has_mcontrol6) ||
           (type == MCONTROL && design->has_mcontrol) || (type == ICOUNT && design->icount);
}

/* The registers are WARL: any value may be written, and a legal one is read back. */
static uint64_t legal(const struct model_design *design, uint64_t tdata1)
{
    const uint64_t type = tdata1 & (UINT64_C(15) << 60);
    unsigned match = field(tdata1, 10, 7);

    if (type_of(tdata1) == ICOUNT)
        return type | (tdata1 & ICOUNT_USER) |
               (design->icount == ICOUNT_WIRED_TO_ONE ? COUNT_ONE : tdata1 & COUNT);
    if (match == NAPOT ? !design->has_napot : !design->has_chain)
        match = EQUAL;
    return type | match << 7 | (tdata1 & (31 | (design->has_chain ? CHAIN : 0)));
}

static long install(struct model *model, unsigned count)
{
    const unsigned words = model->design.five_word_entries ? 5 : 4;
    unsigned index = 0;

    for (__u64 *entry = model->shared; count--; entry += words) {
        while (index < model->design.triggers && model->triggers[index].installed)
            index++;
        if (index == model->design.triggers || !has_type(&model->design, type_of(entry[1])))
            return SBI_FAILED;
        model->triggers[index].installed = true;
        model->triggers[index].written = entry[1];
        model->triggers[index].tdata1 = legal(&model->design, entry[1]);
        model->triggers[index].tdata2 = entry[2];
        model->triggers[index].modes = entry[1] & (USER | SUPERVISOR);
        entry[words == 5 ? 4 : 0] = index;
    }
    return 0;
}

static long firmware(struct dbtr *hart, enum dbtr_function function, __u64 first, __u64 second)
{
    struct model *model = (struct model *)hart;

    switch (function) {
    case DBTR_COUNT:
        return has_type(&model->design, type_of(first)) ? model->design.triggers : 0;
    case DBTR_INSTALL:
        return install(model, first);
    case DBTR_READ:
        if (model->design.reads == READS_FAIL || first + second >= model->design.triggers)
            return SBI_FAILED;
        model->shared[1] = model->design.reads == READS_STALE ? model->triggers[first].written
                                                              : model->triggers[first].tdata1;
        model->shared[2] = model->triggers[first].tdata2;
        return 0;
    case DBTR_ENABLE:
    case DBTR_DISABLE:
        for (unsigned i = 0; i < MODEL_MAX_TRIGGERS; i++) {
            if (!(second >> i & 1))
                continue;
            model->triggers[first + i].tdata1 &= ~model->triggers[first + i].modes;
            if (function == DBTR_ENABLE)
                model->triggers[first + i].tdata1 |= model->triggers[first + i].modes;
        }
        return 0;
    case DBTR_UNINSTALL:
        for (unsigned i = 0; i < MODEL_MAX_TRIGGERS; i++)
            if (second >> i & 1)
                memset(&model->triggers[first + i], 0, sizeof *model->triggers);
        return 0;
    default:
        return 0;
    }
}

void model_reset(struct model *model, const struct model_design *design)
{
    *model = (struct model){.dbtr = {.call = firmware, .memory = model->shared}, .design = *design};
}

/* Each byte of an access is compared, as the specification recommends. */
static bool matches(uint64_t tdata1, uint64_t tdata2, unsigned mode, unsigned access, uint64_t byte)
{
    const uint64_t ignored = tdata2 ^ (tdata2 + 1);

    if (type_of(tdata1) == ICOUNT || !(tdata1 & mode) || !(tdata1 & access))
        return false;
    switch (field(tdata1, 10, 7)) {
    case NAPOT:
        return (byte | ignored) == (tdata2 | ignored);
    case AT_LEAST:
        return byte >= tdata2;
    case BELOW:
        return byte < tdata2;
    default:
        return byte == tdata2;
    }
}

bool model_fires(const struct model *model, unsigned access, uint64_t address, unsigned size)
{
    const unsigned mode = model->is_supervisor ? SUPERVISOR : USER;

    if (model->is_supervisor && model->design.waits_for_interrupts_on && !model->has_interrupts_on)
        return false;
    for (uint64_t byte = address; byte < address + size; byte++) {
        bool so_far = true;

        for (unsigned i = 0; i < model->design.triggers; i++) {
            so_far &=
                matches(model->triggers[i].tdata1, model->triggers[i].tdata2, mode, access, byte);
            if (model->triggers[i].tdata1 & CHAIN)
                continue;
            if (so_far)
                return true;
            so_far = true;
        }
    }
    return false;
}

static void count(struct model *model)
{
    for (unsigned i = 0; i < model->design.triggers; i++) {
        uint64_t *tdata1 = &model->triggers[i].tdata1;

        if (type_of(*tdata1) != ICOUNT || !(*tdata1 & ICOUNT_USER) || !(*tdata1 & COUNT))
            continue;
        if ((*tdata1 & COUNT) == COUNT_ONE)
            *tdata1 |= PENDING;
        if (model->design.icount != ICOUNT_WIRED_TO_ONE)
            *tdata1 -= COUNT_ONE;
    }
}

static bool icount_fires(struct model *model)
{
    for (unsigned i = 0; i < model->design.triggers; i++) {
        uint64_t *tdata1 = &model->triggers[i].tdata1;

        if (type_of(*tdata1) != ICOUNT || !(*tdata1 & PENDING) ||
            model->design.icount == ICOUNT_NEVER_FIRES)
            continue;
        *tdata1 &= ~(PENDING | (model->design.icount == ICOUNT_WIRED_TO_ONE ? ICOUNT_USER : 0));
        model->icount_traps++;
        return true;
    }
    return false;
}

void model_trap(struct model *model)
{
    model->reserved = false;
    count(model);
}

static bool breakpoint(struct model *model, uint64_t tval)
{
    model->tval = tval;
    model_trap(model);
    return false;
}

static uint64_t get(const struct model *model, unsigned reg)
{
    return reg ? model->registers[reg] : 0;
}

static void put(struct model *model, unsigned reg, uint64_t value)
{
    if (reg)
        model->registers[reg] = value;
}

/* Loads are unsigned, and the only other atomic is amoadd. */
static bool access_memory(struct model *model, uint32_t insn)
{
    const unsigned opcode = field(insn, 6, 0), rd = field(insn, 11, 7);
    const unsigned size = 1U << field(insn, 13, 12), atomic = field(insn, 31, 27);
    const bool is_lr = opcode == 0x2f && atomic == 2, is_sc = opcode == 0x2f && atomic == 3;
    const unsigned access = opcode == 0x03 || is_lr   ? LOAD
                            : opcode == 0x23 || is_sc ? STORE
                                                      : LOAD | STORE;
    const int offset = (int32_t)insn >> 20;
    const uint64_t address =
        get(model, field(insn, 19, 15)) + (opcode == 0x03   ? offset
                                           : opcode == 0x23 ? (offset & ~31) + (int)rd
                                                            : 0);
    uint64_t held = 0;

    if (model_fires(model, access, address, size))
        return breakpoint(model, address);
    memcpy(&held, model->memory + address % MODEL_MEMORY, size);

    const uint64_t stored = get(model, field(insn, 24, 20)) + (access & LOAD ? held : 0);
    if ((access & STORE) && (!is_sc || model->reserved))
        memcpy(model->memory + address % MODEL_MEMORY, &stored, size);
    if (opcode != 0x23)
        put(model, rd, is_sc ? !model->reserved : held);
    if (is_lr || is_sc)
        model->reserved = is_lr;
    return true;
}

bool model_run(struct model *model)
{
    const uint64_t pc = model->registers[0];
    uint64_t next = pc + 4;
    uint32_t insn;

    if (icount_fires(model))
        return breakpoint(model, 0);
    memcpy(&insn, model->memory + pc % MODEL_MEMORY, sizeof insn);
    if (model_fires(model, EXECUTE, pc, 1))
        return breakpoint(model, pc);

    const uint64_t a = get(model, field(insn, 19, 15)), b = get(model, field(insn, 24, 20));
    switch (field(insn, 6, 0)) {
    case 0x13: /* addi */
        put(model, field(insn, 11, 7), a + ((int32_t)insn >> 20));
        break;
    case 0x63: /* beq, bne */
        if ((a == b) != field(insn, 12, 12))
            next = pc - (insn >> 31 ? 4096 : 0) +
                   (field(insn, 7, 7) << 11 | field(insn, 30, 25) << 5 | field(insn, 11, 8) << 1);
        break;
    case 0x0f: /* fence, and cbo.flush, which matches as a store */
        if (field(insn, 14, 12) == 2 && model_fires(model, STORE, a, 1))
            return breakpoint(model, a);
        break;
    case 0x73: /* ebreak */
        return breakpoint(model, pc);
    case 0x03:
    case 0x23:
    case 0x2f:
        if (!access_memory(model, insn))
            return false;
        break;
    default:
        abort();
    }
    model->registers[0] = next;
    count(model);
    return true;
}
