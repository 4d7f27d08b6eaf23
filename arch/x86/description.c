/* x86 registers for debuggers. Offsets are those of the FXSAVE and XSAVE areas (Intel SDM volume 1,
 * 10.5.1 and 13.4). */
#include "arch/description.h"

#include <elf.h>
#if defined __x86_64__ || defined __i386__
#include <cpuid.h>
#endif

#include "arch/x86/xsave.h"
#include "base/memory.h"

enum { FX_STATUS = 2, FX_SHORT_TAGS = 4, FX_MXCSR = 24, FX_STACK = 32, FX_XMM = 160 };
enum { FX_LONG_TAGS = 416 }; /* reserved bytes, which hold the tags while the set is unpacked */
enum { XSAVE_ENABLED = 464, XSAVE_IN_USE = 512 };
enum { CPUID_XSAVE = 0xd };
enum { HAS_AVX = 0x04, HAS_AVX512 = 0xe0, DESCRIBED_STATES = 0x2e7 };
enum { TAG_VALID, TAG_ZERO, TAG_SPECIAL, TAG_EMPTY };

/* clang-format off */
static const char core_types[] =
    "<flags id='i386_eflags' size='4'>"
    FLAG("CF", 0) FLAG("PF", 2) FLAG("AF", 4) FLAG("ZF", 6) FLAG("SF", 7) FLAG("TF", 8)
    FLAG("IF", 9) FLAG("DF", 10) FLAG("OF", 11) FLAG("NT", 14) FLAG("RF", 16) FLAG("VM", 17)
    FLAG("AC", 18) FLAG("VIF", 19) FLAG("VIP", 20) FLAG("ID", 21)
    "</flags>";

#define X87_WORD(name, fx, at, size) {name, 32, "int", "float", .set = (fx), .offset = (at), .stored_size = (size)}
#define X87(fx)                                                                                    \
    {"st#", 80, "i387_ext", .count = 8, .set = (fx), .offset = FX_STACK, .stride = 16},            \
    X87_WORD("fctrl", fx, 0, 2), X87_WORD("fstat", fx, FX_STATUS, 2),                              \
    X87_WORD("ftag", fx, FX_LONG_TAGS, 2), X87_WORD("fiseg", fx, 12, 4),                           \
    X87_WORD("fioff", fx, 8, 4), X87_WORD("foseg", fx, 20, 4), X87_WORD("fooff", fx, 16, 4),       \
    X87_WORD("fop", fx, 6, 2)

#define XSAVE(part, at, step) .set = NT_X86_XSTATE, .component = (part), .offset = (at), .stride = (step)
#define SSE(fx, registers)                                                                         \
    {"org.gnu.gdb.i386.sse", vec128_types,                                                         \
     .banks = BANKS({"xmm#", 128, "vec128", .count = (registers), .set = (fx), .offset = FX_XMM, .stride = 16}, \
                    {"mxcsr", 32, "uint32", "vector", .set = (fx), .offset = FX_MXCSR})}
#define AVX(registers)                                                                             \
    {"org.gnu.gdb.i386.avx", .needs = {NT_X86_XSTATE, XSAVE_ENABLED, HAS_AVX},                     \
     .banks = BANKS({"ymm#h", 128, "uint128", .count = (registers), XSAVE(XSAVE_YMM, 0, 16)})}
#define AVX512(...)                                                                                \
    {"org.gnu.gdb.i386.avx512", vec128_types, .needs = {NT_X86_XSTATE, XSAVE_ENABLED, HAS_AVX512}, \
     .banks = BANKS({"k#", 64, "uint64", .count = 8, XSAVE(XSAVE_MASKS, 0, 8)}, __VA_ARGS__)}
#define KEYS                                                                                       \
    {"org.gnu.gdb.i386.pkeys", .needs = {NT_X86_XSTATE, XSAVE_ENABLED + 1, 0x02},                  \
     .banks = BANKS({"pkru", 32, "uint32", XSAVE(XSAVE_KEYS, 0, 0)})}
/* clang-format on */

/* Each CPU lays its XSAVE area out in its own way: AMD's leave no room for MPX. ptrace gives the
 * area in that layout, and a process that is debugged runs on the same CPU as we do. */
static size_t component_offset(UNUSED unsigned component)
{
    unsigned offset = 0;

#if defined __x86_64__ || defined __i386__
    unsigned size, flags, reserved;

    __get_cpuid_count(CPUID_XSAVE, component, &size, &offset, &flags, &reserved);
#endif
    return offset;
}

static unsigned tag_of(const uint8_t *number)
{
    const uint64_t fraction = bytes_load(number, 8, false);
    const unsigned exponent = bytes_load(number + 8, 2, false) & 0x7fff;

    if (!exponent)
        return fraction ? TAG_SPECIAL : TAG_ZERO;
    return exponent != 0x7fff && fraction >> 63 ? TAG_VALID : TAG_SPECIAL;
}

/* FXSAVE keeps one bit of each tag, by physical register; the numbers are in stack order. */
static void unpack(int set, uint8_t *bytes)
{
    if (set == NT_X86_XSTATE)
        return;

    const size_t top = bytes[FX_STATUS + 1] >> 3 & 7;
    unsigned tags = 0;
    for (size_t i = 0; i < 8; i++)
        tags |= (bytes[FX_SHORT_TAGS] >> i & 1 ? tag_of(bytes + FX_STACK + (i - top) % 8 * 16)
                                               : TAG_EMPTY)
                << 2 * i;
    bytes_store(bytes + FX_LONG_TAGS, 2, false, tags);
}

static void pack(int set, uint8_t *bytes)
{
    if (set == NT_X86_XSTATE) {
        /* The kernel resets a state that is not marked as in use. */
        bytes_store(bytes + XSAVE_IN_USE, 2, false,
                    bytes_load(bytes + XSAVE_IN_USE, 2, false) |
                        (bytes_load(bytes + XSAVE_ENABLED, 2, false) & DESCRIBED_STATES));
        return;
    }
    const unsigned tags = bytes_load(bytes + FX_LONG_TAGS, 2, false);
    bytes[FX_SHORT_TAGS] = 0;
    for (unsigned i = 0; i < 8; i++)
        bytes[FX_SHORT_TAGS] |= ((tags >> 2 * i & 3) != TAG_EMPTY) << i;
    bytes_store(bytes + FX_LONG_TAGS, 2, false, 0);
}

/* clang-format off */
const struct description x86_64_description = {
    .architecture = "i386:x86-64",
    .triple = "x86_64-pc-linux-gnu",
    .features = FEATURES(
        {"org.gnu.gdb.i386.core", core_types,
         .banks = BANKS({"rax rbx rcx rdx rsi rdi", 64, .type = "int64"},
                        {"rbp rsp", 64, .type = "data_ptr"},
                        {"r#", 64, "int64", .first = 8, .count = 8},
                        {"rip", 64, .type = "code_ptr"},
                        {"eflags", 32, .type = "i386_eflags"},
                        {"cs ss ds es fs gs", 32, .type = "int32"},
                        X87(NT_PRFPREG))},
        SSE(NT_PRFPREG, 16),
        {"org.gnu.gdb.i386.linux", .banks = BANKS({"orig_rax", 64, .group = "system"})},
        {"org.gnu.gdb.i386.segments", .banks = BANKS({"fs_base gs_base", .bits = 64})},
        AVX(16),
        AVX512({"xmm#", 128, "vec128", .first = 16, .count = 16, XSAVE(XSAVE_ZMM_16, 0, 64)},
               {"ymm#h", 128, "uint128", .first = 16, .count = 16, XSAVE(XSAVE_ZMM_16, 16, 64)},
               {"zmm#h", 256, "v2ui128", .count = 16, XSAVE(XSAVE_ZMM_HIGH, 0, 32)},
               {"zmm#h", 256, "v2ui128", .first = 16, .count = 16, XSAVE(XSAVE_ZMM_16, 32, 64)}),
        KEYS),
    .unpack = unpack,
    .pack = pack,
    .component_offset = component_offset,
};

const struct description i386_description = {
    .architecture = "i386",
    .triple = "i386-pc-linux-gnu",
    .features = FEATURES(
        {"org.gnu.gdb.i386.core", core_types,
         .banks = BANKS({"eax ecx edx ebx", 32, .type = "int32"},
                        {"esp ebp", 32, .type = "data_ptr"},
                        {"esi edi", 32, .type = "int32"},
                        {"eip", 32, .type = "code_ptr"},
                        {"eflags", 32, .type = "i386_eflags"},
                        {"cs ss ds es fs gs", 32, .type = "int32"},
                        X87(NT_PRXFPREG))},
        SSE(NT_PRXFPREG, 8),
        {"org.gnu.gdb.i386.linux", .banks = BANKS({"orig_eax", 32, .group = "system"})},
        AVX(8),
        AVX512({"zmm#h", 256, "v2ui128", .count = 8, XSAVE(XSAVE_ZMM_HIGH, 0, 32)}),
        KEYS),
    .unpack = unpack,
    .pack = pack,
    .component_offset = component_offset,
};
/* clang-format on */
