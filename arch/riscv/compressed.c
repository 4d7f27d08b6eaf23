/* Lists the encodings of the two-byte RISC-V instructions, C and Zcb. Each is shown as the
 * instruction that it expands to. */
#include "arch/riscv/tables.h"
#include "base/memory.h"

/* Three bits name x8 to x15. */
#define SHORT_REGISTER(role, from) {role, {{from, 3}}, .bias = 8}
#define SMALL_BITS {{2, 5}, {12, 1, 5}}

static const char *const operations[8] = {"sub", "xor", "or", "and", "subw", "addw", "mul"};
static const char *const unary_operations[8] = {"zext.b", "sext.b", "zext.h",
                                                "sext.h", "zext.w", "not"};

/* lui shows the 20 bits that it would have if it were not compressed. */
static int64_t upper_text(uint64_t word)
{
    return bits_of(word, 2, 5) | (bits_of(word, 12, 1) ? 0xfffe0 : 0);
}

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = X_REGISTER(ROLE_WRITTEN, 7),
    ['b'] = X_REGISTER(ROLE_BASE, 7),
    ['X'] = X_REGISTER(ROLE_INDEX, 7),
    ['t'] = X_REGISTER(ROLE_READ, 2),
    ['m'] = X_REGISTER(ROLE_BASE, 2),
    ['x'] = X_REGISTER(ROLE_INDEX, 2),
    ['e'] = SHORT_REGISTER(ROLE_WRITTEN, 2),
    ['u'] = SHORT_REGISTER(ROLE_READ, 2),
    ['w'] = SHORT_REGISTER(ROLE_WRITTEN, 7),
    ['s'] = SHORT_REGISTER(ROLE_READ, 7),
    ['c'] = SHORT_REGISTER(ROLE_BASE, 7),
    ['S'] = {ROLE_BASE, .bias = RISCV_SP},
    ['R'] = {ROLE_WRITTEN, .bias = RISCV_RA},
    ['D'] = F_REGISTER(7),
    ['T'] = F_REGISTER(2),
    ['E'] = {.bits = {{2, 3}}, .bias = 8, .names = riscv_float_names},

    ['i'] = {ROLE_OFFSET, SMALL_BITS, .is_signed = true},
    ['h'] = {ROLE_SHIFT, SMALL_BITS, .hex = true},
    ['l'] = {ROLE_OFFSET, {{2, 5, 12}, {12, 1, 17}}, .is_signed = true},
    ['L'] = {.compute = upper_text, .hex = true},
    ['a'] = {ROLE_OFFSET, {{6, 1, 2}, {5, 1, 3}, {11, 2, 4}, {7, 4, 6}}},
    ['A'] = {ROLE_OFFSET,
             {{6, 1, 4}, {2, 1, 5}, {5, 1, 6}, {3, 2, 7}, {12, 1, 9}},
             .is_signed = true},
    /* Offsets by size: from a short register, then loads and stores at sp. */
    ['1'] = {ROLE_OFFSET, {{6, 1}, {5, 1, 1}}},
    ['2'] = {ROLE_OFFSET, {{5, 1, 1}}},
    ['4'] = {ROLE_OFFSET, {{6, 1, 2}, {10, 3, 3}, {5, 1, 6}}},
    ['8'] = {ROLE_OFFSET, {{10, 3, 3}, {5, 2, 6}}},
    ['k'] = {ROLE_OFFSET, {{4, 3, 2}, {12, 1, 5}, {2, 2, 6}}},
    ['K'] = {ROLE_OFFSET, {{5, 2, 3}, {12, 1, 5}, {2, 3, 6}}},
    ['o'] = {ROLE_OFFSET, {{9, 4, 2}, {7, 2, 6}}},
    ['O'] = {ROLE_OFFSET, {{10, 3, 3}, {7, 3, 6}}},
    ['p'] = {ROLE_RELATIVE,
             {{3, 2, 1}, {10, 2, 3}, {2, 1, 5}, {5, 2, 6}, {12, 1, 8}},
             .is_signed = true},
    ['j'] = {ROLE_RELATIVE,
             {{3, 3, 1},
              {11, 1, 4},
              {2, 1, 5},
              {7, 1, 6},
              {6, 1, 7},
              {9, 2, 8},
              {8, 1, 10},
              {12, 1, 11}},
             .is_signed = true},

    ['N'] = {.bits = {{5, 2}, {12, 1, 2}}, .names = operations},
    ['U'] = {.bits = {{2, 3}}, .names = unary_operations},
};

static const struct row rows[] = {
    {0x0000, 0xffff, "unimp", FLOW(TRAP)},
    {0x0000, 0xffe3, "", INVALID},
    {0x0000, 0xe003, "addi %e,%S,%a", SUM},
    {0x2000, 0xe003, "fld %E,%8(%c)", LOAD(8)},
    {0x4000, 0xe003, "lw %e,%4(%c)", LOAD(4)},
    {0x6000, 0xe003, "ld %e,%8(%c)", LOAD(8)},
    {0x8000, 0xfc03, "lbu %e,%1(%c)", LOAD(1)},
    {0x8400, 0xfc43, "lhu %e,%2(%c)", LOAD(2)},
    {0x8440, 0xfc43, "lh %e,%2(%c)", LOAD(2)},
    {0x8800, 0xfc03, "sb %u,%1(%c)", STORE(1)},
    {0x8c00, 0xfc43, "sh %u,%2(%c)", STORE(2)},
    {0xa000, 0xe003, "fsd %E,%8(%c)", STORE(8)},
    {0xc000, 0xe003, "sw %u,%4(%c)", STORE(4)},
    {0xe000, 0xe003, "sd %u,%8(%c)", STORE(8)},

    {0x0001, 0xffff, "nop", PLAIN},
    {0x0001, 0xe003, "addi %d,%b,%i", SUM},
    {0x2001, 0xf07f, "sext.w %d,%b", SUM | NARROW},
    {0x2001, 0xe003, "addiw %d,%b,%i", SUM | NARROW},
    {0x4001, 0xe003, "li %d,%i", SUM},
    {0x6101, 0xef83, "addi %d,%b,%A", SUM},
    {0x6001, 0xe003, "lui %d,%L|%l", SUM},
    {0x8001, 0xec03, "srli %w,%s,%h", PLAIN},
    {0x8401, 0xec03, "srai %w,%s,%h", PLAIN},
    {0x8801, 0xec03, "andi %w,%s,%i", PLAIN},
    {0x8c01, 0xfc63, "sub %w,%s,%u", OPERATION(SUBTRACT)},
    {0x8c01, 0xec03, "%N %w,%s,%u", PLAIN},
    {0x9c61, 0xfc63, "%U %w,%s", PLAIN},
    {0xa001, 0xe003, "j %j", FLOW(JUMP)},
    {0xc001, 0xe003, "beqz %s,%p", FLOW(BRANCH)},
    {0xe001, 0xe003, "bnez %s,%p", FLOW(BRANCH)},

    {0x0002, 0xe003, "slli %d,%X,%h", SUM},
    {0x2002, 0xe003, "fld %D,%K(%S)", LOAD(8)},
    {0x4002, 0xe003, "lw %d,%k(%S)", LOAD(4)},
    {0x6002, 0xe003, "ld %d,%K(%S)", LOAD(8)},
    {0x8002, 0xffff, "", INVALID},
    {0x8082, 0xffff, "ret|%b", FLOW(RETURN)},
    {0x8002, 0xf07f, "jr %b", FLOW(JUMP)},
    {0x8002, 0xf003, "mv %d,%m", SUM},
    {0x9002, 0xffff, "ebreak", FLOW(TRAP)},
    {0x9002, 0xf07f, "jalr %b|%R", FLOW(CALL)},
    {0x9002, 0xf003, "add %d,%b,%x", SUM},
    {0xa002, 0xe003, "fsd %T,%O(%S)", STORE(8)},
    {0xc002, 0xe003, "sw %t,%o(%S)", STORE(4)},
    {0xe002, 0xe003, "sd %t,%O(%S)", STORE(8)},
};

const struct table riscv_compressed_table = {rows, COUNT_OF(rows), .fields = fields};
