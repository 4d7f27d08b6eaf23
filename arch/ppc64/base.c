/* Lists the encodings of ppc64's instructions other than those of opcode 31. An alias comes before
 * the instruction that it stands for. */
#include "arch/ppc64/tables.h"
#include "base/memory.h"

/* The next opcode is the form that updates its base. */
#define TRANSFERS(primary, name, data, effect)                                                     \
    {OPCODE(primary, 0, 0), name " " data ",%i(%b)", effect},                                      \
    {                                                                                              \
        OPCODE((primary) + 1, 0, 0), name "u " data ",%i(%A)", (effect) | PRE_INDEX                \
    }

/* Bits of a branch's BO field. */
enum { ANY_CONDITION = 0x10 << 21, ANY_COUNT = 0x04 << 21, ALWAYS = ANY_CONDITION | ANY_COUNT };
enum { TO_LR = 16 << 1, TO_CTR = 528 << 1, LINKS = 1, ABSOLUTE = 2 };

static const struct row rows[] = {
    {OPCODE(58, 0, 3), "ld %t,%o(%b)", LOAD(8)},
    {OPCODE(58, 1, 3), "ldu %t,%o(%A)", LOAD(8) | PRE_INDEX},
    {OPCODE(58, 2, 3), "lwa %t,%o(%b)", LOAD(4)},
    {OPCODE(62, 0, 3), "std %s,%o(%b)", STORE(8)},
    {OPCODE(62, 1, 3), "stdu %s,%o(%A)", STORE(8) | PRE_INDEX},
    {OPCODE(62, 2, 3), "stq %s,%o(%b)|%2", STORE(16) | ALTERS},

    {OPCODE(14, 0, 0x1f0000), "li %t,%i", SUM},
    {OPCODE(14, 0, 0), "addi %t,%b,%i", SUM},
    {OPCODE(15, 0, 0x1f0000), "lis %t,%n|%I", SUM},
    {OPCODE(15, 0, 0), "addis %t,%b,%n|%I", SUM},
    {OPCODE(12, 0, 0), "addic %t,%A,%i", SUM},
    {OPCODE(13, 0, 0), "addic. %t,%A,%i", SUM},
    {OPCODE(19, 4, 0x3e), "addpcis %t,%Q", SUM},
    {OPCODE(7, 0, 0), "mulli %t,%a,%i", OPERATION(MULTIPLY)},
    {OPCODE(8, 0, 0), "subfic %t,%a,%n", PLAIN},
    {OPCODE(10, 0, 0), "cmpl%wi %;%a,%u", PLAIN},
    {OPCODE(11, 0, 0), "cmp%wi %;%a,%n", PLAIN},
    {OPCODE(24, 0, 0x3ffffff), "nop", PLAIN},
    {OPCODE(24, 0, 0xffff), "ori %d,%S,0", SUM},
    {OPCODE(24, 0, 0), "ori %d,%s,%u", PLAIN},
    {OPCODE(25, 0, 0), "oris %d,%s,%u", PLAIN},
    {OPCODE(26, 0, 0), "xori %d,%s,%u", PLAIN},
    {OPCODE(27, 0, 0), "xoris %d,%s,%u", PLAIN},
    {OPCODE(28, 0, 0), "andi. %d,%s,%u", PLAIN},
    {OPCODE(29, 0, 0), "andis. %d,%s,%u", PLAIN},

    /* Control. A call that has a condition is a branch. */
    {OPCODE(18, 0, 3), "b %j", FLOW(JUMP)},
    {OPCODE(18, LINKS, 3), "bl %j|%L", FLOW(CALL)},
    {OPCODE(18, ABSOLUTE, 3), "ba %J", FLOW(JUMP)},
    {OPCODE(18, ABSOLUTE | LINKS, 3), "bla %J|%L", FLOW(CALL)},
    {OPCODE(16, ALWAYS, ALWAYS | 3), "bc %3,%4,%k", FLOW(JUMP)},
    {OPCODE(16, ALWAYS | LINKS, ALWAYS | 3), "bcl %3,%4,%k|%L", FLOW(CALL)},
    {OPCODE(16, ANY_COUNT, ALWAYS | ABSOLUTE), "b%?%l%+ %,%k|%F", FLOW(BRANCH)},
    {OPCODE(16, ANY_CONDITION, ALWAYS | ABSOLUTE), "b%-%l %k", FLOW(BRANCH)},
    {OPCODE(16, 0, ABSOLUTE), "bc%l %3,%4,%k|%F", FLOW(BRANCH)},
    {OPCODE(16, 0, 0), "bc%la %3,%4,%o|%F", FLOW(BRANCH)},
    {OPCODE(19, ALWAYS | TO_LR, ALWAYS | 0x7ff), "blr|%R", FLOW(RETURN)},
    {OPCODE(19, ALWAYS | TO_LR | LINKS, ALWAYS | 0x7ff), "blrl|%R%L", FLOW(CALL)},
    {OPCODE(19, ANY_COUNT | TO_LR, ALWAYS | 0x7fe), "b%?lr%l%+%_|%R%F", FLOW(BRANCH)},
    {OPCODE(19, ANY_CONDITION | TO_LR, ALWAYS | 0x7fe), "b%-lr%l|%R", FLOW(BRANCH)},
    {OPCODE(19, TO_LR, 0x7fe), "bclr%l %3,%4|%R%F", FLOW(BRANCH)},
    {OPCODE(19, ALWAYS | TO_CTR, ALWAYS | 0x7ff), "bctr|%K", FLOW(JUMP)},
    {OPCODE(19, ALWAYS | TO_CTR | LINKS, ALWAYS | 0x7ff), "bctrl|%K%L", FLOW(CALL)},
    {OPCODE(19, ANY_COUNT | TO_CTR, ALWAYS | 0x7fe), "b%?ctr%l%+%_|%K%F", FLOW(BRANCH)},
    {OPCODE(17, 2, 2), "sc|%0", FLOW(SYSCALL)},
    {OPCODE(17, 1, 3), "scv 0|%0%L%C", FLOW(SYSCALL)},
    {OPCODE(2, 0, 0), "tdi %3,%a,%n", PLAIN},
    {OPCODE(3, 0, 0), "twi %3,%a,%n", PLAIN},
    {OPCODE(19, 150 << 1, 0x7fe), "isync", PLAIN},
    {OPCODE(19, 1 << 1, 0x43e), "cr%& %3,%4,%5", PLAIN},
    {OPCODE(19, 0, 0x7fe), "|", PLAIN},
    {OPCODE(19, 18 << 1, 0x3e), "|", FLOW(TRAP)},
    {OPCODE(0, 0x200, 0x7fe), "attn", FLOW(TRAP)},

    /* Rotations. */
    {OPCODE(30, 0x20, 0xfffe), "clrldi%. %d,%X,32|%U", SUM},
    {OPCODE(30, 0, 0xf81e), "clrldi%. %d,%s,%m", PLAIN},
    {OPCODE(30, 0, 0x1c), "srdi%. %d,%s,%m%>", PLAIN},
    {OPCODE(30, 0, 0x1c), "rldicl%. %d,%s,%h,%m", PLAIN},
    {OPCODE(30, 4, 0x1c), "sldi%. %d,%X,%h%<", SUM},
    {OPCODE(30, 4, 0x1c), "rldicr%. %d,%s,%h,%m", PLAIN},
    {OPCODE(30, 8, 0x1c), "rldic%. %d,%X,%h,%m%^|%U", SUM},
    {OPCODE(30, 8, 0x1c), "rldic%. %d,%s,%h,%m", PLAIN},
    {OPCODE(30, 12, 0x1c), "rldimi%. %d,%s,%h,%m|%a", PLAIN},
    {OPCODE(30, 16, 0x1e), "rldcl%. %d,%s,%r,%m", PLAIN},
    {OPCODE(30, 18, 0x1e), "rldcr%. %d,%s,%r,%m", PLAIN},
    {OPCODE(20, 0, 0), "rlwimi%. %d,%s,%5,%6,%7|%a", PLAIN},
    {OPCODE(21, 0x3e, 0xf83e), "clrlwi%. %d,%s,%6", PLAIN},
    {OPCODE(21, 0, 0), "rlwinm%. %d,%s,%5,%6,%7", PLAIN},
    {OPCODE(23, 0, 0), "rlwnm%. %d,%s,%r,%6,%7", PLAIN},

    TRANSFERS(32, "lwz", "%t", LOAD(4)),
    TRANSFERS(34, "lbz", "%t", LOAD(1)),
    TRANSFERS(36, "stw", "%s", STORE(4)),
    TRANSFERS(38, "stb", "%s", STORE(1)),
    TRANSFERS(40, "lhz", "%t", LOAD(2)),
    TRANSFERS(42, "lha", "%t", LOAD(2)),
    TRANSFERS(44, "sth", "%s", STORE(2)),
    TRANSFERS(48, "lfs", "%f", LOAD(4)),
    TRANSFERS(50, "lfd", "%f", LOAD(8)),
    TRANSFERS(52, "stfs", "%f", STORE(4)),
    TRANSFERS(54, "stfd", "%f", STORE(8)),
    {OPCODE(46, 0, 0), "lmw %t,%i(%b)|%M", LOAD(4) | ALTERS},
    {OPCODE(47, 0, 0), "stmw %s,%i(%b)|%M", STORE(4) | ALTERS},
    {OPCODE(56, 0, 0), "lq %t,%q(%b)|%1", LOAD(16) | ALTERS},
    {OPCODE(57, 0, 3), "lfdp %f,%o(%b)", LOAD(16)},
    {OPCODE(57, 2, 3), "lxsd %v,%o(%b)", LOAD(8)},
    {OPCODE(57, 3, 3), "lxssp %v,%o(%b)", LOAD(4)},
    {OPCODE(61, 0, 3), "stfdp %f,%o(%b)", STORE(16)},
    {OPCODE(61, 2, 3), "stxsd %v,%o(%b)", STORE(8)},
    {OPCODE(61, 3, 3), "stxssp %v,%o(%b)", STORE(4)},
    {OPCODE(61, 1, 7), "lxv %W,%q(%b)", LOAD(16)},
    {OPCODE(61, 5, 7), "stxv %W,%q(%b)", STORE(16)},
    {OPCODE(6, 0, 15), "lxvp %Z,%q(%b)", LOAD(32)},
    {OPCODE(6, 1, 15), "stxvp %Z,%q(%b)", STORE(32)},

    /* Floating point: opcodes 59 and 63. */
    {OPCODE(63, 0, 0x7fe), "fcmpu %y,%g,%G", PLAIN},
    {OPCODE(63, 12 << 1, 0x7fe), "frsp%. %f,%G", PLAIN},
    {OPCODE(63, 8 << 1, 0x43e), "%~%. %f,%G", PLAIN},
    {0xec000020, 0xec000030, "%/%e%. %f,%g,%G", PLAIN},
    {0xec000032, 0xec00003e, "fmul%e%. %f,%g,%H", PLAIN},
    {0xec000038, 0xec000038, "%*%e%. %f,%g,%H,%G", PLAIN},
    {0xec000000, 0xec000000, "|", PLAIN},

    /* Vectors. A few of opcode 4 write a general register. */
    {OPCODE(4, 48, 0x3f), "maddhd %t,%a,%r,%c", PLAIN},
    {OPCODE(4, 49, 0x3f), "maddhdu %t,%a,%r,%c", PLAIN},
    {OPCODE(4, 51, 0x3f), "maddld %t,%a,%r,%c", OPERATION(MULTIPLY)},
    {OPCODE(4, 0x60d, 0x63f), "|%t%a", PLAIN},
    {OPCODE(4, 0x602, 0x1e07ff), "|%t", PLAIN},
    {OPCODE(4, 0x80642, 0x1807ff), "|%t", PLAIN},
    {OPCODE(4, 0x180642, 0x1807ff), "|%t", PLAIN},
    {OPCODE(4, 0x4cc, 0x7ff), "|%t", PLAIN},
    {OPCODE(4, 0, 0), "|", PLAIN},
    {OPCODE(60, 347 << 2, 0x1e07fc), "|%t", PLAIN},
    {OPCODE(60, 0, 0), "|", PLAIN},
};

const struct table ppc64_base_table = {rows, COUNT_OF(rows), .fields = ppc64_fields};

/* From a base register, and from the pc. The type is 0 or 2. */
#define PREFIX(type, relative) (UINT64_C(0x04000000) | (type) << 24 | (relative) << 20) << 32
#define PREFIXED(type, primary, mask, start, effect)                                               \
    {PREFIX(type, 0) | (uint32_t)(primary) << 26, 0xfff0000000000000 | (mask), start ",%p(%b)",    \
     effect},                                                                                      \
    {                                                                                              \
        PREFIX(type, 1) | (uint32_t)(primary) << 26, 0xfff0000000000000 | (mask), start ",%P",     \
            effect                                                                                 \
    }
#define MODIFIED(primary, start, effect) PREFIXED(2, primary, 0xfc000000, start, effect)
#define EIGHT_BYTE(primary, start, effect) PREFIXED(0, primary, 0xfc000000, start, effect)

static const struct row prefixed_rows[] = {
    MODIFIED(14, "pla %t", SUM),
    MODIFIED(32, "plwz %t", LOAD(4)),
    MODIFIED(34, "plbz %t", LOAD(1)),
    MODIFIED(36, "pstw %s", STORE(4)),
    MODIFIED(38, "pstb %s", STORE(1)),
    MODIFIED(40, "plhz %t", LOAD(2)),
    MODIFIED(42, "plha %t", LOAD(2)),
    MODIFIED(44, "psth %s", STORE(2)),
    MODIFIED(48, "plfs %f", LOAD(4)),
    MODIFIED(50, "plfd %f", LOAD(8)),
    MODIFIED(52, "pstfs %f", STORE(4)),
    MODIFIED(54, "pstfd %f", STORE(8)),
    EIGHT_BYTE(41, "plwa %t", LOAD(4)),
    EIGHT_BYTE(42, "plxsd %v", LOAD(8)),
    EIGHT_BYTE(43, "plxssp %v", LOAD(4)),
    EIGHT_BYTE(46, "pstxsd %v", STORE(8)),
    EIGHT_BYTE(47, "pstxssp %v", STORE(4)),
    PREFIXED(0, 50, 0xf8000000, "plxv %Y", LOAD(16)),
    PREFIXED(0, 54, 0xf8000000, "pstxv %Y", STORE(16)),
    EIGHT_BYTE(56, "plq %t:%1", LOAD(16) | ALTERS),
    EIGHT_BYTE(57, "pld %t", LOAD(8)),
    EIGHT_BYTE(58, "plxvp %Z", LOAD(32)),
    EIGHT_BYTE(60, "pstq %s:%2", STORE(16) | ALTERS),
    EIGHT_BYTE(61, "pstd %s", STORE(8)),
    EIGHT_BYTE(62, "pstxvp %Z", STORE(32)),
    {PREFIX(3, 0), 0xffffffff00000000, "pnop", PLAIN},
    {PREFIX(1, 0), 0xfd00000000000000, "|", PLAIN},
};

const struct table ppc64_prefixed_table = {prefixed_rows, COUNT_OF(prefixed_rows),
                                           .fields = ppc64_fields};
