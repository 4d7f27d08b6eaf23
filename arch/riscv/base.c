/* Lists the encodings of the four-byte RISC-V instructions other than vectors: RV64G, Zfh, Zba,
 * Zbb, Zbc, Zbs, Zicbo, Zicond, Zabha, Zacas and Zawrs. An alias comes before the instruction that
 * it stands for. */
#include "arch/riscv/tables.h"
#include "base/memory.h"

const char *const riscv_float_names[32] = {
    "ft0", "ft1", "ft2", "ft3", "ft4",  "ft5",  "ft6", "ft7", "fs0",  "fs1",  "fa0",
    "fa1", "fa2", "fa3", "fa4", "fa5",  "fa6",  "fa7", "fs2", "fs3",  "fs4",  "fs5",
    "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
};

static const char *const widths[4] = {"b", "h", "w", "d"};
static const char *const orderings[4] = {"", ".rl", ".aq", ".aqrl"};
static const char *const formats[4] = {"s", "d", "h", "q"};
static const char *const move_formats[4] = {"w", "d", "h"};
static const char *const integer_formats[4] = {"w", "wu", "l", "lu"};
static const char *const roundings[8] = {",rne", ",rtz", ",rdn", ",rup", ",rmm", NULL, NULL, ""};
static const char *const branches[8] = {"beq", "bne", NULL, NULL, "blt", "bge", "bltu", "bgeu"};
static const char *const fused[4] = {"fmadd", "fmsub", "fnmsub", "fnmadd"};
static const char *const arithmetic[4] = {"fadd", "fsub", "fmul", "fdiv"};
static const char *const csr_operations[4] = {NULL, "w", "s", "c"};
static const char *const fence_sets[16] = {"0", "w",  "r",  "rw",  "o",  "ow",  "or",  "orw",
                                           "i", "iw", "ir", "irw", "io", "iow", "ior", "iorw"};
static const char *const atomics[32] = {
    [0] = "add",  [4] = "xor",  [8] = "or",    [12] = "and",
    [16] = "min", [20] = "max", [24] = "minu", [28] = "maxu",
};

/* By funct7 and funct3. */
#define FUNCT(funct7, funct3) ((funct7) << 3 | (funct3))
/* clang-format off */
static const char *const operations[512] = {
    [FUNCT(0x00, 1)] = "sll", "slt", "sltu", "xor", "srl", "or", "and",
    [FUNCT(0x01, 0)] = "mul", "mulh", "mulhsu", "mulhu", "div", "divu", "rem", "remu",
    [FUNCT(0x05, 1)] = "clmul", "clmulr", "clmulh", "min", "minu", "max", "maxu",
    [FUNCT(0x07, 5)] = "czero.eqz", NULL, "czero.nez",
    [FUNCT(0x14, 1)] = "bset",
    [FUNCT(0x20, 0)] = "sub", NULL, NULL, NULL, "xnor", "sra", "orn", "andn",
    [FUNCT(0x24, 1)] = "bclr", NULL, NULL, NULL, "bext",
    [FUNCT(0x30, 1)] = "rol", NULL, NULL, NULL, "ror",
    [FUNCT(0x34, 1)] = "binv",
};
static const char *const word_operations[512] = {
    [FUNCT(0x00, 1)] = "sll", NULL, NULL, NULL, "srl",
    [FUNCT(0x01, 0)] = "mul", NULL, NULL, NULL, "div", "divu", "rem", "remu",
    [FUNCT(0x20, 0)] = "sub", NULL, NULL, NULL, NULL, "sra",
    [FUNCT(0x30, 1)] = "rol", NULL, NULL, NULL, "ror",
};
/* clang-format on */
static const char *const unary_operations[8] = {"clz", "ctz", "cpop", NULL, "sext.b", "sext.h"};

/* A sign injection from a register to itself has a name of its own. */
static const char *const sign_moves[4] = {"fmv", "fneg", "fabs"};

static int64_t sign_move(uint64_t word)
{
    return bits_of(word, 15, 5) == bits_of(word, 20, 5) ? bits_of(word, 12, 2) : 3;
}

#define UPPER_BITS {{12, 20, 12}}, .is_signed = true

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = X_REGISTER(ROLE_WRITTEN, 7),
    ['c'] = X_REGISTER(ROLE_CLOBBERED, 7),
    ['e'] = X_REGISTER(ROLE_READ, 7),
    ['s'] = X_REGISTER(ROLE_READ, 15),
    ['b'] = X_REGISTER(ROLE_BASE, 15),
    ['X'] = X_REGISTER(ROLE_INDEX, 15),
    ['t'] = X_REGISTER(ROLE_READ, 20),
    ['B'] = X_REGISTER(ROLE_BASE, 20),
    ['x'] = X_REGISTER(ROLE_INDEX, 20),
    /* The odd halves of register pairs. */
    ['1'] = {ROLE_CLOBBERED, {{8, 4, 1}}, .bias = 1},
    ['2'] = {ROLE_READ, {{8, 4, 1}}, .bias = 1},
    ['3'] = {ROLE_READ, {{21, 4, 1}}, .bias = 1},
    ['7'] = {ROLE_READ, .bias = RISCV_A7},
    ['D'] = F_REGISTER(7),
    ['S'] = F_REGISTER(15),
    ['T'] = F_REGISTER(20),
    ['R'] = F_REGISTER(27),

    ['i'] = {ROLE_OFFSET, {{20, 12}}, .is_signed = true},
    ['o'] = {ROLE_OFFSET, {{7, 5}, {25, 7, 5}}, .is_signed = true},
    ['P'] = {.bits = {{25, 7, 5}}, .is_signed = true},
    ['p'] = {ROLE_RELATIVE, {{8, 4, 1}, {25, 6, 5}, {7, 1, 11}, {31, 1, 12}}, .is_signed = true},
    ['j'] = {ROLE_RELATIVE,
             {{21, 10, 1}, {20, 1, 11}, {12, 8, 12}, {31, 1, 20}},
             .is_signed = true},
    ['u'] = {ROLE_OFFSET, UPPER_BITS},
    ['r'] = {ROLE_RELATIVE, UPPER_BITS},
    ['U'] = {.bits = {{12, 20}}, .hex = true},
    ['h'] = {ROLE_SHIFT, {{20, 6}}, .hex = true},
    ['n'] = {ROLE_SHIFT, {{13, 2}}},
    ['z'] = {ROLE_INDEX_FORM, .bias = INDEX_U32},
    ['C'] = {.bits = {{20, 12}}, .hex = true},
    ['Z'] = {.bits = {{15, 5}}},

    ['w'] = {ROLE_LOG_SIZE, {{12, 2}}, .names = widths},
    ['q'] = {.bits = {{25, 2}}, .names = orderings},
    ['A'] = {.bits = {{27, 5}}, .names = atomics},
    ['f'] = {.bits = {{25, 2}}, .names = formats},
    ['g'] = {.bits = {{20, 2}}, .names = formats},
    ['v'] = {.bits = {{25, 2}}, .names = move_formats},
    ['I'] = {.bits = {{20, 2}}, .names = integer_formats},
    ['m'] = {.bits = {{12, 3}}, .names = roundings},
    ['J'] = {.bits = {{12, 3}}, .names = branches},
    ['F'] = {.bits = {{2, 2}}, .names = fused},
    ['G'] = {.bits = {{27, 2}}, .names = arithmetic},
    ['K'] = {.bits = {{12, 2}}, .names = csr_operations},
    ['<'] = {.bits = {{24, 4}}, .names = fence_sets},
    ['>'] = {.bits = {{20, 4}}, .names = fence_sets},
    ['O'] = {.bits = {{12, 3}, {25, 6, 3}}, .names = operations},
    ['W'] = {.bits = {{12, 3}, {25, 6, 3}}, .names = word_operations},
    ['M'] = {.compute = sign_move, .names = sign_moves},
    ['Y'] = {.bits = {{20, 3}}, .names = unary_operations},
};

static const struct row rows[] = {
    /* Loads and stores. Zic64b fixes the size of a cache block. */
    {0x00000003, 0x0000407f, "l%w %d,%i(%b)", LOAD(1)},
    {0x00007003, 0x0000707f, "", INVALID},
    {0x00004003, 0x0000407f, "l%wu %d,%i(%b)", LOAD(1)},
    {0x00000023, 0x0000407f, "s%w %t,%o(%b)", STORE(1)},
    {0x00004007, 0x0000707f, "flq %D,%i(%b)", LOAD(16)},
    {0x00000007, 0x0000407f, "fl%w %D,%i(%b)", LOAD(1)},
    {0x00004027, 0x0000707f, "fsq %T,%o(%b)", STORE(16)},
    {0x00000027, 0x0000407f, "fs%w %T,%o(%b)", STORE(1)},
    {0x0040200f, 0xfff07fff, "cbo.zero (%b)", STORE(64) | ALIGNED},
    {0x1000202f, 0xf9f0607f, "lr.%w%q %d,(%b)", LOAD(1) | RESERVED},
    {0x1800202f, 0xf800607f, "sc.%w%q %c,%t,(%b)", STORE(1) | RESERVED},
    {0x0800002f, 0xf800407f, "amoswap.%w%q %d,%t,(%b)", MODIFY(1)},
    {0x2800002f, 0xf800407f, "amocas.%w%q %d,%t,(%b)|%e", MODIFY(1) | ALTERS},
    {0x2800402f, 0xf81070ff, "amocas.q%q %c,%t,(%b)|%e%1%2%3", MODIFY(16) | ALTERS},
    {0x0000002f, 0x0000407f, "amo%A.%w%q %d,%t,(%b)", MODIFY(1) | ALTERS},

    /* Control. */
    {0x0000006f, 0x00000fff, "j %j", FLOW(JUMP)},
    {0x000000ef, 0x00000fff, "jal %j|%d", FLOW(CALL)},
    {0x0000006f, 0x0000007f, "jal %d,%j", FLOW(CALL)},
    {0x00008067, 0xffffffff, "ret|%b", FLOW(RETURN)},
    {0x00000067, 0xfff07fff, "jr %b", FLOW(JUMP)},
    {0x00000067, 0x00007fff, "jr %i(%b)", FLOW(JUMP)},
    {0x000000e7, 0xfff07fff, "jalr %b|%d", FLOW(CALL)},
    {0x000000e7, 0x00007fff, "jalr %i(%b)|%d", FLOW(CALL)},
    {0x00000067, 0xfff0707f, "jalr %d,%b", FLOW(CALL)},
    {0x00000067, 0x0000707f, "jalr %d,%i(%b)", FLOW(CALL)},
    {0x00005063, 0x000ff07f, "blez %t,%p", FLOW(BRANCH)},
    {0x00000063, 0x01f0607f, "%Jz %s,%p", FLOW(BRANCH)},
    {0x00004063, 0x01f0607f, "%Jz %s,%p", FLOW(BRANCH)},
    {0x00004063, 0x000ff07f, "bgtz %t,%p", FLOW(BRANCH)},
    {0x00000063, 0x0000007f, "%J %s,%t,%p", FLOW(BRANCH)},
    {0x00000073, 0xffffffff, "ecall|%7", FLOW(SYSCALL)},
    {0x00100073, 0xffffffff, "ebreak", FLOW(TRAP)},
    {0xc0001073, 0xffffffff, "unimp", FLOW(TRAP)},

    /* Integers, with an immediate. */
    {0x00000037, 0x0000007f, "lui %d,%U|%u", SUM},
    {0x00000017, 0x0000007f, "auipc %d,%U|%r", SUM},
    {0x00000013, 0xffffffff, "nop", PLAIN},
    {0x00000013, 0x000ff07f, "li %d,%i", SUM},
    {0x00000013, 0xfff0707f, "mv %d,%b", SUM},
    {0x00000013, 0x0000707f, "addi %d,%b,%i", SUM},
    {0x00002013, 0x0000707f, "slti %d,%s,%i", PLAIN},
    {0x00103013, 0xfff0707f, "seqz %d,%s", PLAIN},
    {0x00003013, 0x0000707f, "sltiu %d,%s,%i", PLAIN},
    {0xfff04013, 0xfff0707f, "not %d,%s", PLAIN},
    {0x00004013, 0x0000707f, "xori %d,%s,%i", PLAIN},
    {0x00006013, 0x01f07fff, "prefetch.i %P(%s)", PLAIN},
    {0x00106013, 0x01f07fff, "prefetch.r %P(%s)", PLAIN},
    {0x00306013, 0x01f07fff, "prefetch.w %P(%s)", PLAIN},
    {0x00006013, 0x0000707f, "ori %d,%s,%i", PLAIN},
    {0x0ff07013, 0xfff0707f, "zext.b %d,%s", PLAIN},
    {0x00007013, 0x0000707f, "andi %d,%s,%i", PLAIN},
    {0x00001013, 0xfc00707f, "slli %d,%X,%h", SUM},
    {0x00005013, 0xfc00707f, "srli %d,%s,%h", PLAIN},
    {0x40005013, 0xfc00707f, "srai %d,%s,%h", PLAIN},
    {0x60005013, 0xfc00707f, "rori %d,%s,%h", PLAIN},
    {0x28001013, 0xfc00707f, "bseti %d,%s,%h", PLAIN},
    {0x48001013, 0xfc00707f, "bclri %d,%s,%h", PLAIN},
    {0x48005013, 0xfc00707f, "bexti %d,%s,%h", PLAIN},
    {0x68001013, 0xfc00707f, "binvi %d,%s,%h", PLAIN},
    {0x60001013, 0xff80707f, "%Y %d,%s", PLAIN},
    {0x28705013, 0xfff0707f, "orc.b %d,%s", PLAIN},
    {0x6b805013, 0xfff0707f, "rev8 %d,%s", PLAIN},
    {0x0000001b, 0xfff0707f, "sext.w %d,%b", SUM | NARROW},
    {0x0000001b, 0x0000707f, "addiw %d,%b,%i", SUM | NARROW},
    {0x0000101b, 0xfe00707f, "slliw %d,%X,%h", SUM | NARROW},
    {0x0800101b, 0xfc00707f, "slli.uw %d,%X,%h|%z", SUM},
    {0x0000501b, 0xfe00707f, "srliw %d,%s,%h", PLAIN},
    {0x4000501b, 0xfe00707f, "sraiw %d,%s,%h", PLAIN},
    {0x6000501b, 0xfe00707f, "roriw %d,%s,%h", PLAIN},
    {0x6000101b, 0xffc0707f, "%Yw %d,%s", PLAIN},

    /* Integers, between registers. */
    {0x00000033, 0xfe00707f, "add %d,%b,%x", SUM},
    {0x40000033, 0xfe0ff07f, "neg %d,%t", PLAIN},
    {0x00003033, 0xfe0ff07f, "snez %d,%t", PLAIN},
    {0x00002033, 0xfff0707f, "sltz %d,%s", PLAIN},
    {0x00002033, 0xfe0ff07f, "sgtz %d,%t", PLAIN},
    {0x20000033, 0xfe00107f, "sh%nadd %d,%X,%B", SUM},
    {0x40000033, 0xfe00707f, "sub %d,%s,%t", OPERATION(SUBTRACT)},
    {0x02000033, 0xfe00707f, "mul %d,%s,%t", OPERATION(MULTIPLY)},
    {0x00000033, 0x8000007f, "%O %d,%s,%t", PLAIN},
    {0x0000003b, 0xfe00707f, "addw %d,%b,%x", SUM | NARROW},
    {0x4000003b, 0xfe0ff07f, "negw %d,%t", PLAIN},
    {0x0800003b, 0xfff0707f, "zext.w %d,%X|%z", SUM},
    {0x0800003b, 0xfe00707f, "add.uw %d,%X,%B|%z", SUM},
    {0x2000003b, 0xfe00107f, "sh%nadd.uw %d,%X,%B|%z", SUM},
    {0x0800403b, 0xfff0707f, "zext.h %d,%s", PLAIN},
    {0x0000003b, 0x8000007f, "%Ww %d,%s,%t", PLAIN},

    /* Floating point. */
    {0x00000043, 0x00000073, "%F.%f %D,%S,%T,%R%m", PLAIN},
    {0x00000053, 0xe000007f, "%G.%f %D,%S,%T%m", PLAIN},
    {0x58000053, 0xf9f0007f, "fsqrt.%f %D,%S%m", PLAIN},
    {0x20000053, 0xf800407f, "%M.%f %D,%S", PLAIN},
    {0x20000053, 0xf800707f, "fsgnj.%f %D,%S,%T", PLAIN},
    {0x20001053, 0xf800707f, "fsgnjn.%f %D,%S,%T", PLAIN},
    {0x20002053, 0xf800707f, "fsgnjx.%f %D,%S,%T", PLAIN},
    {0x28000053, 0xf800707f, "fmin.%f %D,%S,%T", PLAIN},
    {0x28001053, 0xf800707f, "fmax.%f %D,%S,%T", PLAIN},
    {0x42000053, 0xffd0707f, "fcvt.d.%g %D,%S", PLAIN},
    {0x40200053, 0xfff0707f, "fcvt.s.h %D,%S", PLAIN},
    {0x40000053, 0xf9c0007f, "fcvt.%f.%g %D,%S%m", PLAIN},
    {0xa0000053, 0xf800707f, "fle.%f %d,%S,%T", PLAIN},
    {0xa0001053, 0xf800707f, "flt.%f %d,%S,%T", PLAIN},
    {0xa0002053, 0xf800707f, "feq.%f %d,%S,%T", PLAIN},
    {0xc0000053, 0xf9c0007f, "fcvt.%I.%f %d,%S%m", PLAIN},
    {0xd2000053, 0xffe0707f, "fcvt.d.%I %D,%s", PLAIN},
    {0xd0000053, 0xf9c0007f, "fcvt.%f.%I %D,%s%m", PLAIN},
    {0xe0000053, 0xf9f0707f, "fmv.x.%v %d,%S", PLAIN},
    {0xe0001053, 0xf9f0707f, "fclass.%f %d,%S", PLAIN},
    {0xf0000053, 0xf9f0707f, "fmv.%v.x %D,%s", PLAIN},

    /* The system. */
    {0x0ff0000f, 0xffffffff, "fence", PLAIN},
    {0x8330000f, 0xffffffff, "fence.tso", PLAIN},
    {0x0100000f, 0xffffffff, "pause", PLAIN},
    {0x0000000f, 0x0000707f, "fence %<,%>", PLAIN},
    {0x0000100f, 0x0000707f, "fence.i", PLAIN},
    {0x0000200f, 0xfff07fff, "cbo.inval (%s)", PLAIN},
    {0x0010200f, 0xfff07fff, "cbo.clean (%s)", PLAIN},
    {0x0020200f, 0xfff07fff, "cbo.flush (%s)", PLAIN},
    {0x00d00073, 0xffffffff, "wrs.nto", PLAIN},
    {0x01d00073, 0xffffffff, "wrs.sto", PLAIN},
    {0x10500073, 0xffffffff, "wfi", PLAIN},
    {0x00102073, 0xfffff07f, "frflags %d", PLAIN},
    {0x00202073, 0xfffff07f, "frrm %d", PLAIN},
    {0x00302073, 0xfffff07f, "frcsr %d", PLAIN},
    {0x00101073, 0xfff07fff, "fsflags %s", PLAIN},
    {0x00201073, 0xfff07fff, "fsrm %s", PLAIN},
    {0x00301073, 0xfff07fff, "fscsr %s", PLAIN},
    {0xc0002073, 0xfffff07f, "rdcycle %d", PLAIN},
    {0xc0102073, 0xfffff07f, "rdtime %d", PLAIN},
    {0xc0202073, 0xfffff07f, "rdinstret %d", PLAIN},
    {0xc2002073, 0xfffff07f, "csrr %d,vl", PLAIN},
    {0xc2202073, 0xfffff07f, "csrr %d,vlenb", PLAIN},
    {0x00002073, 0x000ff07f, "csrr %d,%C", PLAIN},
    {0x00000073, 0x00004fff, "csr%K %C,%s", PLAIN},
    {0x00004073, 0x00004fff, "csr%Ki %C,%Z", PLAIN},
    {0x00000073, 0x0000407f, "csrr%K %d,%C,%s", PLAIN},
    {0x00004073, 0x0000407f, "csrr%Ki %d,%C,%Z", PLAIN},

    /* Other extensions. These opcodes never touch memory or jump, and write rd at most. */
    {0x00000013, 0x00000077, "|%d%s", PLAIN},
    {0x00000033, 0x00000077, "|%d%s%t", PLAIN},
    {0x80000053, 0x9000007f, "|%d", PLAIN},
    {0x00000053, 0x0000007f, "|", PLAIN},
    {0x80004073, 0xb000707f, "|%d", PLAIN},
};

const struct table riscv_base_table = {rows, COUNT_OF(rows), .fields = fields};
