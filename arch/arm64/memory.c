/* Lists the encodings of arm64's loads and stores, other than SVE's. */
#include "base/memory.h"
#include "arch/arm64/tables.h"

static const char *const sizes[4] = {"b", "h", "", ""};
static const char *const widths[4] = {"w", "w", "w", "x"};
static const char *const vector_widths[4] = {"s", "d", "q"};
static const char *const orderings[4] = {"", "l", "a", "al"};
static const char *const atomics[8] = {"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"};
static const char *const signed_sizes[4] = {"sb", "sh", "sw"};
static const char *const signed_widths[2] = {"x", "w"};
static const char *const tag_stores[4] = {"stg", "stzg", "st2g", "stz2g"};
static const char *const stages[4] = {"p", "m", "e"};
static const char *const scalar_widths[8] = {"b", "h", "s", "d", "q"};
static const char *const checked_atomics[4] = {NULL, "clr", "swp", "set"};
static const char *const checks[2] = {"", "s"};
static const char *const keys[2] = {"a", "b"};

static int64_t index_shift(uint64_t word)
{
    const unsigned is_quad = bits_of(word, 26, 1) & bits_of(word, 23, 1);

    return bits_of(word, 12, 1) ? bits_of(word, 30, 2) + 4 * is_quad : 0;
}

/* The bytes that ld1 to ld4 or st1 to st4 move: whole registers, or one element of each. */
static int64_t structure_size(uint64_t word)
{
    static const uint8_t registers[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    const unsigned scale = bits_of(word, 14, 2), size = bits_of(word, 10, 2);

    if (!bits_of(word, 24, 1))
        return MAX(registers[bits_of(word, 12, 4)], 1) << (3 + bits_of(word, 30, 1));
    return (2 * bits_of(word, 13, 1) + bits_of(word, 21, 1) + 1) << (scale == 3   ? size
                                                                     : scale == 2 ? 2 + size % 2
                                                                                  : scale);
}

static int64_t structure_step(uint64_t word)
{
    return bits_of(word, 16, 5) == 31 ? structure_size(word) : 0;
}

/* How far an ordered load or store of one register, or of a pair, moves its base. */
static int64_t ordered_step(uint64_t word)
{
    return 4 << bits_of(word, 30, 1) << !bits_of(word, 23, 1);
}

static int64_t ordered_step_down(uint64_t word)
{
    return -ordered_step(word);
}

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = REGISTER_OR_ZERO(ROLE_WRITTEN, 0),
    ['e'] = REGISTER_OR_ZERO(ROLE_WRITTEN, 10),
    ['t'] = REGISTER_OR_ZERO(ROLE_READ, 0),
    ['T'] = REGISTER_OR_SP(ROLE_READ, 0),
    ['u'] = REGISTER_OR_ZERO(ROLE_READ, 10),
    ['b'] = REGISTER_OR_SP(ROLE_BASE, 5),
    ['n'] = REGISTER_OR_SP(ROLE_READ, 5),
    ['N'] = REGISTER_OR_SP(ROLE_CLOBBERED, 5),
    ['x'] = REGISTER_OR_ZERO(ROLE_INDEX, 16),
    ['s'] = REGISTER_OR_ZERO(ROLE_READ, 16),
    ['S'] = REGISTER_OR_ZERO(ROLE_WRITTEN, 16),
    ['c'] = REGISTER_OR_ZERO(ROLE_CLOBBERED, 16),
    ['C'] = REGISTER_OR_ZERO(ROLE_CLOBBERED, 0),
    /* The odd halves of register pairs. */
    ['1'] = {ROLE_WRITTEN, {{17, 4, 1}}, .bias = 1, .prefix = "", .zero = "zr"},
    ['3'] = {ROLE_READ, {{1, 4, 1}}, .bias = 1, .prefix = "", .zero = "zr"},
    ['V'] = {.bits = {{0, 5}}},

    ['o'] = {ROLE_SCALED_OFFSET, {{10, 12}}},
    ['i'] = {ROLE_OFFSET, {{12, 9}}, .is_signed = true},
    ['p'] = {ROLE_SCALED_OFFSET, {{15, 7}}, .is_signed = true},
    ['P'] = {ROLE_OFFSET, {{15, 7, 4}}, .is_signed = true},
    ['a'] = {ROLE_OFFSET, {{12, 9, 3}, {22, 1, 12}}, .is_signed = true},
    ['g'] = {ROLE_OFFSET, {{12, 9, 4}}, .is_signed = true},
    ['r'] = {ROLE_RELATIVE, {{5, 19, 2}}, .is_signed = true},
    ['h'] = {ROLE_SHIFT, .compute = index_shift},
    ['f'] = {ROLE_INDEX_FORM, .compute = arm64_index_form},
    ['m'] = {ROLE_COUNT, .compute = structure_size},
    ['M'] = {ROLE_OFFSET, .compute = structure_step},
    ['+'] = {ROLE_OFFSET, .compute = ordered_step},
    ['-'] = {ROLE_OFFSET, .compute = ordered_step_down},
    ['B'] = {ROLE_LOG_SIZE, {{30, 2}, {23, 1, 2}}, .names = scalar_widths},
    ['2'] = {ROLE_COUNT, .bias = 2},
    ['z'] = {ROLE_LOG_SIZE, {{30, 2}}, .names = sizes},
    ['Z'] = {ROLE_LOG_SIZE, {{30, 2}}, .names = signed_sizes},
    ['v'] = {ROLE_LOG_SIZE, {{30, 2}, {23, 1, 2}}},
    ['q'] = {ROLE_LOG_SIZE, {{30, 2}}, .names = vector_widths},
    ['y'] = {ROLE_LOG_SIZE, {{30, 1}}, .names = arm64_widths},
    ['Y'] = {ROLE_LOG_SIZE, {{31, 1}}},
    ['D'] = {ROLE_LOG_SIZE, {{23, 1}}},

    ['w'] = {.bits = {{30, 2}}, .names = widths},
    ['W'] = {.bits = {{22, 1}}, .names = signed_widths},
    ['O'] = {.bits = {{22, 2}}, .names = orderings},
    ['Q'] = {.bits = {{15, 1}, {22, 1, 1}}, .names = orderings},
    ['A'] = {.bits = {{12, 3}}, .names = atomics},
    ['R'] = {.bits = {{12, 2}}, .names = checked_atomics},
    ['F'] = {.bits = {{30, 1}}, .names = checks},
    ['G'] = {.bits = {{22, 2}}, .names = tag_stores},
    ['K'] = {.bits = {{23, 1}}, .names = keys},
    ['<'] = {.bits = {{22, 2}}, .names = stages},
    ['>'] = {.bits = {{14, 2}}, .names = stages},
};

/* One register, in each addressing mode: scaled, indexed, unscaled, post-index and pre-index. */
#define SINGLES(match, mask, data, effect)                                                         \
    {(match) | 0x01000000, (mask) | 0x3f000000, "|%b%o" data, effect},                             \
        {(match) | 0x00204800, (mask) | 0x3f204c00, "|%b%x%h%f" data, effect},                     \
        {match, (mask) | 0x3f200400, "|%b%i" data, effect},                                        \
        {(match) | 0x00000400, (mask) | 0x3f200c00, "|%b%i" data, (effect) | POST_INDEX},          \
    {                                                                                              \
        (match) | 0x00000c00, (mask) | 0x3f200c00, "|%b%i" data, (effect) | PRE_INDEX              \
    }

#define PAIRS(match, mask, data, effect)                                                           \
    {match, (mask) | 0x3ec00000, "|%b" data, effect},                                              \
        {(match) | 0x00800000, (mask) | 0x3fc00000, "|%b" data, (effect) | POST_INDEX},            \
    {                                                                                              \
        (match) | 0x01800000, (mask) | 0x3fc00000, "|%b" data, (effect) | PRE_INDEX                \
    }

static const struct row rows[] = {
    /* Prefetches. */
    {0xf9800000, 0xffc00000, "|%n", PLAIN},
    {0xf8800000, 0xffe00c00, "|%n", PLAIN},
    {0xf8a00800, 0xffe00c00, "|%n%s", PLAIN},
    {0xd8000000, 0xff000000, "|", PLAIN},

    SINGLES(0x38000000, 0x00c00000, "%t%z", STORE(1)),
    SINGLES(0x38000000, 0x00000000, "%d%z", LOAD(1)),
    PAIRS(0x68000000, 0xc0000000, "%t%u%P", STORE(16)),
    PAIRS(0x28000000, 0x00000000, "%t%u%p%Y%2", STORE(4)),
    PAIRS(0x28400000, 0x00000000, "%d%e%p%Y%2", LOAD(4)),
    SINGLES(0x3c000000, 0x00400000, "%v", STORE(1)),
    SINGLES(0x3c400000, 0x00400000, "%v", LOAD(1)),
    PAIRS(0x2c000000, 0x00000000, "%p%q%2", STORE(4)),
    PAIRS(0x2c400000, 0x00000000, "%p%q%2", LOAD(4)),

    {0x18000000, 0xbf000000, "ldr %y%d, %r", LOAD(4)},
    {0x98000000, 0xff000000, "ldrsw x%d, %r", LOAD(4)},
    {0x1c000000, 0x3f000000, "ldr %q%V, %r", LOAD(4)},
    {0xf8200400, 0xff200c00, "ldra%K x%d, [%b, #%a]", LOAD(8)},
    {0xf8200c00, 0xff200c00, "ldra%K x%d, [%b, #%a]!", LOAD(8) | PRE_INDEX},

    /* Exclusive and ordered. */
    {0x08000000, 0x3fe00000, "|%c%t%b%z", STORE(1) | RESERVED},
    {0x08400000, 0x3fe00000, "|%d%b%z", LOAD(1) | RESERVED},
    {0x88200000, 0xbfe00000, "|%c%t%u%b%y%2", STORE(4) | RESERVED},
    {0x88600000, 0xbfe00000, "|%d%e%b%y%2", LOAD(4) | RESERVED},
    {0x08800000, 0x3fe00000, "|%t%b%z", STORE(1)},
    {0x08c00000, 0x3fe00000, "|%d%b%z", LOAD(1)},
    {0x38bfc000, 0x3ffffc00, "ldapr%z %w%d, [%b]", LOAD(1)},
    {0x19000000, 0x3fe00c00, "stlur%z %w%t, [%b, #%i]", STORE(1)},
    {0x19400000, 0x3fe00c00, "ldapur%z %w%d, [%b, #%i]", LOAD(1)},
    {0x19800000, 0x3fa00c00, "ldapur%Z %W%d, [%b, #%i]", LOAD(1)},
    {0x19001800, 0x3fe0fc00, "stilp %y%t, %y%s, [%b]|%2", STORE(4)},
    {0x19401800, 0x3fe0fc00, "ldiapp %y%d, %y%S, [%b]|%2", LOAD(4)},
    {0x19000800, 0x3fe0fc00, "stilp %y%t, %y%s, [%b, #%-]!|%2", STORE(4) | PRE_INDEX},
    {0x19400800, 0x3fe0fc00, "ldiapp %y%d, %y%S, [%b], #%+|%2", LOAD(4) | POST_INDEX},
    {0x19800800, 0x3ffffc00, "stlr %y%t, [%b, #%-]!", STORE(4) | PRE_INDEX},
    {0x19c00800, 0x3ffffc00, "ldapr %y%d, [%b], #%+", LOAD(4) | POST_INDEX},
    {0x1d000800, 0x3f600c00, "stlur %B%V, [%b, #%i]", STORE(1)},
    {0x1d400800, 0x3f600c00, "ldapur %B%V, [%b, #%i]", LOAD(1)},

    /* Atomics. */
    {0x19201000, 0xff20dc00, "ld%Ap%O x%d, x%S, [%b]|%t%s", MODIFY(16) | ALTERS},
    {0x19208000, 0xff20fc00, "swpp%O x%d, x%S, [%b]|%t%s", MODIFY(16)},
    {0x19200800, 0xbf20fc00, "rcw%Fcas%O x%S, x%t, [%b]|%s", MODIFY(8) | ALTERS},
    {0x19200c00, 0xbf20fc00, "rcw%Fcasp%O x%S, x%1, x%t, x%3, [%b]|%s", MODIFY(16) | ALTERS},
    {0x19208000, 0xbf20cc00, "rcw%F%Rp%O x%d, x%S, [%b]|%t%s", MODIFY(16) | ALTERS},
    {0x38208000, 0xbf20cc00, "rcw%F%R%O x%s, x%d, [%b]", MODIFY(8) | ALTERS},
    {0x08207c00, 0xbfa07c00, "casp%Q %y%S, %y%1, %y%t, %y%3, [%b]|%s%2", MODIFY(4) | ALTERS},
    {0x08a07c00, 0x3fa07c00, "cas%Q%z %w%S, %w%t, [%b]|%s", MODIFY(1) | ALTERS},
    {0x38208000, 0x3f20fc00, "swp%O%z %w%s, %w%d, [%b]", MODIFY(1)},
    {0x3820001f, 0x3fa08c1f, "st%A%O%z %w%s, [%b]", MODIFY(1) | ALTERS},
    {0x38200000, 0x3f208c00, "ld%A%O%z %w%s, %w%d, [%b]", MODIFY(1) | ALTERS},

    /* SIMD structures. */
    {0x0c000000, 0xbec00000, "|%b%m", STORE(1)},
    {0x0c400000, 0xbec00000, "|%b%m", LOAD(1)},
    {0x0c800000, 0xbec00000, "|%b%m%x%M", STORE(1) | POST_INDEX},
    {0x0cc00000, 0xbec00000, "|%b%m%x%M", LOAD(1) | POST_INDEX},

    /* Memory tags. Only the forms that zero touch the data. */
    {0xd9600000, 0xffe00c00, "ldg x%d, [%n, #%g]|%t", PLAIN},
    {0xd9200000, 0xff200c00, "|%d%n", PLAIN},
    {0xd9600800, 0xff600c00, "%G %T, [%b, #%g]|%D", STORE(16) | ALTERS},
    {0xd9600400, 0xff600c00, "%G %T, [%b], #%g|%D", STORE(16) | ALTERS | POST_INDEX},
    {0xd9600c00, 0xff600c00, "%G %T, [%b, #%g]!|%D", STORE(16) | ALTERS | PRE_INDEX},
    {0xd9200800, 0xff600c00, "%G %T, [%n, #%g]", PLAIN},
    {0xd9200400, 0xff600c00, "%G %T, [%N], #%g|%n", PLAIN},
    {0xd9200c00, 0xff600c00, "%G %T, [%N, #%g]!|%n", PLAIN},

    /* memset and memcpy. Each CPU chooses what the registers mean between the three stages. */
    {0x19c00400, 0xfbe00c00, "set%> [x%C]!, %N!, x%s|%t%n", STORE(1) | SCATTERED | ALTERS},
    {0x19000400, 0xfb200c00, "cpy%< [x%C]!, [x%c]!, %N!|%t%s%n", MODIFY(1) | SCATTERED | ALTERS},
};

const struct table arm64_memory_table = TABLE(rows, fields);
