/* Declares ppc64's tables of encodings, which follow Power ISA 3.1. Bits count from the least
 * significant, unlike the manual's. A prefix is the upper half of its instruction's word. Vector
 * arithmetic gets its text from Capstone. */
#pragma once

#include "arch/decode_table.h"
#include "arch/ppc64/ppc64.h"

/* A row's match and mask, from its primary opcode and further bits. */
#define OPCODE(primary, match, mask) (uint32_t)(primary) << 26 | (match), 0xfc000000 | (mask)

extern const struct field ppc64_fields[FIELD_LETTERS];
extern const struct table ppc64_base_table, ppc64_extended_table, ppc64_prefixed_table;
