/* Translates gdb's bytecode to ours. The GDB manual defines it in "The GDB Agent Expression
 * Mechanism". */
#include "client/gdb/agent.h"

#include "proto/condition.h"

enum {
    AGENT_BIT_NOT = 0x12,
    AGENT_IF_GOTO = 0x20,
    AGENT_GOTO = 0x21,
    AGENT_REGISTER = 0x26,
    AGENT_END = 0x27,
    AGENT_CODES = 0x33,
    LONGEST_EXPRESSION = 9 * CONDITION_MAX_LENGTH,
    NOWHERE = UINT16_MAX,
};

static const struct operation {
    bool is_known;
    uint8_t opcode, operand_size, load_size;
} operations[AGENT_CODES] = {
    [0x02] = {true, .opcode = OP_ADD},
    [0x03] = {true, .opcode = OP_SUBTRACT},
    [0x04] = {true, .opcode = OP_MULTIPLY},
    [0x05] = {true, .opcode = OP_DIVIDE_SIGNED},
    [0x06] = {true, .opcode = OP_DIVIDE},
    [0x07] = {true, .opcode = OP_REMAINDER_SIGNED},
    [0x08] = {true, .opcode = OP_REMAINDER},
    [0x09] = {true, .opcode = OP_SHIFT_LEFT},
    [0x0a] = {true, .opcode = OP_SHIFT_RIGHT_SIGNED},
    [0x0b] = {true, .opcode = OP_SHIFT_RIGHT},
    [0x0e] = {true, .opcode = OP_NOT},
    [0x0f] = {true, .opcode = OP_AND},
    [0x10] = {true, .opcode = OP_OR},
    [0x11] = {true, .opcode = OP_XOR},
    [AGENT_BIT_NOT] = {true, .opcode = OP_XOR},
    [0x13] = {true, .opcode = OP_EQUAL},
    [0x14] = {true, .opcode = OP_LESS_SIGNED},
    [0x15] = {true, .opcode = OP_LESS},
    [0x16] = {true, OP_SIGN_EXTEND, .operand_size = 1},
    [0x17] = {true, OP_LOAD, .load_size = 1},
    [0x18] = {true, OP_LOAD, .load_size = 2},
    [0x19] = {true, OP_LOAD, .load_size = 4},
    [0x1a] = {true, OP_LOAD, .load_size = 8},
    [AGENT_IF_GOTO] = {true, OP_JUMP_IF_ZERO, .operand_size = 2},
    [AGENT_GOTO] = {true, OP_JUMP, .operand_size = 2},
    [0x22] = {true, OP_CONSTANT, .operand_size = 1},
    [0x23] = {true, OP_CONSTANT, .operand_size = 2},
    [0x24] = {true, OP_CONSTANT, .operand_size = 4},
    [0x25] = {true, OP_CONSTANT, .operand_size = 8},
    [AGENT_REGISTER] = {true, OP_REGISTER, .operand_size = 2},
    [0x28] = {true, .opcode = OP_PICK}, /* dup */
    [0x29] = {true, .opcode = OP_DROP},
    [0x2a] = {true, OP_ZERO_EXTEND, .operand_size = 1},
    [0x2b] = {true, .opcode = OP_SWAP},
    [0x32] = {true, OP_PICK, .operand_size = 1},
};

static bool emit(struct condition *condition, unsigned opcode, unsigned size, uint64_t operand)
{
    if (condition->length == CONDITION_MAX_LENGTH)
        return false;
    condition->code[condition->length++] = (struct condition_insn){opcode, size, operand};
    return true;
}

static bool emit_operation(struct condition *condition, const struct regmap *regmap, uint8_t code,
                           uint64_t operand)
{
    const struct operation *operation = &operations[code];

    if (code == AGENT_REGISTER) {
        const struct remote_register *named = regmap_register(regmap, operand);

        return named && named->index >= 0 && emit(condition, OP_REGISTER, 0, named->index);
    }
    if (code == AGENT_BIT_NOT)
        emit(condition, OP_CONSTANT, 0, UINT64_MAX);
    if (code == AGENT_IF_GOTO)
        emit(condition, OP_NOT, 0, 0);
    return emit(condition, operation->opcode, operation->load_size, operand);
}

static bool is_jump(const struct condition_insn *insn)
{
    return insn->opcode == OP_JUMP || insn->opcode == OP_JUMP_IF_ZERO;
}

static bool translate(const uint8_t *code, size_t size, const struct regmap *regmap,
                      struct condition *condition)
{
    /* For each offset in `code`, the index of its translation. */
    uint16_t places[LONGEST_EXPRESSION];
    const size_t first = condition->length;
    size_t at = 0;

    if (!size || size > LONGEST_EXPRESSION || code[size - 1] != AGENT_END)
        return false;
    memset(places, UINT8_MAX, size * sizeof *places);
    for (; at + 1 < size; at += 1 + operations[code[at]].operand_size) {
        places[at] = condition->length;
        if (code[at] >= AGENT_CODES || !operations[code[at]].is_known ||
            at + 1 + operations[code[at]].operand_size >= size ||
            !emit_operation(condition, regmap, code[at],
                            bytes_load(code + at + 1, operations[code[at]].operand_size, true)))
            return false;
    }
    places[at] = condition->length;
    for (struct condition_insn *insn = &condition->code[first];
         insn < &condition->code[condition->length]; insn++)
        if (is_jump(insn))
            insn->operand = insn->operand < size ? places[insn->operand] : NOWHERE;
    return true;
}

void agent_translate(struct parser *parser, const struct regmap *regmap,
                     struct condition *condition)
{
    bool fits = true;

    condition->length = 0;
    for (bool is_first = true; parse_accept(parser, "X") || parse_accept(parser, ";X");
         is_first = false) {
        const uint64_t size = parse_number(parser);
        AUTO_TEXT(code);

        parse_expect(parser, ",");
        parse_hex(parser, &code);
        parser->failed |= size != utstring_len(&code);
        fits = fits && !parser->failed &&
               translate((const uint8_t *)utstring_body(&code), size, regmap, condition) &&
               (is_first || emit(condition, OP_OR, 0, 0));
    }
    AUTO(error_free) struct error *error = fits ? condition_check(condition, 0) : NULL;
    if (!fits || error)
        condition->length = 0;
}
