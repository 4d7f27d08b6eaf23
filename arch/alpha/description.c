/* Lists Alpha's registers for debuggers, in gdb's fixed order. */
#include "arch/description.h"

#include <elf.h>

/* clang-format off */
const struct description alpha_description = {
    .triple = "alpha-unknown-linux-gnu",
    .features = FEATURES(
        {"alpha",
         .banks = BANKS({"r#", 64, .count = 29},
                        {"gp sp", .bits = 64},
                        {"zero", 64, .set = SET_ZERO},
                        {"f#", 64, .count = 31, .set = NT_PRFPREG, .stride = 8},
                        {"fpcr", 64, .set = NT_PRFPREG, .offset = 248},
                        {"pc", .bits = 64},
                        {"unused", 64, .set = SET_ZERO},
                        {"unique", .bits = 64})}),
};
/* clang-format on */
