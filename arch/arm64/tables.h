/* Declares arm64's tables of encodings, and the fields that they share. They follow the Arm
 * Architecture Reference Manual, chapter C4. A row has its own text where Capstone 4 has none, or
 * where the text holds an address. */
#pragma once

#include "arch/arm64/arm64.h"
#include "arch/decode_table.h"

/* Register 31 is sp in some fields and the zero register in others. The latter are shown without
 * their x or w. */
#define REGISTER_OR_SP(role, from)                                                                 \
    {                                                                                              \
        role,                                                                                      \
        {{from, 5}}                                                                                \
    }
#define REGISTER_OR_ZERO(role, from) {role, {{from, 5}}, .prefix = "", .zero = "zr"}
#define TABLE(rows, fields) {rows, COUNT_OF(rows), fields, .zero = 31, .max_length = 32}

extern const char *const arm64_widths[2];
/* Returns the enum index_form for an extended register's `option` field; INDEX_WHOLE if none
 * fits. */
int64_t arm64_index_form(uint64_t word);

extern const struct table arm64_base_table, arm64_memory_table, arm64_sve_table;
