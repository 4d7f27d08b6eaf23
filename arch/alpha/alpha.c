/* Describes Alpha: its registers, calling conventions and decoder. */
#include "arch/alpha/alpha.h"

#include <elf.h>

#include "arch/decode_table.h"
#include "arch/decoder.h"
#include "arch/insn_builder.h"
#include "arch/syscalls.h"

static const struct register_info register_table[ALPHA_REGISTER_COUNT] = {
    {"r0", .dwarf = 0},
    {"r1", .dwarf = 1},
    {"r2", .dwarf = 2},
    {"r3", .dwarf = 3},
    {"r4", .dwarf = 4},
    {"r5", .dwarf = 5},
    {"r6", .dwarf = 6},
    {"r7", .dwarf = 7},
    {"r8", .dwarf = 8},
    {"r9", 9, .preserved = true},
    {"r10", 10, .preserved = true},
    {"r11", 11, .preserved = true},
    {"r12", 12, .preserved = true},
    {"r13", 13, .preserved = true},
    {"r14", 14, .preserved = true},
    {"r15", 15, .preserved = true},
    {"r16", .dwarf = 16},
    {"r17", .dwarf = 17},
    {"r18", .dwarf = 18},
    {"r19", .dwarf = 19},
    {"r20", .dwarf = 20},
    {"r21", .dwarf = 21},
    {"r22", .dwarf = 22},
    {"r23", .dwarf = 23},
    {"r24", .dwarf = 24},
    {"r25", .dwarf = 25},
    {"r26", .dwarf = 26},
    {"r27", .dwarf = 27},
    {"r28", .dwarf = 28},
    {"gp", .dwarf = 29},
    {"sp", 30, .preserved = true},
    {"pc", .dwarf = 64},
    {"unique", 66, .preserved = true},
};

/* ptrace addresses Alpha's user area by register number, and not by byte offset. */
#define ONE(index) {(index), .offset = (index), .size = 8}
#define FOUR(index) ONE(index), ONE((index) + 1), ONE((index) + 2), ONE((index) + 3)
static const struct register_source sources[] = {
    FOUR(0),
    FOUR(4),
    FOUR(8),
    FOUR(12),
    FOUR(16),
    FOUR(20),
    FOUR(24),
    ONE(28),
    ONE(29),
    ONE(30),
    {ALPHA_PC, .offset = 64, .size = 8},
    {ALPHA_UNIQUE, .offset = 65, .size = 8},
    {0},
};

static const int8_t arguments[] = {16, 17, 18, 19, 20, 21, REGISTER_NONE};

/* A call from the same module skips the two instructions that load gp. */
static uint8_t local_entry(uint8_t other)
{
    return (other & STO_ALPHA_STD_GPLOAD) == STO_ALPHA_STD_GPLOAD ? 8 : 0;
}

static const struct linkage linkage = {
    .global_pointer = REGISTER_NONE, /* a program may have several values of gp */
    .thread_offset = R_ALPHA_TPREL64,
    .thread_module = R_ALPHA_DTPMOD64,
    .kernel_task = REGISTER_NONE,
    .kernel_cpu = REGISTER_NONE,
    .local_entry = local_entry,
};

static bool decode(UNUSED struct decoder *decoder, const uint8_t *code, size_t size,
                   uint64_t address, struct insn *insn)
{
    insn_begin(insn, address, table_word_length(code, size));
    return insn->length &&
           table_decode(&alpha_table, &arch_alpha, bytes_load(code, 4, false), insn);
}

static void format(struct decoder *decoder, const uint8_t *code, const struct insn *insn,
                   char text[INSN_TEXT_MAX])
{
    table_format(&alpha_table, decoder, bytes_load(code, 4, false), code, insn, text);
}

static bool is_taken(uint32_t word, const struct registers *registers)
{
    const unsigned tested = bits_of(word, 21, 5);
    const int64_t value = tested == ALPHA_PC ? 0 : registers->value[tested];
    const bool tests[] = {value % 2 == 0, value == 0, value < 0, value <= 0};

    return tests[bits_of(word, 26, 2)] != bits_of(word, 28, 1);
}

static bool next_pc(const struct insn *insn, const struct registers *registers,
                    const struct memory *memory, uint64_t *next)
{
    const bool tests_float = insn->flow == FLOW_BRANCH && !bits_of(insn->condition, 29, 1);

    return !tests_float && insn_next_pc(&arch_alpha, insn, registers, memory, is_taken, next);
}

static const struct call_convention calls = {
    .code = {0x83, 0x00, 0x00, 0x00}, /* callsys */
    .code_size = 4,
    .number = ALPHA_R0,
    .arguments = {16, 17, 18, 19, 20, 21},
    .entered_number = ALPHA_R0,
    .failure = {ALPHA_R19, 1},
};

static const char *syscall_name(long number)
{
    return native_syscall_name(&arch_alpha, number);
}

/* The kernel sets sc_onstack on an alternate stack, and sc_ps to user mode. */
static uint64_t sigcontext_sp(const uint8_t *bytes, size_t size)
{
    enum { ON_STACK = 0, STATUS = 24, SP = 32 + 8 * 30, ZERO = SP + 8, USER_MODE = 8 };
    const bool is_one = size >= ZERO + 8 && bytes_load(bytes + ON_STACK, 8, false) == 1 &&
                        bytes_load(bytes + STATUS, 8, false) == USER_MODE &&
                        !bytes_load(bytes + ZERO, 8, false);

    return is_one ? bytes_load(bytes + SP, 8, false) : 0;
}

const struct arch arch_alpha = {
    .name = "alpha",
    .elf_machine = EM_ALPHA,
    .word_size = 8,
    .floats_are_widened = true,
    .fp_banks = {{NT_PRFPREG, 0, 32, 31, 8}},
    .tls = {.control_block = 16},
    .linkage = &linkage,
    .registers = register_table,
    .register_count = ALPHA_REGISTER_COUNT,
    .sources = sources,
    .lacks_register_sets = true,
    .user_area_floats = {32, 32},
    .pc = ALPHA_PC,
    .sp = ALPHA_SP,
    .fp = ALPHA_FP,
    .link = ALPHA_RA,
    .thread_pointer = ALPHA_UNIQUE,
    .result = ALPHA_R0,
    .arguments = arguments,
    .breakpoint = {0x80, 0x00, 0x00, 0x00}, /* bpt */
    .breakpoint_size = 4,
    .breakpoint_advance = 4,
    /* PTRACE_SINGLESTEP only plants breakpoints, which other threads can run into. */
    .has_hardware_step = false,
    .frame_chain = {.kind = CHAIN_NONE},
    .ignored_target_bits = 3,
    .length = table_word_length,
    .decode = decode,
    .format = format,
    .next_pc = next_pc,
    .signal_sp_offset = 296,
    .sigcontext_sp = sigcontext_sp,
    .calls = &calls,
    .syscall_name = syscall_name,
};
