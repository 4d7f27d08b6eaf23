/* The table of DWARF's binary operators. */
#include "debuginfo/dwarf/operators.h"

#include <dwarf.h>

#include "arch/condition.h"

bool dwarf_operator_find(uint8_t atom, enum dwarf_operand_type type, struct dwarf_operator *found)
{
    static const struct {
        uint8_t opcode, signed_opcode;
        bool swaps, negates;
    } rules[UINT8_MAX + 1] = {
        [DW_OP_and] = {OP_AND},
        [DW_OP_or] = {OP_OR},
        [DW_OP_xor] = {OP_XOR},
        [DW_OP_plus] = {OP_ADD},
        [DW_OP_minus] = {OP_SUBTRACT},
        [DW_OP_mul] = {OP_MULTIPLY},
        [DW_OP_div] = {OP_DIVIDE, OP_DIVIDE_SIGNED},
        [DW_OP_mod] = {OP_REMAINDER, OP_REMAINDER_SIGNED},
        [DW_OP_shl] = {OP_SHIFT_LEFT},
        [DW_OP_shr] = {OP_SHIFT_RIGHT},
        [DW_OP_shra] = {OP_SHIFT_RIGHT_SIGNED, OP_SHIFT_RIGHT_SIGNED},
        [DW_OP_eq] = {OP_EQUAL},
        [DW_OP_ne] = {OP_EQUAL, .negates = true},
        [DW_OP_lt] = {OP_LESS, OP_LESS_SIGNED},
        [DW_OP_gt] = {OP_LESS, OP_LESS_SIGNED, .swaps = true},
        [DW_OP_ge] = {OP_LESS, OP_LESS_SIGNED, .negates = true},
        [DW_OP_le] = {OP_LESS, OP_LESS_SIGNED, .swaps = true, .negates = true},
    };
    /* The generic type is signed, except in a remainder. */
    const bool is_signed =
        rules[atom].signed_opcode &&
        (atom == DW_OP_shra || (type == DWARF_GENERIC ? atom != DW_OP_mod : type == DWARF_SIGNED));

    *found = (struct dwarf_operator){is_signed ? rules[atom].signed_opcode : rules[atom].opcode,
                                     is_signed, rules[atom].swaps, rules[atom].negates};
    return rules[atom].opcode;
}
