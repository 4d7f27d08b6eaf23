/* Describes arm64: its registers, calling conventions, slots and decoder. DWARF columns are from
 * "DWARF for the Arm 64-bit Architecture". */
#include "arch/arm64/arm64.h"

#include <elf.h>

#include "arch/arm64/tables.h"
#include "arch/arm64/trap.h"
#include "arch/insn_builder.h"
#include "arch/slots.h"
#include "arch/syscalls.h"
#include "base/memory.h"

static const struct register_info register_table[ARM64_REGISTER_COUNT] = {
    {"x0", .dwarf = 0},
    {"x1", .dwarf = 1},
    {"x2", .dwarf = 2},
    {"x3", .dwarf = 3},
    {"x4", .dwarf = 4},
    {"x5", .dwarf = 5},
    {"x6", .dwarf = 6},
    {"x7", .dwarf = 7},
    {"x8", .dwarf = 8},
    {"x9", .dwarf = 9},
    {"x10", .dwarf = 10},
    {"x11", .dwarf = 11},
    {"x12", .dwarf = 12},
    {"x13", .dwarf = 13},
    {"x14", .dwarf = 14},
    {"x15", .dwarf = 15},
    {"x16", .dwarf = 16},
    {"x17", .dwarf = 17},
    {"x18", .dwarf = 18},
    {"x19", 19, .preserved = true},
    {"x20", 20, .preserved = true},
    {"x21", 21, .preserved = true},
    {"x22", 22, .preserved = true},
    {"x23", 23, .preserved = true},
    {"x24", 24, .preserved = true},
    {"x25", 25, .preserved = true},
    {"x26", 26, .preserved = true},
    {"x27", 27, .preserved = true},
    {"x28", 28, .preserved = true},
    {"x29", 29, .preserved = true},
    {"x30", .dwarf = 30},
    {"sp", 31, .preserved = true},
    {"pc", .dwarf = 32},
    {"cpsr", .dwarf = -1},
    {"tpidr", 36, .preserved = true},
    {"vg", 46, .internal = true},
    {"sp_el0", -1, .internal = true},
    {"tpidr_el1", -1, .internal = true},
};

static const int8_t arguments[] = {0, 1, 2, 3, 4, 5, 6, 7, REGISTER_NONE};

static const struct linkage linkage = {
    .global_pointer = REGISTER_NONE,
    .thread_offset = R_AARCH64_TLS_TPREL,
    .thread_module = R_AARCH64_TLS_DTPMOD,
    .thread_descriptor = R_AARCH64_TLSDESC,
    .kernel_task = ARM64_SP_EL0,
    .kernel_cpu = ARM64_TPIDR_EL1,
};

static const struct signal_frame signal_frame = {
    .code = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4}, /* mov x8,#139; svc #0 */
    .code_size = 8,
    .registers = 128 + 176 + 8, /* siginfo, then uc_mcontext, past the fault address */
    .register_count = ARM64_PSTATE + 1,
};

static const struct table *table_for(uint32_t word)
{
    if ((word & 0x0a000000) == 0x08000000)
        return &arm64_memory_table;
    return (word & 0x1e000000) == 0x04000000 ? &arm64_sve_table : &arm64_base_table;
}

static bool decode(UNUSED struct decoder *decoder, const uint8_t *code, size_t size,
                   uint64_t address, struct insn *insn)
{
    insn_begin(insn, address, table_word_length(code, size));
    const uint32_t word = bytes_load(code, insn->length, false);

    return insn->length && table_decode(table_for(word), &arch_arm64, word, insn);
}

static void format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX])
{
    const uint32_t word = bytes_load(code, insn->length, false);

    table_format(table_for(word), decoder, word, code, insn, text);
}

static bool flags_hold(unsigned condition, uint64_t pstate)
{
    const bool n = bits_of(pstate, 31, 1), z = bits_of(pstate, 30, 1);
    const bool c = bits_of(pstate, 29, 1), v = bits_of(pstate, 28, 1);
    const bool tests[] = {z, c, n, v, c && !z, n == v, n == v && !z};

    return condition / 2 == COUNT_OF(tests) || tests[condition / 2] != condition % 2;
}

static bool is_taken(uint32_t word, const struct registers *registers)
{
    if (bits_of(word, 30, 1))
        return flags_hold(bits_of(word, 0, 4), registers->value[ARM64_PSTATE]);

    const unsigned tested = bits_of(word, 0, 5), is_wide = bits_of(word, 31, 1);
    uint64_t value = tested == ARM64_SP ? 0 : registers->value[tested];

    if (bits_of(word, 25, 1))
        value = bits_of(value, 32 * is_wide + bits_of(word, 19, 5), 1);
    else if (!is_wide)
        value = (uint32_t)value;
    return (value != 0) == bits_of(word, 24, 1);
}

static bool next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    return insn_next_pc(&arch_arm64, insn, registers, memory, is_taken, next);
}

static const struct call_convention calls = {
    .code = {0x01, 0x00, 0x00, 0xd4}, /* svc #0 */
    .code_size = 4,
    .number = ARM64_X8,
    .arguments = {0, 1, 2, 3, 4, 5},
    .entered_number = REGISTER_NONE,
    .number_set = NT_ARM_SYSTEM_CALL,
    .lost_set = NT_ARM_SVE,
};

static const char *syscall_name(long number)
{
    return native_syscall_name(&arch_arm64, number);
}

/* Encodes DBGWCR or DBGBCR: the mask of bytes within the doubleword, the kinds of access, user
 * mode, and the enable bit. */
static uint32_t encode_slot(const struct slot_range *range, bool reads, bool writes,
                            uint64_t *address)
{
    enum { ON = 1, USER = 2 << 1, LOADS = 1 << 3, STORES = 2 << 3, BYTES_SHIFT = 5 };
    const unsigned offset = range->size ? range->address % 8 : 0;
    const uint32_t bytes = ((1U << (range->size ?: 4)) - 1) << offset;

    *address = range->address - offset;
    return bytes << BYTES_SHIFT | (range->size ? reads * LOADS | writes * STORES : 0) | USER | ON;
}

static const struct register_source sources[] = {
    {ARM64_TPIDR, NT_ARM_TLS, .size = 8},
    {ARM64_VG, NT_ARM_SVE, .offset = 8, .size = 2, .shift = 3, .is_vector_length = true},
    {0},
};

const struct arch arch_arm64 = {
    .name = "arm64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .char_is_unsigned = true,
    .fp_banks = {{NT_PRFPREG, 0, 64, 32, 16}},
    .tls = {.control_block = 16},
    .linkage = &linkage,
    .registers = register_table,
    .register_count = ARM64_REGISTER_COUNT,
    .sources = sources,
    .pc = ARM64_PC,
    .sp = ARM64_SP,
    .fp = ARM64_FP,
    .link = ARM64_LR,
    .thread_pointer = ARM64_TPIDR,
    .result = ARM64_X0,
    .arguments = arguments,
    .breakpoint = {0x00, 0x00, 0x20, 0xd4}, /* brk #0 */
    .breakpoint_size = 4,
    .has_hardware_step = true,
    .slots = {.max_size = 8,
              .has_read_only = true,
              .kernel_step = {ARM64_PSTATE, 1 << 21},
              .code_set = NT_ARM_HW_BREAK,
              .data_set = NT_ARM_HW_WATCH,
              .encode = encode_slot},
    .frame_chain = {CHAIN_FLOATING, .caller_fp = 0, .return_address = 8, .cfa = 16},
    .signal_frame = &signal_frame,
    .sframe = {2, ARM64_FP},
    .tag_bits = 16, /* every bit above a 48-bit address */
    .length = table_word_length,
    .decode = decode,
    .allows_uprobe = arm64_allows_uprobe,
    .format = format,
    .next_pc = next_pc,
    .signal_sp_offset = ARM64_SIGNAL_SP_OFFSET,
    .data_flow = &arm64_data_flow,
    .calls = &calls,
    .syscall_name = syscall_name,
};
