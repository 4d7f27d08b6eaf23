/* Which description belongs to which architecture. */
#include "arch/description.h"

#include "arch/alpha/alpha.h"
#include "arch/arm64/arm64.h"
#include "arch/ppc64/ppc64.h"
#include "arch/riscv/riscv.h"
#include "arch/x86/x86.h"
#include "base/memory.h"

/* clang-format off */
const char vec128_types[] =
    VECTOR_TYPE("v4f", "ieee_single", 4) VECTOR_TYPE("v2d", "ieee_double", 2)
    VECTOR_TYPE("v16i8", "int8", 16) VECTOR_TYPE("v8i16", "int16", 8)
    VECTOR_TYPE("v4i32", "int32", 4) VECTOR_TYPE("v2i64", "int64", 2)
    VECTOR_TYPE("v2ui128", "uint128", 2)
    "<union id='vec128'>"
    FIELD("v4_float", "v4f") FIELD("v2_double", "v2d") FIELD("v16_int8", "v16i8")
    FIELD("v8_int16", "v8i16") FIELD("v4_int32", "v4i32") FIELD("v2_int64", "v2i64")
    FIELD("uint128", "uint128")
    "</union>";
/* clang-format on */

static const struct {
    const struct arch *arch;
    const struct description *description;
} descriptions[] = {
    {&arch_x86_64, &x86_64_description},   {&arch_i386, &i386_description},
    {&arch_riscv64, &riscv64_description}, {&arch_arm64, &arm64_description},
    {&arch_ppc64le, &ppc64le_description}, {&arch_ppc64, &ppc64_description},
    {&arch_alpha, &alpha_description},
};

const struct description *arch_description(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(descriptions); i++)
        if (descriptions[i].arch == arch)
            return descriptions[i].description;
    return NULL;
}
