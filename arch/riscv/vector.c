/* Lists the encodings of the RISC-V vector extension, version 1.0. */
#include "arch/riscv/tables.h"
#include "base/memory.h"

enum { MAX_VL = 65536 };

/* By funct6. The row adds the letter for the kind of its last operand. */
/* clang-format off */
static const char *const integer_names[64] = {
    [0x00] = "vadd.v", NULL, "vsub.v", "vrsub.v", "vminu.v", "vmin.v", "vmaxu.v", "vmax.v",
    [0x09] = "vand.v", "vor.v", "vxor.v", "vrgather.v", NULL, "vslideup.v", "vslidedown.v",
    [0x11] = "vmadc.v", NULL, "vmsbc.v",
    [0x18] = "vmseq.v", "vmsne.v", "vmsltu.v", "vmslt.v", "vmsleu.v", "vmsle.v", "vmsgtu.v",
    [0x1f] = "vmsgt.v", "vsaddu.v", "vsadd.v", "vssubu.v", "vssub.v", NULL, "vsll.v", NULL,
    [0x27] = "vsmul.v", "vsrl.v", "vsra.v", "vssrl.v", "vssra.v", "vnsrl.w", "vnsra.w",
    [0x2e] = "vnclipu.w", "vnclip.w",
};
static const char *const multiply_names[64] = {
    [0x08] = "vaaddu.v", "vaadd.v", "vasubu.v", "vasub.v", NULL, NULL, "vslide1up.v",
    [0x0f] = "vslide1down.v",
    [0x20] = "vdivu.v", "vdiv.v", "vremu.v", "vrem.v", "vmulhu.v", "vmul.v", "vmulhsu.v",
    [0x27] = "vmulh.v", NULL, "vmadd.v", NULL, "vnmsub.v", NULL, "vmacc.v", NULL, "vnmsac.v",
    [0x30] = "vwaddu.v", "vwadd.v", "vwsubu.v", "vwsub.v", "vwaddu.w", "vwadd.w", "vwsubu.w",
    [0x37] = "vwsub.w", "vwmulu.v", NULL, "vwmulsu.v", "vwmul.v", "vwmaccu.v", "vwmacc.v",
    [0x3e] = "vwmaccus.v", "vwmaccsu.v",
};
static const char *const float_names[64] = {
    [0x00] = "vfadd.v", NULL, "vfsub.v", NULL, "vfmin.v", NULL, "vfmax.v", NULL, "vfsgnj.v",
    [0x09] = "vfsgnjn.v", "vfsgnjx.v", NULL, NULL, NULL, "vfslide1up.v", "vfslide1down.v",
    [0x18] = "vmfeq.v", "vmfle.v", NULL, "vmflt.v", "vmfne.v", "vmfgt.v", NULL, "vmfge.v",
    [0x20] = "vfdiv.v", "vfrdiv.v", NULL, NULL, "vfmul.v", NULL, NULL, "vfrsub.v", "vfmadd.v",
    [0x29] = "vfnmadd.v", "vfmsub.v", "vfnmsub.v", "vfmacc.v", "vfnmacc.v", "vfmsac.v",
    [0x2f] = "vfnmsac.v", "vfwadd.v", NULL, "vfwsub.v", NULL, "vfwadd.w", NULL, "vfwsub.w", NULL,
    [0x38] = "vfwmul.v", NULL, NULL, NULL, "vfwmacc.v", "vfwnmacc.v", "vfwmsac.v", "vfwnmsac.v",
};
static const char *const conversions[32] = {
    [0x00] = "vfcvt.xu.f.v", "vfcvt.x.f.v", "vfcvt.f.xu.v", "vfcvt.f.x.v",
    [0x06] = "vfcvt.rtz.xu.f.v", "vfcvt.rtz.x.f.v", "vfwcvt.xu.f.v", "vfwcvt.x.f.v",
    [0x0a] = "vfwcvt.f.xu.v", "vfwcvt.f.x.v", "vfwcvt.f.f.v", NULL, "vfwcvt.rtz.xu.f.v",
    [0x0f] = "vfwcvt.rtz.x.f.v", "vfncvt.xu.f.w", "vfncvt.x.f.w", "vfncvt.f.xu.w", "vfncvt.f.x.w",
    [0x14] = "vfncvt.f.f.w", "vfncvt.rod.f.f.w", "vfncvt.rtz.xu.f.w", "vfncvt.rtz.x.f.w",
};
/* clang-format on */
static const char *const float_unary[32] = {
    [0] = "vfsqrt", [4] = "vfrsqrt7", "vfrec7", [16] = "vfclass"};
static const char *const mask_unary[32] = {[1] = "vmsbf", "vmsof", "vmsif", [16] = "viota"};
static const char *const extensions[8] = {[2] = "vzext.vf8", "vsext.vf8", "vzext.vf4",
                                          "vsext.vf4",       "vzext.vf2", "vsext.vf2"};
static const char *const reductions[8] = {"sum", "and", "or", "xor", "minu", "min", "maxu", "max"};
static const char *const float_reductions[4] = {"usum", "osum", "min", "max"};
static const char *const mask_logic[8] = {"andn", "and", "or", "xor", "orn", "nand", "nor", "xnor"};
static const char *const carries[8] = {"vadc", "vmadc", "vsbc", "vmsbc", [7] = "vmerge"};

static const char *const masks[2] = {",v0.t", ""};
static const char *const element_bits[4] = {"8", "16", "32", "64"};
static const char *const segments[9] = {[1] = "", "seg2", "seg3", "seg4",
                                        "seg5",   "seg6", "seg7", "seg8"};
static const char *const orders[2] = {"u", "o"};
static const char *const groupings[8] = {"m1", "m2", "m4", "m8", NULL, "mf8", "mf4", "mf2"};
static const char *const policies[4] = {"tu,mu", "ta,mu", "tu,ma", "ta,ma"};

static const struct field fields[FIELD_LETTERS] = {
    ['d'] = X_REGISTER(ROLE_WRITTEN, 7),
    ['s'] = X_REGISTER(ROLE_READ, 15),
    ['b'] = X_REGISTER(ROLE_BASE, 15),
    ['t'] = X_REGISTER(ROLE_READ, 20),
    ['f'] = F_REGISTER(15),
    ['g'] = F_REGISTER(7),
    ['D'] = {.bits = {{7, 5}}, .prefix = "v"},
    ['S'] = {.bits = {{15, 5}}, .prefix = "v"},
    ['T'] = {.bits = {{20, 5}}, .prefix = "v"},
    ['i'] = {.bits = {{15, 5}}, .is_signed = true},
    ['u'] = {.bits = {{15, 5}}},
    ['r'] = {.bits = {{15, 3}}, .bias = 1},
    ['m'] = {.bits = {{25, 1}}, .names = masks},

    ['e'] = {ROLE_LOG_SIZE, {{12, 2}}, .names = element_bits},
    ['x'] = {.bits = {{12, 2}}, .names = element_bits},
    ['n'] = {ROLE_COUNT, {{29, 3}}, .bias = 1, .names = segments},
    ['N'] = {ROLE_COUNT, {{29, 3}}, .bias = 1},
    ['o'] = {.bits = {{27, 1}}, .names = orders},
    ['l'] = {ROLE_LENGTH, .bias = RISCV_VL},
    ['L'] = {ROLE_LENGTH, .bias = RISCV_VLENB},
    ['w'] = {.bits = {{23, 2}}, .names = element_bits},
    ['G'] = {.bits = {{20, 3}}, .names = groupings},
    ['p'] = {.bits = {{26, 2}}, .names = policies},

    ['I'] = {.bits = {{26, 6}}, .names = integer_names},
    ['M'] = {.bits = {{26, 6}}, .names = multiply_names},
    ['F'] = {.bits = {{26, 6}}, .names = float_names},
    ['C'] = {.bits = {{15, 5}}, .names = conversions},
    ['U'] = {.bits = {{15, 5}}, .names = float_unary},
    ['K'] = {.bits = {{15, 5}}, .names = mask_unary},
    ['X'] = {.bits = {{15, 3}}, .names = extensions},
    ['R'] = {.bits = {{26, 3}}, .names = reductions},
    ['Q'] = {.bits = {{27, 2}}, .names = float_reductions},
    ['B'] = {.bits = {{26, 3}}, .names = mask_logic},
    ['A'] = {.bits = {{26, 3}}, .names = carries},
};

static const struct row rows[] = {
    /* Loads and stores. An indexed one takes its element size from vtype: 8 is the most. */
    {0x00000007, 0x1df0007f, "vl%ne%e.v %D,(%b)%m|%l", LOAD(1)},
    {0x01000007, 0x1df0007f, "vl%ne%eff.v %D,(%b)%m|%l", LOAD(1)},
    {0x02800007, 0x1ff0707f, "vl%Nr.v %D,(%b)|%L", LOAD(1)},
    {0x02800007, 0x1ff0007f, "vl%Nre%x.v %D,(%b)|%L", LOAD(1)},
    {0x02b00007, 0xfff0707f, "vlm.v %D,(%b)|%L", LOAD(1)},
    {0x08000007, 0x1c00007f, "vls%ne%e.v %D,(%b),%t%m", LOAD(1) | SCATTERED},
    {0x04000007, 0x1400007f, "vl%ox%nei%x.v %D,(%b),%T%m", LOAD(8) | SCATTERED},
    {0x00000027, 0x1df0007f, "vs%ne%e.v %D,(%b)%m|%l", STORE(1)},
    {0x02800027, 0x1ff0707f, "vs%Nr.v %D,(%b)|%L", STORE(1)},
    {0x02b00027, 0xfff0707f, "vsm.v %D,(%b)|%L", STORE(1)},
    {0x08000027, 0x1c00007f, "vss%ne%e.v %D,(%b),%t%m", STORE(1) | SCATTERED | ALTERS},
    {0x04000027, 0x1400007f, "vs%ox%nei%x.v %D,(%b),%T%m", STORE(8) | SCATTERED},

    {0x00007057, 0xf200707f, "vsetvli %d,%s,e%w,%G,%p", PLAIN},
    {0xc0007057, 0xf200707f, "vsetivli %d,%u,e%w,%G,%p", PLAIN},
    {0x80007057, 0xfe00707f, "vsetvl %d,%s,%t", PLAIN},
    {0xc0007057, 0xc000707f, "|%d", PLAIN},
    {0x00007057, 0x0000707f, "|%d%s", PLAIN},

    /* Moves, and others with operands of their own. */
    {0x5e000057, 0xfff0707f, "vmv.v.v %D,%S", PLAIN},
    {0x5e003057, 0xfff0707f, "vmv.v.i %D,%i", PLAIN},
    {0x5e004057, 0xfff0707f, "vmv.v.x %D,%s", PLAIN},
    {0x5e005057, 0xfff0707f, "vfmv.v.f %D,%f", PLAIN},
    {0x9e003057, 0xfe0c707f, "vmv%rr.v %D,%T", PLAIN},
    {0x42002057, 0xfe0ff07f, "vmv.x.s %d,%T", PLAIN},
    {0x42006057, 0xfff0707f, "vmv.s.x %D,%s", PLAIN},
    {0x42001057, 0xfe0ff07f, "vfmv.f.s %g,%T", PLAIN},
    {0x42005057, 0xfff0707f, "vfmv.s.f %D,%f", PLAIN},
    {0x40082057, 0xfc0ff07f, "vcpop.m %d,%T%m", PLAIN},
    {0x4008a057, 0xfc0ff07f, "vfirst.m %d,%T%m", PLAIN},
    {0x5008a057, 0xfdfff07f, "vid.v %D%m", PLAIN},
    {0x50002057, 0xfc00707f, "%K.m %D,%T%m", PLAIN},
    {0x48002057, 0xfc0c707f, "%X %D,%T%m", PLAIN},
    {0x48001057, 0xfc00707f, "%C %D,%T%m", PLAIN},
    {0x4c001057, 0xfc00707f, "%U.v %D,%T%m", PLAIN},
    {0x5e002057, 0xfe00707f, "vcompress.vm %D,%T,%S", PLAIN},
    {0x38000057, 0xfc00707f, "vrgatherei16.vv %D,%T,%S%m", PLAIN},
    {0x62002057, 0xe200707f, "vm%B.mm %D,%T,%S", PLAIN},
    {0x00002057, 0xe000707f, "vred%R.vs %D,%T,%S%m", PLAIN},
    {0xc0000057, 0xfc00707f, "vwredsumu.vs %D,%T,%S%m", PLAIN},
    {0xc4000057, 0xfc00707f, "vwredsum.vs %D,%T,%S%m", PLAIN},
    {0x04001057, 0xe400707f, "vfred%Q.vs %D,%T,%S%m", PLAIN},
    {0xc4001057, 0xf400707f, "vfwred%Q.vs %D,%T,%S%m", PLAIN},
    {0x40000057, 0xe200707f, "%A.vvm %D,%T,%S,v0", PLAIN},
    {0x40003057, 0xe200707f, "%A.vim %D,%T,%i,v0", PLAIN},
    {0x40004057, 0xe200707f, "%A.vxm %D,%T,%s,v0", PLAIN},
    {0x5c005057, 0xfe00707f, "vfmerge.vfm %D,%T,%f,v0", PLAIN},

    /* Multiply-adds name their operands in the other order. */
    {0xa0002057, 0xe000707f, "%Mv %D,%S,%T%m", PLAIN},
    {0xf0002057, 0xf000707f, "%Mv %D,%S,%T%m", PLAIN},
    {0xa0006057, 0xe000707f, "%Mx %D,%s,%T%m", PLAIN},
    {0xf0006057, 0xf000707f, "%Mx %D,%s,%T%m", PLAIN},
    {0xa0001057, 0xe000707f, "%Fv %D,%S,%T%m", PLAIN},
    {0xf0001057, 0xf000707f, "%Fv %D,%S,%T%m", PLAIN},
    {0xa0005057, 0xe000707f, "%Ff %D,%f,%T%m", PLAIN},
    {0xf0005057, 0xf000707f, "%Ff %D,%f,%T%m", PLAIN},

    /* Gathers, slides and shifts take an unsigned immediate. */
    {0x30003057, 0xf000707f, "%Ii %D,%T,%u%m", PLAIN},
    {0x90003057, 0xf000707f, "%Ii %D,%T,%u%m", PLAIN},
    {0xa0003057, 0xe000707f, "%Ii %D,%T,%u%m", PLAIN},

    {0x00000057, 0x0000707f, "%Iv %D,%T,%S%m", PLAIN},
    {0x00001057, 0x0000707f, "%Fv %D,%T,%S%m", PLAIN},
    {0x00002057, 0x0000707f, "%Mv %D,%T,%S%m", PLAIN},
    {0x00003057, 0x0000707f, "%Ii %D,%T,%i%m", PLAIN},
    {0x00004057, 0x0000707f, "%Ix %D,%T,%s%m", PLAIN},
    {0x00005057, 0x0000707f, "%Ff %D,%T,%f%m", PLAIN},
    {0x00006057, 0x0000707f, "%Mx %D,%T,%s%m", PLAIN},

    /* Later arithmetic, and cryptography. */
    {0x00004057, 0x0000507f, "|%s", PLAIN},
    {0x00000057, 0x0000005f, "|", PLAIN},
};

const struct table riscv_vector_table = {rows, COUNT_OF(rows), fields, .max_length = MAX_VL};
