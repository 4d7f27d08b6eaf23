/* Lists ppc64's registers for debuggers. */
#include "arch/description.h"

#include <elf.h>

/* clang-format off */
static const struct register_feature features[] = {
    {"org.gnu.gdb.power.core",
     .banks = BANKS({"r#", 64, "uint64", .count = 32},
                    {"pc", 64, .type = "code_ptr"},
                    {"msr", 64, .type = "uint64"},
                    {"cr", 32, .type = "uint32"},
                    {"lr", 64, .type = "code_ptr"},
                    {"ctr", 64, .type = "uint64"},
                    {"xer", 32, .type = "uint32"})},
    {"org.gnu.gdb.power.fpu",
     .banks = BANKS({"f#", 64, "ieee_double", .count = 32, .set = NT_PRFPREG, .stride = 8},
                    {"fpscr", 64, .group = "float", .set = NT_PRFPREG, .offset = 256})},
    {"org.gnu.gdb.power.linux", .banks = BANKS({"orig_r3 trap", .bits = 64})},
    {"org.gnu.gdb.power.altivec", vec128_types, .needs.set = NT_PPC_VMX,
     .banks = BANKS({"vr#", 128, "vec128", .count = 32, .set = NT_PPC_VMX, .stride = 16},
                    {"vscr", 32, .group = "vector", .set = NT_PPC_VMX, .offset = 512, .big_endian_skip = 12},
                    {"vrsave", 32, .group = "vector", .set = NT_PPC_VMX, .offset = 528})},
    {"org.gnu.gdb.power.vsx", .needs.set = NT_PPC_VSX,
     .banks = BANKS({"vs#h", 64, "uint64", .count = 32, .set = NT_PPC_VSX, .stride = 8})},
    {0},
};
/* clang-format on */

const struct description ppc64le_description = {"powerpc:common64", "powerpc64le-unknown-linux-gnu",
                                                features, .steps_after_watch = true};
const struct description ppc64_description = {"powerpc:common64", "powerpc64-unknown-linux-gnu",
                                              features, .steps_after_watch = true};
