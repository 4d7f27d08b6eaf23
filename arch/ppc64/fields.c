/* Defines the bit fields of ppc64's instructions. */
#include "arch/ppc64/tables.h"

static const char *const dots[2] = {"", "."};
static const char *const overflows[2] = {"", "o"};
static const char *const links[2] = {"", "l"};
static const char *const singles[2] = {"s", ""};
static const char *const widths[2] = {"w", "d"};
static const char *const equal[2] = {NULL, ""};
static const char *const hints[4] = {"", "", "-", "+"};
static const char *const counts[2] = {"dnz", "dz"};
static const char *const conditions[8] = {"ge", "le", "ne", "ns", "lt", "gt", "eq", "so"};
static const char *const first_crs[8] = {"",     "cr1,", "cr2,", "cr3,",
                                         "cr4,", "cr5,", "cr6,", "cr7,"};
static const char *const only_crs[8] = {"", " cr1", " cr2", " cr3", " cr4", " cr5", " cr6", " cr7"};
static const char *const cr_logic[16] = {[1] = "nor", [4] = "andc", [6] = "xor",  "nand",
                                         "and",       "eqv",        [13] = "orc", "or"};
static const char *const fused[4] = {"fmsub", "fmadd", "fnmsub", "fnmadd"};
static const char *const arithmetic[8] = {[2] = "fdiv", [4] = "fsub", "fadd"};
static const char *const float_moves[16] = {
    [1] = "fneg", "fmr", [4] = "fnabs", [8] = "fabs", [12] = "frin", "friz", "frip", "frim"};

static int64_t shift_count(uint64_t word)
{
    return bits_of(word, 11, 5) | bits_of(word, 1, 1) << 5;
}

static int64_t mask_bound(uint64_t word)
{
    return bits_of(word, 6, 5) | bits_of(word, 5, 1) << 5;
}

/* The conditions under which a row stands for a simpler instruction. */
static int64_t is_move(uint64_t word)
{
    return bits_of(word, 21, 5) == bits_of(word, 11, 5);
}

static int64_t is_left_shift(uint64_t word)
{
    return shift_count(word) + mask_bound(word) == 63;
}

static int64_t is_right_shift(uint64_t word)
{
    return shift_count(word) + mask_bound(word) == 64;
}

static int64_t is_word_shift(uint64_t word)
{
    return shift_count(word) + mask_bound(word) == 32;
}

static int64_t registers_to_end(uint64_t word)
{
    return 32 - bits_of(word, 21, 5);
}

static int64_t string_size(uint64_t word)
{
    return bits_of(word, 11, 5) ?: 32;
}

/* addpcis counts from the next instruction. */
static int64_t pc_shifted(uint64_t word)
{
    return 4 + sign_extend(bits_of(word, 6, 10) << 22 | bits_of(word, 16, 5) << 17 |
                               bits_of(word, 0, 1) << 16,
                           32);
}

#define PREFIXED_BITS {{0, 16}, {32, 18, 16}}, .is_signed = true

const struct field ppc64_fields[FIELD_LETTERS] = {
    /* The manual's RT or RS, RA, RB and RC. */
    ['t'] = {ROLE_WRITTEN, {{21, 5}}},
    ['s'] = {ROLE_READ, {{21, 5}}},
    ['S'] = {ROLE_BASE, {{21, 5}}},
    ['X'] = {ROLE_INDEX, {{21, 5}}},
    ['1'] = {ROLE_WRITTEN, {{22, 4, 1}}, .bias = 1},
    ['2'] = {ROLE_READ, {{22, 4, 1}}, .bias = 1},
    ['d'] = {ROLE_WRITTEN, {{16, 5}}},
    ['a'] = {ROLE_READ, {{16, 5}}},
    ['z'] = {ROLE_READ, {{16, 5}}, .zero = "0"},
    ['A'] = {ROLE_BASE, {{16, 5}}},
    ['b'] = {ROLE_BASE, {{16, 5}}, .zero = "0"},
    ['r'] = {ROLE_READ, {{11, 5}}},
    ['x'] = {ROLE_INDEX, {{11, 5}}},
    ['c'] = {ROLE_READ, {{6, 5}}},
    ['0'] = {ROLE_READ, .bias = PPC64_R0},
    ['L'] = {ROLE_WRITTEN, .bias = PPC64_LR},
    ['R'] = {ROLE_BASE, .bias = PPC64_LR},
    ['C'] = {ROLE_WRITTEN, .bias = PPC64_CTR},
    ['K'] = {ROLE_BASE, .bias = PPC64_CTR},
    ['B'] = {ROLE_BASE, .bias = PPC64_CR},
    ['F'] = {ROLE_READ, .bias = PPC64_CR},

    /* Other registers. */
    ['T'] = {.bits = {{16, 5}}, .prefix = "r"}, /* RA, only shown */
    ['f'] = {.bits = {{21, 5}}, .prefix = "f"},
    ['g'] = {.bits = {{16, 5}}, .prefix = "f"},
    ['G'] = {.bits = {{11, 5}}, .prefix = "f"},
    ['H'] = {.bits = {{6, 5}}, .prefix = "f"},
    ['v'] = {.bits = {{21, 5}}, .prefix = "v"},
    ['V'] = {.bits = {{21, 5}, {0, 1, 5}}, .prefix = "vs"},
    ['W'] = {.bits = {{21, 5}, {3, 1, 5}}, .prefix = "vs"},
    ['Y'] = {.bits = {{21, 6}}, .prefix = "vs"},
    ['Z'] = {.bits = {{22, 4, 1}, {21, 1, 5}}, .prefix = "vs"},
    ['y'] = {.bits = {{23, 3}}, .prefix = "cr"},

    ['i'] = {ROLE_OFFSET, {{0, 16}}, .is_signed = true},
    ['o'] = {ROLE_OFFSET, {{2, 14, 2}}, .is_signed = true},
    ['q'] = {ROLE_OFFSET, {{4, 12, 4}}, .is_signed = true},
    ['I'] = {ROLE_OFFSET, {{0, 16, 16}}, .is_signed = true},
    ['p'] = {ROLE_OFFSET, PREFIXED_BITS},
    ['P'] = {ROLE_RELATIVE, PREFIXED_BITS},
    ['j'] = {ROLE_RELATIVE, {{2, 24, 2}}, .is_signed = true},
    ['J'] = {ROLE_OFFSET, {{2, 24, 2}}, .is_signed = true, .hex = true},
    ['k'] = {ROLE_RELATIVE, {{2, 14, 2}}, .is_signed = true},
    ['Q'] = {ROLE_RELATIVE, .compute = pc_shifted},
    ['h'] = {ROLE_SHIFT, .compute = shift_count},
    ['U'] = {ROLE_INDEX_FORM, .bias = INDEX_U32},
    ['E'] = {ROLE_INDEX_FORM, .bias = INDEX_S32},
    ['M'] = {ROLE_COUNT, .compute = registers_to_end},
    ['N'] = {ROLE_COUNT, .compute = string_size},

    /* Numbers that are only shown. */
    ['n'] = {.bits = {{0, 16}}, .is_signed = true},
    ['u'] = {.bits = {{0, 16}}},
    ['m'] = {.compute = mask_bound},
    ['3'] = {.bits = {{21, 5}}},
    ['4'] = {.bits = {{16, 5}}},
    ['5'] = {.bits = {{11, 5}}},
    ['6'] = {.bits = {{6, 5}}},
    ['7'] = {.bits = {{1, 5}}},
    ['8'] = {.bits = {{12, 8}}},
    ['9'] = {.bits = {{16, 5}, {11, 5, 5}}},

    ['.'] = {.bits = {{0, 1}}, .names = dots},
    ['O'] = {.bits = {{10, 1}}, .names = overflows},
    ['l'] = {.bits = {{0, 1}}, .names = links},
    ['e'] = {.bits = {{28, 1}}, .names = singles},
    ['w'] = {.bits = {{21, 1}}, .names = widths},
    ['+'] = {.bits = {{21, 2}}, .names = hints},
    ['-'] = {.bits = {{22, 1}}, .names = counts},
    ['?'] = {.bits = {{16, 2}, {24, 1, 2}}, .names = conditions},
    [','] = {.bits = {{18, 3}}, .names = first_crs},
    ['_'] = {.bits = {{18, 3}}, .names = only_crs},
    [';'] = {.bits = {{23, 3}}, .names = first_crs},
    ['&'] = {.bits = {{6, 4}}, .names = cr_logic},
    ['*'] = {.bits = {{1, 2}}, .names = fused},
    ['/'] = {.bits = {{1, 3}}, .names = arithmetic},
    ['~'] = {.bits = {{6, 4}}, .names = float_moves},
    ['='] = {.compute = is_move, .names = equal},
    ['<'] = {.compute = is_left_shift, .names = equal},
    ['>'] = {.compute = is_right_shift, .names = equal},
    ['^'] = {.compute = is_word_shift, .names = equal},
};
