/* Lists Alpha's instruction encodings, from the Alpha Architecture Handbook, appendix C. */
#include "arch/decode_table.h"

#include "arch/alpha/alpha.h"
#include "base/memory.h"

/* clang-format off */
/* By the low two bits of the opcode, and the function. */
static const char *const operations[512] = {
    [0x000] = "addl", [0x002] = "s4addl", [0x009] = "subl", [0x00b] = "s4subl", [0x00f] = "cmpbge",
    [0x012] = "s8addl", [0x01b] = "s8subl", [0x01d] = "cmpult", [0x020] = "addq",
    [0x022] = "s4addq", [0x029] = "subq", [0x02b] = "s4subq", [0x02d] = "cmpeq",
    [0x032] = "s8addq", [0x03b] = "s8subq", [0x03d] = "cmpule", [0x040] = "addl/v",
    [0x049] = "subl/v", [0x04d] = "cmplt", [0x060] = "addq/v", [0x069] = "subq/v",
    [0x06d] = "cmple",
    [0x080] = "and", [0x088] = "andnot", [0x094] = "cmovlbs", [0x096] = "cmovlbc", [0x0a0] = "or",
    [0x0a4] = "cmoveq", [0x0a6] = "cmovne", [0x0a8] = "ornot", [0x0c0] = "xor", [0x0c4] = "cmovlt",
    [0x0c6] = "cmovge", [0x0c8] = "eqv", [0x0e1] = "amask", [0x0e4] = "cmovle", [0x0e6] = "cmovgt",
    [0x0ec] = "implver",
    [0x102] = "mskbl", [0x106] = "extbl", [0x10b] = "insbl", [0x112] = "mskwl", [0x116] = "extwl",
    [0x11b] = "inswl", [0x122] = "mskll", [0x126] = "extll", [0x12b] = "insll", [0x130] = "zap",
    [0x131] = "zapnot", [0x132] = "mskql", [0x134] = "srl", [0x136] = "extql", [0x139] = "sll",
    [0x13b] = "insql", [0x13c] = "sra", [0x152] = "mskwh", [0x157] = "inswh", [0x15a] = "extwh",
    [0x162] = "msklh", [0x167] = "inslh", [0x16a] = "extlh", [0x172] = "mskqh", [0x177] = "insqh",
    [0x17a] = "extqh",
    [0x180] = "mull", [0x1a0] = "mulq", [0x1b0] = "umulh", [0x1c0] = "mull/v", [0x1e0] = "mulq/v",
};
static const char *const unary_operations[64] = {
    [0x00] = "sextb", "sextw",
    [0x30] = "ctpop", NULL, "ctlz", "cttz", "unpkbw", "unpkbl", "pkwb", "pklb",
};
static const char *const media_operations[16] = {
    [1] = "perr",
    [8] = "minsb8", "minsw4", "minub8", "minuw4", "maxub8", "maxuw4", "maxsb8", "maxsw4",
};
static const char *const float_operations[64] = {
    [0x00] = "adds", "subs", "muls", "divs",
    [0x20] = "addt", "subt", "mult", "divt", "cmptun", "cmpteq", "cmptlt", "cmptle",
};
static const char *const conversions[64] = {
    [0x0b] = "sqrts", [0x2b] = "sqrtt", "cvtts", [0x2f] = "cvttq", [0x3c] = "cvtqs", [0x3e] = "cvtqt",
};
static const char *const float_moves[16] = {
    "cpys", "cpysn", "cpyse", [10] = "fcmoveq", "fcmovne", "fcmovlt", "fcmovge", "fcmovle", "fcmovgt",
};
/* By trap mode and rounding. */
static const char *const qualifiers[32] = {
    [0] = "/c", "/m", "", "/d", "/uc", "/um", "/u", "/ud",
    [20] = "/suc", "/sum", "/su", "/sud", [28] = "/suic", "/suim", "/sui", "/suid",
};
static const char *const branches[16] = {
    NULL, "fbeq", "fblt", "fble", NULL, "fbne", "fbge", "fbgt",
    "blbc", "beq", "blt", "ble", "blbs", "bne", "bge", "bgt",
};
/* clang-format on */

#define R_REGISTER(role, from) {role, {{from, 5}}, .zero = "zero"}
#define F_REGISTER(from) {.bits = {{from, 5}}, .prefix = "$f"}

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = R_REGISTER(ROLE_WRITTEN, 21),
    ['k'] = R_REGISTER(ROLE_CLOBBERED, 21),
    ['a'] = R_REGISTER(ROLE_READ, 21),
    ['A'] = R_REGISTER(ROLE_BASE, 21),
    ['X'] = R_REGISTER(ROLE_INDEX, 21),
    ['r'] = R_REGISTER(ROLE_READ, 16),
    ['b'] = R_REGISTER(ROLE_BASE, 16),
    ['x'] = R_REGISTER(ROLE_INDEX, 16),
    ['c'] = R_REGISTER(ROLE_WRITTEN, 0),
    ['0'] = {ROLE_WRITTEN, .bias = ALPHA_R0},
    ['1'] = {ROLE_READ, .bias = ALPHA_R0},
    ['3'] = {ROLE_CLOBBERED, .bias = ALPHA_R19},
    ['U'] = {ROLE_BASE, .bias = ALPHA_UNIQUE},
    ['V'] = {ROLE_WRITTEN, .bias = ALPHA_UNIQUE},
    ['f'] = F_REGISTER(21),
    ['g'] = F_REGISTER(16),
    ['h'] = F_REGISTER(0),

    ['i'] = {ROLE_OFFSET, {{0, 16}}, .is_signed = true},
    ['I'] = {ROLE_OFFSET, {{0, 16, 16}}, .is_signed = true},
    ['l'] = {ROLE_OFFSET, {{13, 8}}, .hex = true},
    ['p'] = {ROLE_RELATIVE, {{0, 21, 2}}, .is_signed = true, .bias = 4},
    ['s'] = {ROLE_SHIFT, {{9, 1}}, .bias = 2},
    ['S'] = {ROLE_SHIFT, {{13, 8}}, .hex = true},
    ['n'] = {.bits = {{0, 16}}, .is_signed = true},
    ['P'] = {.bits = {{0, 26}}, .hex = true},

    ['O'] = {.bits = {{5, 7}, {26, 2, 7}}, .names = operations},
    ['Y'] = {.bits = {{5, 6}}, .names = unary_operations},
    ['M'] = {.bits = {{5, 4}}, .names = media_operations},
    ['F'] = {.bits = {{5, 6}}, .names = float_operations},
    ['C'] = {.bits = {{5, 6}}, .names = conversions},
    ['G'] = {.bits = {{5, 4}}, .names = float_moves},
    ['q'] = {.bits = {{11, 5}}, .names = qualifiers},
    ['B'] = {.bits = {{26, 4}}, .names = branches},
};

#define OPCODE(opcode, match, mask) (uint32_t)(opcode) << 26 | (match), 0xfc000000 | (mask)
#define ANY(opcode) OPCODE(opcode, 0, 0)
#define FUNCTION(opcode, function, match, mask)                                                    \
    OPCODE(opcode, (function) << 5 | (match), 0x1fe0 | (mask))

enum { RA_ZERO = 31 << 21, RB_ZERO = 31 << 16, LITERAL = 1 << 12 };

static const struct row rows[] = {
    {ANY(0x08), "lda %d,%i(%b)", SUM},
    {ANY(0x09), "ldah %d,%n(%b)|%I", SUM},

    /* A load into the zero register is at most a prefetch. */
    {OPCODE(0x0b, RA_ZERO, RA_ZERO), "unop", PLAIN},
    {OPCODE(0x28, RA_ZERO, RA_ZERO), "ldl zero,%i(%r)", PLAIN},
    {OPCODE(0x29, RA_ZERO, RA_ZERO), "ldq zero,%i(%r)", PLAIN},
    {ANY(0x0a), "ldbu %d,%i(%b)", LOAD(1)},
    {ANY(0x0b), "ldq_u %d,%i(%b)", LOAD(8) | ALIGNED},
    {ANY(0x0c), "ldwu %d,%i(%b)", LOAD(2)},
    {ANY(0x0d), "stw %a,%i(%b)", STORE(2)},
    {ANY(0x0e), "stb %a,%i(%b)", STORE(1)},
    {ANY(0x0f), "stq_u %a,%i(%b)", STORE(8) | ALIGNED},
    {ANY(0x20), "ldf %f,%i(%b)", LOAD(4)},
    {ANY(0x21), "ldg %f,%i(%b)", LOAD(8)},
    {ANY(0x22), "lds %f,%i(%b)", LOAD(4)},
    {ANY(0x23), "ldt %f,%i(%b)", LOAD(8)},
    {ANY(0x24), "stf %f,%i(%b)", STORE(4)},
    {ANY(0x25), "stg %f,%i(%b)", STORE(8)},
    {ANY(0x26), "sts %f,%i(%b)", STORE(4)},
    {ANY(0x27), "stt %f,%i(%b)", STORE(8)},
    {ANY(0x28), "ldl %d,%i(%b)", LOAD(4)},
    {ANY(0x29), "ldq %d,%i(%b)", LOAD(8)},
    {ANY(0x2a), "ldl_l %d,%i(%b)", LOAD(4) | RESERVED},
    {ANY(0x2b), "ldq_l %d,%i(%b)", LOAD(8) | RESERVED},
    {ANY(0x2c), "stl %a,%i(%b)", STORE(4)},
    {ANY(0x2d), "stq %a,%i(%b)", STORE(8)},
    {ANY(0x2e), "stl_c %a,%i(%b)|%k", STORE(4) | RESERVED},
    {ANY(0x2f), "stq_c %a,%i(%b)|%k", STORE(8) | RESERVED},

    /* Control flow. A br that saves its return address serves only to find the pc. */
    {OPCODE(0x30, RA_ZERO, RA_ZERO), "br %p", FLOW(JUMP)},
    {ANY(0x30), "br %d,%p", FLOW(JUMP)},
    {ANY(0x34), "bsr %d,%p", FLOW(CALL)},
    {0xc0000000, 0xe0000000, "%B %f,%p", FLOW(BRANCH)},
    {0xe0000000, 0xe0000000, "%B %a,%p", FLOW(BRANCH)},
    {0x6bfa8001, 0xffffffff, "ret|%b", FLOW(RETURN)},
    {OPCODE(0x1a, 0x0000, 0xc000), "jmp %d,(%b)", FLOW(JUMP)},
    {OPCODE(0x1a, 0x4000, 0xc000), "jsr %d,(%b)", FLOW(CALL)},
    {OPCODE(0x1a, 0x8000, 0xc000), "ret %d,(%b)", FLOW(RETURN)},
    {OPCODE(0x1a, 0xc000, 0xc000), "jcr %d,(%b)", FLOW(CALL)},
    {0x00000083, 0xffffffff, "callsys|%1%3", FLOW(SYSCALL)},
    {0x00000086, 0xffffffff, "imb", PLAIN},
    {0x0000009e, 0xffffffff, "rduniq|%0%U", SUM},
    {0x0000009f, 0xffffffff, "wruniq|%V", PLAIN},
    {0x00000000, 0xffffffff, "halt", FLOW(TRAP)},
    {0x00000080, 0xffffffff, "bpt", FLOW(TRAP)},
    {0x00000081, 0xffffffff, "bugchk", FLOW(TRAP)},
    {0x000000aa, 0xffffffff, "gentrap", FLOW(TRAP)},
    {ANY(0x00), "call_pal %P", FLOW(TRAP)},

    /* Integers. */
    {0x47ff041f, 0xffffffff, "nop", PLAIN},
    {FUNCTION(0x11, 0x20, RA_ZERO | RB_ZERO, RA_ZERO | RB_ZERO), "clr %c", SUM},
    {FUNCTION(0x11, 0x20, RA_ZERO, RA_ZERO), "mov %b,%c", SUM},
    {FUNCTION(0x11, 0x20, RA_ZERO | LITERAL, RA_ZERO), "mov %l,%c", SUM},
    {FUNCTION(0x10, 0x00, RA_ZERO, RA_ZERO), "sextl %b,%c", SUM | NARROW},
    {FUNCTION(0x10, 0x20, 0, 0), "addq %A,%x,%c", SUM},
    {FUNCTION(0x10, 0x20, LITERAL, 0), "addq %A,%l,%c", SUM},
    {FUNCTION(0x10, 0x29, LITERAL, 0), "subq %A,%l,%c", SUM | NEGATED},
    {FUNCTION(0x12, 0x39, LITERAL, 0), "sll %X,%S,%c", SUM},
    {OPCODE(0x10, 0x22 << 5, 0x1de0), "%O %X,%b,%c|%s", SUM},
    {OPCODE(0x10, 0x22 << 5 | LITERAL, 0x1de0), "%O %X,%l,%c|%s", SUM},
    {0x40000000, 0xf0001000, "%O %a,%r,%c", PLAIN},
    {0x40001000, 0xf0001000, "%O %a,%l,%c", PLAIN},
    {FUNCTION(0x1c, 0x70, 0, 0), "ftoit %f,%c", PLAIN},
    {FUNCTION(0x1c, 0x78, 0, 0), "ftois %f,%c", PLAIN},
    {OPCODE(0x1c, 0, 0x800), "%Y %r,%c", PLAIN},
    {OPCODE(0x1c, 0x600, 0x1e00), "%M %a,%r,%c", PLAIN},
    {OPCODE(0x1c, 0x1600, 0x1e00), "%M %a,%l,%c", PLAIN},

    /* Floating point. */
    {OPCODE(0x14, 0x004 << 5, 0xffe0), "itofs %a,%h", PLAIN},
    {OPCODE(0x14, 0x024 << 5, 0xffe0), "itoft %a,%h", PLAIN},
    {OPCODE(0x16, 0x2ac << 5, 0xffe0), "cvtst %g,%h", PLAIN},
    {OPCODE(0x16, 0x6ac << 5, 0xffe0), "cvtst/s %g,%h", PLAIN},
    {ANY(0x16), "%F%q %f,%g,%h", PLAIN},
    {0x50000000, 0xf4000000, "%C%q %g,%h", PLAIN},
    {OPCODE(0x17, 0x010 << 5, 0xffe0), "cvtlq %g,%h", PLAIN},
    {OPCODE(0x17, 0x030 << 5, 0x1fe0), "cvtql %g,%h", PLAIN},
    {OPCODE(0x17, 0x024 << 5, 0xffe0), "mt_fpcr %f", PLAIN},
    {OPCODE(0x17, 0x025 << 5, 0xffe0), "mf_fpcr %f", PLAIN},
    {OPCODE(0x17, 0x020 << 5, 0xfe00), "%G %f,%g,%h", PLAIN},
    {0x50000000, 0xf0000000, "|", PLAIN},

    /* Barriers and hints. wh64 lets the CPU put anything in its block. */
    {OPCODE(0x18, 0x0000, 0xffff), "trapb", PLAIN},
    {OPCODE(0x18, 0x0400, 0xffff), "excb", PLAIN},
    {OPCODE(0x18, 0x4000, 0xffff), "mb", PLAIN},
    {OPCODE(0x18, 0x4400, 0xffff), "wmb", PLAIN},
    {OPCODE(0x18, 0xc000, 0xffff), "rpcc %d", PLAIN},
    {OPCODE(0x18, 0xf800, 0xffff), "wh64 (%r)", PLAIN},
    {ANY(0x18), "|%d%r", PLAIN},
};

const struct table alpha_table = {rows, COUNT_OF(rows), fields, .zero = 31};
