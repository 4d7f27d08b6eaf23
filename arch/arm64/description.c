/* Lists arm64's registers for debuggers. They see only the low 128 bits of an SVE register. */
#include "arch/description.h"

#include <elf.h>

/* clang-format off */
static const char core_types[] =
    "<flags id='cpsr_flags' size='4'>"
    FLAG("V", 28) FLAG("C", 29) FLAG("Z", 30) FLAG("N", 31)
    "</flags>";

const struct description arm64_description = {
    .architecture = "aarch64",
    .triple = "aarch64-unknown-linux-gnu",
    .features = FEATURES(
        {"org.gnu.gdb.aarch64.core", core_types,
         .banks = BANKS({"x#", 64, .count = 31},
                        {"sp", 64, .type = "data_ptr"},
                        {"pc", 64, .type = "code_ptr"},
                        {"cpsr", 32, .type = "cpsr_flags"})},
        {"org.gnu.gdb.aarch64.fpu", vec128_types,
         .banks = BANKS({"v#", 128, "vec128", .count = 32, .set = NT_PRFPREG, .stride = 16},
                        {"fpsr fpcr", 32, .group = "float", .set = NT_PRFPREG, .offset = 512, .stride = 4})},
        {"org.gnu.gdb.aarch64.pauth", .needs.set = NT_ARM_PAC_MASK,
         .banks = BANKS({"pauth_dmask pauth_cmask", 64, .group = "system", .set = NT_ARM_PAC_MASK, .stride = 8})},
        {"org.gnu.gdb.aarch64.tls",
         .banks = BANKS({"tpidr", 64, "data_ptr", .set = NT_ARM_TLS})}),
    .steps_after_watch = true,
};
/* clang-format on */
