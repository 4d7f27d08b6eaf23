/* Lists RISC-V's registers for debuggers. */
#include "arch/description.h"

#include <elf.h>

/* clang-format off */
const struct description riscv64_description = {
    .architecture = "riscv:rv64",
    .triple = "riscv64-unknown-linux-gnu",
    .features = FEATURES(
        {"org.gnu.gdb.riscv.cpu",
         .banks = BANKS({"zero", 64, .set = SET_ZERO},
                        {"ra", 64, .type = "code_ptr"},
                        {"sp gp tp", 64, .type = "data_ptr"},
                        {"t0 t1 t2", .bits = 64},
                        {"fp", 64, .type = "data_ptr"},
                        {"s1", .bits = 64},
                        {"a#", 64, .count = 8},
                        {"s#", 64, .first = 2, .count = 10},
                        {"t#", 64, .first = 3, .count = 4},
                        {"pc", 64, .type = "code_ptr"})},
        {"org.gnu.gdb.riscv.fpu", .needs.set = NT_PRFPREG,
         .banks = BANKS({"f#", 64, "ieee_double", .count = 32, .set = NT_PRFPREG, .stride = 8},
                        {"fcsr", 32, .group = "float", .set = NT_PRFPREG, .offset = 256})}),
    .steps_after_watch = true,
};
/* clang-format on */
