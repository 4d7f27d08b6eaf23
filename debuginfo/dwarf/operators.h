/* Maps the binary operators of DWARF expressions (DWARF 5, 2.5.1) to those of the bytecode. Both
 * the unwinder and the code for variables' locations evaluate them this way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum dwarf_operand_type { DWARF_GENERIC, DWARF_SIGNED, DWARF_UNSIGNED };

struct dwarf_operator {
    uint8_t opcode;
    bool is_signed; /* the operands are sign-extended from their size, and not zero-extended */
    bool swaps;     /* the top of the stack is the first operand, and not the second */
    bool negates;   /* the result is the logical opposite of the opcode's */
};

/* False if `atom` is not a binary operator. */
bool dwarf_operator_find(uint8_t atom, enum dwarf_operand_type type, struct dwarf_operator *found);
