/* Defines the register types that the descriptions of several architectures share. */
#include "arch/description.h"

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
