/* Describes ppc64: ELFv2 in little-endian order, and ELFv1 in big-endian order. */
#include "arch/ppc64/ppc64.h"

#include <elf.h>

#include "arch/decoder.h"
#include "arch/insn_builder.h"
#include "arch/ppc64/tables.h"
#include "arch/syscalls.h"

enum { PREFIX = 1, EXTENDED = 31, LMW = 46, STMW = 47, LSWX = 533, LSWI = 597 };
/* The vectors of sc and scv in `trap`, whose low bits are flags. sc fails by setting CR0.SO. */
enum { TRAP_SC = 0xc00, TRAP_SCV = 0x3000, TRAP_FLAGS = 0x1f, CR0_SO = 1 << 28 };

/* The kernel's signal frames keep nip in column 67, and compilers save all of cr as cr2's. */
static const struct register_info register_table[PPC64_REGISTER_COUNT] = {
    {"r0", .dwarf = 0},
    {"r1", 1, .preserved = true},
    {"r2", 2, .preserved = true},
    {"r3", .dwarf = 3},
    {"r4", .dwarf = 4},
    {"r5", .dwarf = 5},
    {"r6", .dwarf = 6},
    {"r7", .dwarf = 7},
    {"r8", .dwarf = 8},
    {"r9", .dwarf = 9},
    {"r10", .dwarf = 10},
    {"r11", .dwarf = 11},
    {"r12", .dwarf = 12},
    {"r13", 13, .preserved = true},
    {"r14", 14, .preserved = true},
    {"r15", 15, .preserved = true},
    {"r16", 16, .preserved = true},
    {"r17", 17, .preserved = true},
    {"r18", 18, .preserved = true},
    {"r19", 19, .preserved = true},
    {"r20", 20, .preserved = true},
    {"r21", 21, .preserved = true},
    {"r22", 22, .preserved = true},
    {"r23", 23, .preserved = true},
    {"r24", 24, .preserved = true},
    {"r25", 25, .preserved = true},
    {"r26", 26, .preserved = true},
    {"r27", 27, .preserved = true},
    {"r28", 28, .preserved = true},
    {"r29", 29, .preserved = true},
    {"r30", 30, .preserved = true},
    {"r31", 31, .preserved = true},
    {"pc", .dwarf = 67},
    {"msr", -1, .internal = true},
    {"orig_r3", -1, .internal = true},
    {"ctr", .dwarf = 66},
    {"lr", .dwarf = 65},
    {"xer", .dwarf = 76},
    {"cr", .dwarf = 70},
    {"softe", -1, .internal = true},
    {"trap", -1, .internal = true},
    {"dar", -1, .internal = true},
    {"dsisr", -1, .internal = true},
    {"result", -1, .internal = true},
};

static const int8_t arguments[] = {3, 4, 5, 6, 7, 8, 9, 10, REGISTER_NONE};

static uint8_t local_entry(uint8_t other)
{
    return PPC64_LOCAL_ENTRY_OFFSET(other);
}

static const struct linkage linkage = {
    .global_pointer = PPC64_TOC,
    .thread_offset = R_PPC64_TPREL64,
    .thread_module = R_PPC64_DTPMOD64,
    .block_bias = 0x8000,
    .canary = -0x7010,
    .kernel_task = REGISTER_NONE,
    .kernel_cpu = REGISTER_NONE,
    .local_entry = local_entry,
};

static size_t length(const uint8_t *code, size_t size, bool big_endian)
{
    if (size < 4)
        return 0;
    if (bits_of(bytes_load(code, 4, big_endian), 26, 6) != PREFIX)
        return 4;
    return size < 8 ? 0 : 8;
}

static size_t little_length(const uint8_t *code, size_t size)
{
    return length(code, size, false);
}

static size_t big_length(const uint8_t *code, size_t size)
{
    return length(code, size, true);
}

static uint64_t word_of(const struct arch *arch, const uint8_t *code, size_t size)
{
    const uint64_t first = bytes_load(code, 4, arch->big_endian);

    return size == 4 ? first : first << 32 | bytes_load(code + 4, 4, arch->big_endian);
}

static const struct table *table_for(uint64_t word)
{
    if (word >> 32)
        return &ppc64_prefixed_table;
    return word >> 26 == EXTENDED ? &ppc64_extended_table : &ppc64_base_table;
}

/* Adds the registers that an instruction uses without naming them in a field. */
static void add_implied_registers(uint64_t word, struct insn *insn)
{
    const uint64_t opcode = word >> 26, extended = bits_of(word, 1, 10);
    const uint32_t to_the_last = UINT32_MAX << bits_of(word, 21, 5);

    if (insn->flow == FLOW_BRANCH) {
        if (!bits_of(word, 23, 1))
            insn_add_offset(insn, PPC64_CTR, PPC64_CTR, -1);
        if (bits_of(word, 0, 1))
            insn->writes |= REGISTER_BIT(PPC64_LR);
    } else if (opcode == LMW) {
        insn->writes |= to_the_last;
    } else if (opcode == STMW) {
        insn->reads |= to_the_last;
    } else if (opcode == EXTENDED && (extended == LSWX || extended == LSWI)) {
        insn->writes |= UINT32_MAX;
    }
}

static bool decode(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address,
                   struct insn *insn)
{
    const struct arch *arch = decoder_arch(decoder);

    insn_begin(insn, address, arch->length(code, size));
    if (!insn->length)
        return false;
    const uint64_t word = word_of(arch, code, insn->length);
    if (!table_decode(table_for(word), arch, word, insn))
        return false;
    add_implied_registers(word, insn);
    return true;
}

static void format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX])
{
    const uint64_t word = word_of(decoder_arch(decoder), code, insn->length);

    table_format(table_for(word), decoder, word, code, insn, text);
}

/* BO's bits, from the top: ignore the condition, its value, ignore the count, count to zero. */
static bool is_taken(uint32_t word, const struct registers *registers)
{
    const bool count_holds =
        bits_of(word, 23, 1) || (registers->value[PPC64_CTR] == 1) == bits_of(word, 22, 1);
    const bool condition_holds =
        bits_of(word, 25, 1) ||
        bits_of(registers->value[PPC64_CR], 31 - bits_of(word, 16, 5), 1) == bits_of(word, 24, 1);

    return count_holds && condition_holds;
}

/* No branch reads memory, so byte order plays no part. */
static bool next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    return insn_next_pc(&arch_ppc64, insn, registers, memory, is_taken, next);
}

/* The system call instruction is sc. scv reports failure in another way, but for that the kernel
 * tells a tracer the result itself. */
#define CALLS(...)                                                                                 \
    {                                                                                              \
        .code = {__VA_ARGS__}, .code_size = 4, .number = PPC64_R0,                                 \
        .arguments = {3, 4, 5, 6, 7, 8}, .entered_number = PPC64_R0,                               \
        .is_over = {PPC64_TRAP, TRAP_FLAGS}, .failure = {                                          \
            PPC64_CR,                                                                              \
            CR0_SO                                                                                 \
        }                                                                                          \
    }

static const struct call_convention little_calls = CALLS(0x02, 0x00, 0x00, 0x44);
static const struct call_convention big_calls = CALLS(0x44, 0x00, 0x00, 0x02);

static const char *syscall_name(long number)
{
    return native_syscall_name(&arch_ppc64le, number) ?: native_syscall_name(&arch_ppc64, number);
}

static uint64_t trap_of(const struct registers *registers)
{
    return registers->value[PPC64_TRAP] & ~(uint64_t)TRAP_FLAGS;
}

static long failed_call(const struct registers *registers, int *error)
{
    const uint64_t number = registers->value[PPC64_R0], result = registers->value[PPC64_R3];

    if (trap_of(registers) == TRAP_SCV)
        return syscall_failure(number, result, error);
    if (trap_of(registers) == TRAP_SC && (registers->value[PPC64_CR] & CR0_SO))
        return syscall_failure(number, -result, error);
    return -1;
}

#define EITHER_ORDER                                                                               \
    .elf_machine = EM_PPC64, .word_size = 8, .char_is_unsigned = true, .floats_are_widened = true, \
    .fp_banks = {{NT_PRFPREG, 0, 32, 32, 8}}, .tls = {.bias = 0x7000, .vector = -0x7008},          \
    .linkage = &linkage, .registers = register_table, .register_count = PPC64_REGISTER_COUNT,      \
    .pc = PPC64_NIP, .sp = PPC64_SP, .fp = PPC64_SP, .link = PPC64_LR,                             \
    .thread_pointer = PPC64_R13, .result = PPC64_R3, .arguments = arguments, .breakpoint_size = 4, \
    .has_hardware_step = true, .slots = {.max_size = 8, .has_read_only = true},                    \
    .sframe = {.fp = 31}, .frame_chain = {CHAIN_BACK, .caller_fp = 0, .return_address = 16},       \
    .ignored_target_bits = 3, .decode = decode, .format = format, .next_pc = next_pc,              \
    .signal_sp_offset = 224, .syscall_name = syscall_name, .failed_call = failed_call

const struct arch arch_ppc64le = {
    EITHER_ORDER,
    .name = "ppc64le",
    .breakpoint = {0x08, 0x00, 0xe0, 0x7f}, /* trap */
    .length = little_length,
    .calls = &little_calls,
};

const struct arch arch_ppc64 = {
    EITHER_ORDER,         .name = "ppc64",
    .big_endian = true,   .breakpoint = {0x7f, 0xe0, 0x00, 0x08},
    .length = big_length, .calls = &big_calls,
};
