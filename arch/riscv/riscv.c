/* Describes RISC-V: its registers, calling conventions, slots and decoder. Register names and DWARF
 * columns are from the psABI. */
#include "arch/riscv/riscv.h"

#include <elf.h>
#include <linux/hw_breakpoint.h>

#include "arch/insn_builder.h"
#include "arch/riscv/tables.h"
#include "arch/slots.h"
#include "arch/syscalls.h"
#include "base/memory.h"

enum { LOAD_FP = 0x07, STORE_FP = 0x27, OP_V = 0x57, OP_VE = 0x77 };

static const struct register_info register_table[RISCV_REGISTER_COUNT] = {
    {"pc", .dwarf = -1},
    {"ra", .dwarf = 1},
    {"sp", 2, .preserved = true},
    {"gp", 3, .preserved = true},
    {"tp", 4, .preserved = true},
    {"t0", .dwarf = 5},
    {"t1", .dwarf = 6},
    {"t2", .dwarf = 7},
    {"s0", 8, .preserved = true},
    {"s1", 9, .preserved = true},
    {"a0", .dwarf = 10},
    {"a1", .dwarf = 11},
    {"a2", .dwarf = 12},
    {"a3", .dwarf = 13},
    {"a4", .dwarf = 14},
    {"a5", .dwarf = 15},
    {"a6", .dwarf = 16},
    {"a7", .dwarf = 17},
    {"s2", 18, .preserved = true},
    {"s3", 19, .preserved = true},
    {"s4", 20, .preserved = true},
    {"s5", 21, .preserved = true},
    {"s6", 22, .preserved = true},
    {"s7", 23, .preserved = true},
    {"s8", 24, .preserved = true},
    {"s9", 25, .preserved = true},
    {"s10", 26, .preserved = true},
    {"s11", 27, .preserved = true},
    {"t3", .dwarf = 28},
    {"t4", .dwarf = 29},
    {"t5", .dwarf = 30},
    {"t6", .dwarf = 31},
    {"vl", -1, .internal = true},
    {"vlenb", -1, .internal = true},
};

static const int8_t arguments[] = {10, 11, 12, 13, 14, 15, 16, 17, REGISTER_NONE};

static const struct linkage linkage = {
    .global_pointer = RISCV_GP,
    .global_pointer_symbol = "__global_pointer$",
    .thread_offset = R_RISCV_TLS_TPREL64,
    .thread_module = R_RISCV_TLS_DTPMOD64,
    .block_bias = 0x800,
    .kernel_task = RISCV_TP,
    .kernel_cpu = REGISTER_NONE,
};

static const struct signal_frame signal_frame = {
    .code = {0x93, 0x08, 0xb0, 0x08, 0x73, 0x00, 0x00, 0x00}, /* li a7,139; ecall */
    .code_size = 8,
    .registers = 128 + 176, /* siginfo, then uc_mcontext */
    .register_count = 32,
};

static bool is_compressed(uint32_t word)
{
    return (word & 3) != 3;
}

/* No ratified instruction is longer than four bytes. */
static size_t length(const uint8_t *code, size_t size)
{
    if (size < 2 || (code[0] & 0x1f) == 0x1f)
        return 0;
    return is_compressed(code[0]) ? 2 : table_word_length(code, size);
}

static const struct table *table_for(uint32_t word)
{
    const unsigned opcode = bits_of(word, 0, 7), width = bits_of(word, 12, 3);

    if (is_compressed(word))
        return &riscv_compressed_table;
    if (opcode == OP_V || opcode == OP_VE ||
        ((opcode == LOAD_FP || opcode == STORE_FP) && (width == 0 || width > 4)))
        return &riscv_vector_table;
    return &riscv_base_table;
}

static bool decode(UNUSED struct decoder *decoder, const uint8_t *code, size_t size,
                   uint64_t address, struct insn *insn)
{
    insn_begin(insn, address, length(code, size));
    const uint32_t word = bytes_load(code, insn->length, false);

    return insn->length && table_decode(table_for(word), &arch_riscv64, word, insn);
}

static void format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX])
{
    const uint32_t word = bytes_load(code, insn->length, false);

    table_format(table_for(word), decoder, word, code, insn, text);
}

static bool is_taken(uint32_t word, const struct registers *registers)
{
    if (is_compressed(word))
        return (registers->value[RISCV_S0 + bits_of(word, 7, 3)] != 0) == bits_of(word, 13, 1);

    const unsigned first = bits_of(word, 15, 5), second = bits_of(word, 20, 5);
    const uint64_t a = first ? registers->value[first] : 0;
    const uint64_t b = second ? registers->value[second] : 0;
    const bool tests[] = {a == b, false, (int64_t)a < (int64_t)b, a < b};

    return tests[bits_of(word, 13, 2)] != bits_of(word, 12, 1);
}

static bool next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    return insn_next_pc(&arch_riscv64, insn, registers, memory, is_taken, next);
}

static const char *syscall_name(long number)
{
    return native_syscall_name(&arch_riscv64, number);
}

/* The register sets for slots have been proposed, but are in no released kernel. */
enum { VECTOR_SET = 0x901, CODE_SLOT_SET = 0x904, DATA_SLOT_SET = 0x905 };

/* The other fields stay 0: an equal match of the address, before the access, with no chain. */
static uint32_t encode_slot(const struct slot_range *range, bool reads, bool writes,
                            uint64_t *address)
{
    enum { SIZE_SHIFT = 4, TYPE_SHIFT = 14 };

    *address = range->address;
    return (range->size ? reads * HW_BREAKPOINT_R | writes * HW_BREAKPOINT_W : HW_BREAKPOINT_X)
               << TYPE_SHIFT |
           (range->size ?: 4) << SIZE_SHIFT;
}

static const struct register_source sources[] = {
    {RISCV_VL, VECTOR_SET, .offset = 8, .size = 8, .is_vector_length = true},
    {RISCV_VLENB, VECTOR_SET, .offset = 32, .size = 8, .is_vector_length = true},
    {0},
};

static const struct call_convention calls = {
    .code = {0x73, 0x00, 0x00, 0x00}, /* ecall */
    .code_size = 4,
    .number = RISCV_A7,
    .arguments = {10, 11, 12, 13, 14, 15},
    .entered_number = RISCV_A7,
    .lost_set = VECTOR_SET,
};

const struct arch arch_riscv64 = {
    .name = "riscv64",
    .elf_machine = EM_RISCV,
    .word_size = 8,
    .char_is_unsigned = true,
    .fp_banks = {{NT_PRFPREG, 0, 32, 32, 8}},
    .tls = {.vector = -16},
    .linkage = &linkage,
    .registers = register_table,
    .register_count = RISCV_REGISTER_COUNT,
    .sources = sources,
    .pc = RISCV_PC,
    .sp = RISCV_SP,
    .fp = RISCV_S0,
    .link = RISCV_RA,
    .thread_pointer = RISCV_TP,
    .result = RISCV_A0,
    .arguments = arguments,
    .breakpoint = {0x02, 0x90}, /* c.ebreak, which fits over any instruction */
    .breakpoint_size = 2,
    .slots = {.max_size = 8,
              .has_read_only = true,
              .has_module = true,
              .code_set = CODE_SLOT_SET,
              .data_set = DATA_SLOT_SET,
              .encode = encode_slot},
    .frame_chain = {.caller_fp = -16, .return_address = -8, .cfa = 0},
    .signal_frame = &signal_frame,
    .splits_addresses = true,
    .ignored_target_bits = 1,
    .length = length,
    .decode = decode,
    .format = format,
    .next_pc = next_pc,
    .signal_sp_offset = 176,
    .calls = &calls,
    .syscall_name = syscall_name,
};
