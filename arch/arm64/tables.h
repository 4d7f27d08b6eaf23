/* The encodings of the Arm Architecture Reference Manual, chapter C4, and the fields that they
 * share. Rows have text of their own where Capstone 4 has none, or where it holds an address. */
#pragma once

#include "arch/arm64/arm64.h"
#include "arch/table.h"

/* Register 31 is either sp, or zero. The second kind is shown without its x or w. */
#define REGISTER_OR_SP(role, from)                                                                 \
    {                                                                                              \
        role,                                                                                      \
        {{from, 5}}                                                                                \
    }
#define REGISTER_OR_ZERO(role, from) {role, {{from, 5}}, .prefix = "", .zero = "zr"}
#define TABLE(rows, fields) {rows, COUNT_OF(rows), fields, .zero = 31, .max_length = 32}

extern const char *const arm64_widths[2];
/* By the `option` field of an extended register; INDEX_WHOLE where there is no such form. */
int64_t arm64_index_form(uint64_t word);

extern const struct table arm64_base_table, arm64_memory_table, arm64_sve_table;
