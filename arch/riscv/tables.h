/* Declares RISC-V's tables of encodings, and the fields that they share. They follow "The RISC-V
 * Instruction Set Manual, Volume I". */
#pragma once

#include "arch/decode_table.h"
#include "arch/riscv/riscv.h"

#define X_REGISTER(role, from) {role, {{from, 5}}, .zero = "zero"}
#define F_REGISTER(from) {.bits = {{from, 5}}, .names = riscv_float_names}

extern const char *const riscv_float_names[32];
extern const struct table riscv_base_table, riscv_compressed_table, riscv_vector_table;
