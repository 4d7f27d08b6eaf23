/* Lists the encodings of arm64's instructions other than loads, stores and SVE. */
#include "arch/arm64/tables.h"
#include "base/memory.h"

const char *const arm64_widths[2] = {"w", "x"};

static const char *const conditions[16] = {"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc",
                                           "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"};
static const char *const consistencies[2] = {"", "c"};
static const char *const tests[2] = {"z", "nz"};
static const char *const keys[2] = {"a", "b"};
static const char *const signings[8] = {"pacia", "pacib", "pacda", "pacdb",
                                        "autia", "autib", "autda", "autdb"};
static const char *const described_extensions[8] = {"uxtb", NULL, "uxtw", "uxtx",
                                                    NULL,   NULL, "sxtw", "sxtx"};
/* clang-format off */
static const char *const hints[128] = {
    [7] = "xpaclri", "pacia1716", NULL, "pacib1716", NULL, "autia1716", NULL, "autib1716",
    [20] = "csdb",
    [24] = "paciaz", "paciasp", "pacibz", "pacibsp", "autiaz", "autiasp", "autibz", "autibsp",
    [32] = "bti", NULL, "bti c", NULL, "bti j", NULL, "bti jc",
};
/* clang-format on */

int64_t arm64_index_form(uint64_t word)
{
    static const enum index_form forms[8] = {[0] = INDEX_U8, [2] = INDEX_U32, [6] = INDEX_S32};

    return forms[bits_of(word, 13, 3)];
}

static int64_t added_immediate(uint64_t word)
{
    return bits_of(word, 10, 12) << 12 * bits_of(word, 22, 1);
}

/* The immediate of movz or movn. */
static int64_t wide_immediate(uint64_t word)
{
    const uint64_t value = bits_of(word, 5, 16) << 16 * bits_of(word, 21, 2);

    return bits_of(word, 30, 1) ? value : ~value;
}

/* A bit-field move shifts left by rotating right. */
static int64_t field_shift(uint64_t word)
{
    return -bits_of(word, 16, 6) % 64;
}

/* Returns the shift of a bit-field move that is a plain left shift. For any other, it returns a
 * shift too large to be taken for a sum. */
static int64_t whole_shift(uint64_t word)
{
    return bits_of(word, 10, 6) + 1 == bits_of(word, 16, 6) ? field_shift(word) : 64;
}

#define ADDRESS_BITS(shift) {{29, 2, shift}, {5, 19, (shift) + 2}}, .is_signed = true

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = REGISTER_OR_ZERO(ROLE_WRITTEN, 0),
    ['D'] = REGISTER_OR_SP(ROLE_WRITTEN, 0),
    ['t'] = REGISTER_OR_ZERO(ROLE_READ, 0),
    ['T'] = REGISTER_OR_SP(ROLE_READ, 0),
    ['n'] = REGISTER_OR_ZERO(ROLE_READ, 5),
    ['N'] = REGISTER_OR_SP(ROLE_READ, 5),
    ['b'] = REGISTER_OR_ZERO(ROLE_BASE, 5),
    ['B'] = REGISTER_OR_SP(ROLE_BASE, 5),
    ['X'] = REGISTER_OR_ZERO(ROLE_INDEX, 5),
    ['a'] = REGISTER_OR_ZERO(ROLE_READ, 10),
    ['m'] = REGISTER_OR_ZERO(ROLE_READ, 16),
    ['M'] = REGISTER_OR_ZERO(ROLE_BASE, 16),
    ['x'] = REGISTER_OR_ZERO(ROLE_INDEX, 16),
    ['L'] = {ROLE_WRITTEN, .bias = ARM64_LR},
    ['R'] = {ROLE_BASE, .bias = ARM64_LR},
    ['F'] = {ROLE_READ, .bias = ARM64_PSTATE},
    ['6'] = {ROLE_WRITTEN, .bias = ARM64_X0 + 16},
    ['8'] = {ROLE_READ, .bias = ARM64_X8},
    ['0'] = {ROLE_BASE, .bias = ARM64_TPIDR},
    ['1'] = {ROLE_BASE, .bias = ARM64_TPIDR_EL1},
    ['2'] = {ROLE_BASE, .bias = ARM64_SP_EL0},
    ['Z'] = REGISTER_OR_ZERO(ROLE_BASE, 0),

    ['i'] = {ROLE_OFFSET, .compute = added_immediate},
    ['I'] = {ROLE_OFFSET, .compute = wide_immediate},
    ['J'] = {ROLE_OFFSET, {{5, 16}, {21, 2, 20}}},
    ['r'] = {ROLE_RELATIVE, ADDRESS_BITS(0)},
    ['p'] = {ROLE_PAGE, ADDRESS_BITS(12)},
    ['j'] = {ROLE_RELATIVE, {{0, 26, 2}}, .is_signed = true},
    ['k'] = {ROLE_RELATIVE, {{5, 19, 2}}, .is_signed = true},
    ['l'] = {ROLE_RELATIVE, {{5, 14, 2}}, .is_signed = true},
    ['h'] = {ROLE_SHIFT, {{10, 6}}},
    ['H'] = {ROLE_SHIFT, {{10, 3}}},
    ['f'] = {ROLE_SHIFT, .compute = field_shift},
    ['g'] = {ROLE_SHIFT, .compute = whole_shift},
    ['e'] = {ROLE_INDEX_FORM, .compute = arm64_index_form},
    ['s'] = {ROLE_INDEX_FORM, .bias = INDEX_S32},
    ['u'] = {ROLE_INDEX_FORM, .bias = INDEX_U32},

    ['#'] = {.bits = {{19, 5}, {31, 1, 5}}},
    ['U'] = {.bits = {{0, 16}}},
    ['w'] = {.bits = {{31, 1}}, .names = arm64_widths},
    ['c'] = {.bits = {{0, 4}}, .names = conditions},
    ['C'] = {.bits = {{4, 1}}, .names = consistencies},
    ['z'] = {.bits = {{24, 1}}, .names = tests},
    ['K'] = {.bits = {{10, 1}}, .names = keys},
    ['P'] = {.bits = {{10, 3}}, .names = signings},
    ['E'] = {.bits = {{13, 3}}, .names = described_extensions},
    ['?'] = {.bits = {{5, 7}}, .names = hints},
};

/* The rows for w and for x registers. */
#define SUMS(match, mask, pattern, effect)                                                         \
    {match, (mask) | 1U << 31, pattern, (effect) | SUM | NARROW},                                  \
    {                                                                                              \
        (match) | 1U << 31, (mask) | 1U << 31, pattern, (effect) | SUM                             \
    }

static const struct row rows[] = {
    /* Integers, with an immediate. */
    SUMS(0x11000000, 0x7f800000, "|%D%B%i", PLAIN),
    SUMS(0x31000000, 0x7f800000, "|%d%B%i", PLAIN),
    SUMS(0x51000000, 0x7f800000, "|%D%B%i", NEGATED),
    SUMS(0x71000000, 0x7f800000, "|%d%B%i", NEGATED),
    {0x72800000, 0x7f800000, "|%d%t%J", OPERATION(INSERT)},
    SUMS(0x12800000, 0x3f800000, "|%d%I", PLAIN),
    {0x10000000, 0x9f000000, "adr x%d, %r", SUM},
    {0x90000000, 0x9f000000, "adrp x%d, %p", SUM},
    {0x11800000, 0x1f800000, "|%D%N", PLAIN},
    {0x72000000, 0x7f800000, "|%d%n", PLAIN},
    {0x12000000, 0x1f800000, "|%D%n", PLAIN},
    {0x93407c00, 0xffc0fc00, "|%d%X%f%s", SUM},
    {0xd3407c00, 0xffc0fc00, "|%d%X%f%u", SUM},
    {0xd3400000, 0xffc00000, "|%d%X%g", SUM},
    {0x33000000, 0x7f800000, "|%d%t%n", PLAIN},
    {0x13000000, 0x1f800000, "|%d%n", PLAIN},
    {0x13800000, 0x1f800000, "|%d%n%m", PLAIN},

    /* Integers, between registers. */
    SUMS(0x2a0003e0, 0x7fe0ffe0, "|%d%M", PLAIN),
    SUMS(0x0b000000, 0x5fe00000, "|%d%b%x%h", PLAIN),
    SUMS(0x0b200000, 0x7fe00000, "|%D%B%x%H%e%E", PLAIN),
    {0x0b200000, 0x3f200000, "|%D%N%m", PLAIN},
    {0x2b200000, 0x3f200000, "|%d%N%m", PLAIN},
    {0x9a002000, 0xbfe0e000, "|%D%N%m", PLAIN}, /* addpt and subpt */
    {0x1a400800, 0x1fe00800, "|%n", PLAIN},
    {0x1a400000, 0x1fe00000, "|%n%m", PLAIN},
    {0x1a000400, 0x1fe00400, "|%n", PLAIN},
    {0x1a000800, 0x1fe00800, "|%n", PLAIN},
    {0x9ac01000, 0xffe0fc00, "irg %D, %N, x%m", PLAIN},
    {0x9ac01400, 0xffe0fc00, "gmi x%d, %N, x%m", PLAIN},
    {0xdac10000, 0xffffe000, "%P x%d, %N|%t", PLAIN},
    {0xdac143e0, 0xffffffe0, "xpaci x%d|%t", PLAIN},
    {0x5ac00000, 0x5fe00000, "|%d%n", PLAIN},
    {0x9b000000, 0xff408000, "|%d%n%m%a", OPERATION(MULTIPLY)},
    {0x9a800000, 0xffe00c00, "|%d%n%m", OPERATION(CHOOSE)},
    {0xcb000000, 0xdfe0fc00, "|%d%n%m", OPERATION(SUBTRACT)},
    {0x1b000000, 0x1f000000, "|%d%n%m%a", PLAIN},
    {0x0a000000, 0x0e000000, "|%d%n%m", PLAIN},

    /* Control. */
    {0x14000000, 0xfc000000, "b %j", FLOW(JUMP)},
    {0x94000000, 0xfc000000, "bl %j|%L", FLOW(CALL)},
    {0x54000000, 0xff000000, "b%C.%c %k|%F", FLOW(BRANCH)},
    {0x34000000, 0x7e000000, "cb%z %w%t, %k", FLOW(BRANCH)},
    {0x36000000, 0x7e000000, "tb%z %w%t, #%#, %l", FLOW(BRANCH)},
    {0xd65f03c0, 0xffffffff, "ret|%R", FLOW(RETURN)},
    {0xd65f0000, 0xfffffc1f, "ret x%b", FLOW(RETURN)},
    {0xd65f0bff, 0xfffffbff, "reta%K|%R", FLOW(RETURN)},
    {0xd61f0000, 0xfffffc1f, "br x%b", FLOW(JUMP)},
    {0xd61f081f, 0xfffff81f, "bra%Kz x%b", FLOW(JUMP)},
    {0xd71f0800, 0xfffff800, "bra%K x%b, %T", FLOW(JUMP)},
    {0xd63f0000, 0xfffffc1f, "blr x%b|%L", FLOW(CALL)},
    {0xd63f081f, 0xfffff81f, "blra%Kz x%b|%L", FLOW(CALL)},
    {0xd73f0800, 0xfffff800, "blra%K x%b, %T|%L", FLOW(CALL)},
    {0xd69f0000, 0xffdf0000, "|", FLOW(TRAP)},
    {0xd4000001, 0xffe0001f, "|%8", FLOW(SYSCALL)},
    {0xd4000002, 0xffe0001e, "|", FLOW(SYSCALL)},
    {0xd4000000, 0xff000000, "|", FLOW(TRAP)},
    {0x00000000, 0xffff0000, "udf #%U", FLOW(TRAP)},

    /* System instructions. We ignore pointer signatures, so the hints that sign a register count as
     * writing nothing. dc zva clears 64 bytes on all but a few CPUs. */
    {0xd503251f, 0xffffffff, "chkfeat x16|%6", PLAIN},
    {0xd503201f, 0xfffff01f, "%?", PLAIN},
    {0xd50b7420, 0xffffffe0, "dc zva, x%Z", STORE(64) | ALIGNED},
    {0xd50b7480, 0xffffffe0, "dc gzva, x%Z", STORE(64) | ALIGNED},
    {0xd53bd040, 0xffffffe0, "|%d%0", SUM},
    {0xd538d080, 0xffffffe0, "|%d%1", SUM},
    {0xd53cd040, 0xffffffe0, "|%d%1", SUM},
    {0xd5384100, 0xffffffe0, "|%d%2", SUM},
    {0xd5200000, 0xffe00000, "|%d", PLAIN},
    {0xd5000000, 0xffe00000, "|%t", PLAIN},

    /* Floating point and SIMD: conversions and copies use general registers. */
    {0x1e220000, 0x7f26fc00, "|%n", PLAIN},
    {0x1e270000, 0x7f27fc00, "|%n", PLAIN},
    {0x1e200000, 0x7f20fc00, "|%d", PLAIN},
    {0x1e020000, 0x7f220000, "|%n", PLAIN},
    {0x1e000000, 0x7f220000, "|%d", PLAIN},
    {0x0e000c00, 0xbfe0ec00, "|%n", PLAIN},
    {0x0e002c00, 0xbfe0ec00, "|%d", PLAIN},
    {0x0e000000, 0x0e000000, "|", PLAIN},

    /* SME. Its loads and stores have the streaming vector length, which no register here gives. */
    {0xe0000000, 0xfe200000, "|%N", LOAD(255) | SCATTERED},
    {0xe0200000, 0xfe200000, "|%N", STORE(255) | SCATTERED | ALTERS},
    {0xa0000000, 0xfea00000, "|%N", LOAD(255) | SCATTERED},
    {0xa0200000, 0xfea00000, "|%N", STORE(255) | SCATTERED | ALTERS},
    {0x80000000, 0x9e000000, "|", PLAIN},
};

const struct table arm64_base_table = TABLE(rows, fields);
