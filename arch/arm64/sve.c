/* Lists the encodings of the Scalable Vector Extension's loads and stores, and of its instructions
 * that use general registers. */
#include "arch/arm64/tables.h"
#include "base/memory.h"

static const char *const memory_sizes[4] = {"b", "h", "w", "d"};
static const char *const element_sizes[4] = {"b", "h", "s", "d"};
static const char *const shifts[4] = {"", ", lsl #1", ", lsl #2", ", lsl #3"};
static const char *const signs[2] = {"", "s"};
static const char *const structures[5] = {[1] = "nt1", "2", "3", "4"};
static const char *const first_faults[2] = {"", "ff"};
static const char *const non_faults[2] = {"", "nf"};
static const char *const replications[2] = {"q", "o"};
static const char *const length_units[2] = {"vl", "pl"};
static const char *const directions[2] = {"inc", "dec"};
static const char *const comparisons[8] = {"ge", "gt", "lt", "le", "hs", "hi", "lo", "ls"};

/* A load's `dtype` field holds two element sizes: the one in memory and the one in the register. A
 * sign-extending load has both inverted, which puts the larger first. A broadcasting load has the
 * second size in other bits. */
static unsigned second_size(uint64_t word)
{
    return bits_of(word, bits_of(word, 29, 1) ? 21 : 13, 2);
}

static int64_t extends_sign(uint64_t word)
{
    return bits_of(word, 23, 2) > second_size(word);
}

static int64_t memory_size(uint64_t word)
{
    return bits_of(word, 23, 2) ^ 3 * extends_sign(word);
}

static int64_t element_size(uint64_t word)
{
    return second_size(word) ^ 3 * extends_sign(word);
}

/* How many bytes of memory are accessed for each 8 bytes of the register. */
static int64_t density(uint64_t word)
{
    return 8 >> (element_size(word) - memory_size(word));
}

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = REGISTER_OR_ZERO(ROLE_WRITTEN, 0),
    ['D'] = REGISTER_OR_SP(ROLE_WRITTEN, 0),
    ['t'] = REGISTER_OR_ZERO(ROLE_READ, 0),
    ['b'] = REGISTER_OR_SP(ROLE_BASE, 5),
    ['n'] = REGISTER_OR_ZERO(ROLE_READ, 5),
    ['N'] = REGISTER_OR_SP(ROLE_READ, 5),
    ['x'] = REGISTER_OR_ZERO(ROLE_INDEX, 16),
    ['m'] = REGISTER_OR_ZERO(ROLE_READ, 16),
    ['M'] = REGISTER_OR_SP(ROLE_READ, 16),
    ['Z'] = {.bits = {{0, 5}}, .prefix = "z"},
    ['P'] = {.bits = {{0, 4}}, .prefix = "p"},
    ['g'] = {.bits = {{10, 3}}, .prefix = "p"},

    ['L'] = {ROLE_LENGTH, .bias = ARM64_VG},
    ['i'] = {ROLE_LENGTH_OFFSET, {{16, 4}}, .is_signed = true},
    ['I'] = {ROLE_LENGTH_OFFSET, {{10, 3}, {16, 6, 3}}, .is_signed = true},
    ['o'] = {ROLE_SCALED_OFFSET, {{16, 6}}},
    ['O'] = {ROLE_SCALED_OFFSET, {{16, 4}}, .is_signed = true},
    ['c'] = {ROLE_COUNT, .compute = density},
    ['C'] = {ROLE_COUNT, {{21, 2}}, .bias = 1, .names = structures},
    ['h'] = {ROLE_SHIFT, .compute = memory_size, .names = shifts},
    ['H'] = {ROLE_SHIFT, {{23, 2}}, .names = shifts},
    ['l'] = {ROLE_LOG_SIZE, .compute = memory_size, .names = memory_sizes},
    ['q'] = {ROLE_LOG_SIZE, {{21, 1}}, .names = replications},

    ['k'] = {.bits = {{5, 6}}, .is_signed = true},
    ['s'] = {.compute = extends_sign, .names = signs},
    ['z'] = {.compute = memory_size, .names = memory_sizes},
    ['e'] = {.compute = element_size, .names = element_sizes},
    ['y'] = {.bits = {{23, 2}}, .names = memory_sizes},
    ['Y'] = {.bits = {{23, 2}}, .names = element_sizes},
    ['u'] = {.bits = {{22, 2}}, .names = memory_sizes},
    ['U'] = {.bits = {{22, 2}}, .names = element_sizes},
    ['f'] = {.bits = {{13, 1}}, .names = first_faults},
    ['F'] = {.bits = {{20, 1}}, .names = non_faults},
    ['v'] = {.bits = {{22, 1}}, .names = length_units},
    ['+'] = {.bits = {{10, 1}}, .names = directions},
    ['<'] = {.bits = {{4, 1}, {10, 2, 1}}, .names = comparisons},
    ['w'] = {.bits = {{12, 1}}, .names = arm64_widths},
};

static const struct row rows[] = {
    /* SVE2.1's quadword stores, which would pass for older ones of another size. */
    {0xe5004000, 0xffe0e000, "|%N", STORE(8) | SCATTERED | ALTERS},
    {0xe5c04000, 0xffe0e000, "|%N", STORE(8) | SCATTERED | ALTERS},
    {0xe500e000, 0xfff0e000, "|%N", STORE(8) | SCATTERED | ALTERS},
    {0xe5c0e000, 0xfff0e000, "|%N", STORE(8) | SCATTERED | ALTERS},

    /* Prefetches. */
    {0x85c00000, 0xffc08010, "|", PLAIN},
    {0x8400c000, 0xfe60e010, "|", PLAIN},
    {0x84200000, 0xbfa08010, "|", PLAIN},
    {0x8400e000, 0xbe60e010, "|", PLAIN},
    {0xc4608000, 0xffe08010, "|", PLAIN},

    {0x85804000, 0xffc0e000, "ldr %Z, [%b, #%I, mul vl]|%L", LOAD(8)},
    {0x85800000, 0xffc0e010, "ldr %P, [%b, #%I, mul vl]|%L", LOAD(1)},
    {0xa400a000, 0xfe00e000, "ld%F1%s%z {%Z.%e}, %g/z, [%b, #%i, mul vl]|%L%c", LOAD(1)},
    {0xa4004000, 0xfe00c000, "ld%f1%s%z {%Z.%e}, %g/z, [%b, x%x%h]|%L%c", LOAD(1)},
    {0xa400e000, 0xfe10e000, "ld%C%y {%Z.%Y...}, %g/z, [%b, #%i*all]|%L", LOAD(8)},
    {0xa400c000, 0xfe00e000, "ld%C%y {%Z.%Y...}, %g/z, [%b, x%x%H]|%L", LOAD(8)},
    {0xa4002000, 0xfe50e000, "ld1r%q%y {%Z.%Y}, %g/z, [%b, #%O]", LOAD(16) | INEXACT},
    {0xa4000000, 0xfe40e000, "ld1r%q%y {%Z.%Y}, %g/z, [%b, x%x%H]", LOAD(16) | INEXACT},
    {0x84408000, 0xfe408000, "ld1r%s%l {%Z.%e}, %g/z, [%b, #%o]", LOAD(1) | INEXACT},
    {0x84000000, 0xbe000000, "|%N", LOAD(8) | SCATTERED},

    {0xe5804000, 0xffc0e000, "str %Z, [%b, #%I, mul vl]|%L", STORE(8)},
    {0xe5800000, 0xffc0e010, "str %P, [%b, #%I, mul vl]|%L", STORE(1)},
    {0xe400e000, 0xfe10e000, "st1%z {%Z.%e}, %g, [%b, #%i, mul vl]|%L%c", STORE(1)},
    {0xe4004000, 0xfe00e000, "st1%z {%Z.%e}, %g, [%b, x%x%h]|%L%c", STORE(1)},
    {0xe410e000, 0xfe10e000, "st%C%y {%Z.%Y...}, %g, [%b, #%i*all]|%L", STORE(8)},
    {0xe4006000, 0xfe00e000, "st%C%y {%Z.%Y...}, %g, [%b, x%x%H]|%L", STORE(8)},
    {0xe4000000, 0xfe000000, "|%N", STORE(8) | SCATTERED | ALTERS},
    {0xa4000000, 0xfe000000, "", INVALID},

    {0x04205000, 0xffa0f800, "add%v %D, %M, #%k", PLAIN},
    {0x04205800, 0xffa0f800, "|%D%M", PLAIN},
    {0x04bf5000, 0xfffff800, "rdvl x%d, #%k", PLAIN},
    {0x04bf5800, 0xfffff800, "|%d", PLAIN},
    {0x0420e3e0, 0xff3fffe0, "cnt%u x%d", PLAIN},
    {0x0430e3e0, 0xff3ffbe0, "%+%u x%d|%t", PLAIN},
    {0x0420e000, 0xff20e000, "|%d%t", PLAIN},
    {0x25208000, 0xff3fc000, "|%d", PLAIN},
    {0x25288800, 0xff38f800, "|%d%t", PLAIN},
    {0x0520a000, 0xff2ee000, "|%d%t", PLAIN},
    {0x25200000, 0xff20e000, "while%< %P.%U, %w%n, %w%m", PLAIN},
    {0x2518e3e0, 0xff3ffff0, "ptrue %P.%U", PLAIN},
    {0x04000000, 0x1e000000, "|", PLAIN},
};

const struct table arm64_sve_table = TABLE(rows, fields);
