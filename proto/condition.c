/* Checks and runs conditions in user space, and converts them to and from JSON. */
#include "proto/condition.h"

#include "base/memory.h"
#include "proto/json.h"

_Static_assert((int)CONDITION_VALUE_MAX == VALUE_MAX, "conditions can read all that a hit holds");

struct stack_effect {
    uint64_t pops, pushes;
};

static struct stack_effect effect_of(const struct condition_insn *insn)
{
    if (insn->opcode == OP_PICK)
        return (struct stack_effect){insn->operand + 1, insn->operand + 2};
    if (insn->opcode < OP_PICK)
        return (struct stack_effect){0, 1};
    if (insn->opcode < OP_ADD)
        return (struct stack_effect){1, 1};
    if (insn->opcode <= OP_SWAP)
        return (struct stack_effect){2, insn->opcode == OP_SWAP ? 2 : 1};
    return (struct stack_effect){insn->opcode != OP_JUMP, 0};
}

static bool operands_fit(const struct condition *condition, size_t at, size_t value_size)
{
    const struct condition_insn *insn = &condition->code[at];
    const bool sized = insn->size >= 1 && insn->size <= 8;

    switch (insn->opcode) {
    case OP_REGISTER:
        return insn->operand < ARCH_MAX_REGISTERS;
    case OP_OLD:
    case OP_NEW:
        if (insn->operand >= CONDITION_ACCESSED)
            return sized && value_size > VALUE_MAX;
        return sized && insn->operand < value_size && insn->operand + insn->size <= value_size;
    case OP_PICK:
        return insn->operand < CONDITION_STACK_DEPTH;
    case OP_LOAD:
        return sized;
    case OP_SIGN_EXTEND:
    case OP_ZERO_EXTEND:
        return insn->operand >= 1 && insn->operand <= 64;
    case OP_JUMP:
    case OP_JUMP_IF_ZERO:
        return insn->operand > at && insn->operand <= condition->length;
    default:
        return insn->opcode < OP_COUNT;
    }
}

/* Records that the instruction `at` is reached with a stack of `height`, and fails if another path
 * reaches it with a different one. `heights` holds each depth plus one, or 0 if not reached. */
static bool arrive(uint64_t *heights, uint64_t at, uint64_t height)
{
    if (!heights[at])
        heights[at] = height;
    return heights[at] == height;
}

struct error *condition_check(const struct condition *condition, size_t value_size)
{
    uint64_t heights[CONDITION_MAX_LENGTH + 1] = {1};

    for (size_t at = 0; at < condition->length; at++) {
        const struct condition_insn *insn = &condition->code[at];
        const struct stack_effect effect = effect_of(insn);
        const uint64_t after = heights[at] - effect.pops + effect.pushes;

        if (!operands_fit(condition, at, value_size))
            return error_new(ERROR_INVALID, "condition instruction %zu is malformed", at);
        if (!heights[at])
            continue;
        if (heights[at] <= effect.pops || after > CONDITION_STACK_DEPTH + 1 ||
            (insn->opcode >= OP_JUMP && !arrive(heights, insn->operand, after)) ||
            (insn->opcode != OP_JUMP && !arrive(heights, at + 1, after)))
            return error_new(ERROR_INVALID, "condition instruction %zu unbalances the stack", at);
    }
    if (condition->length && heights[condition->length] < 2)
        return error_new(ERROR_INVALID, "the condition leaves no result");
    return NULL;
}

static bool load_memory(const void *memory, uint64_t address, void *buffer, uint32_t size)
{
    return memory_read(memory, address, buffer, size);
}

enum condition_result condition_run(const struct condition *condition, const struct hit_event *hit,
                                    const struct memory *memory)
{
    struct evaluation run = {0};

    if (!condition || !condition->length)
        return CONDITION_TRUE;
    while (evaluation_step(&run, &condition->code[run.next], condition->length, hit, load_memory,
                           memory))
        continue;
    return evaluation_result(&run);
}

json_t *condition_to_json(const struct condition *condition)
{
    json_t *code = json_array();

    for (size_t at = 0; at < condition->length; at++) {
        const struct condition_insn *insn = &condition->code[at];

        json_array_append_new(code, json_pack("{sisiso}", "opcode", insn->opcode, "size",
                                              insn->size, "operand", json_word(insn->operand)));
    }
    return code;
}

struct error *condition_from_json(json_t *json, struct condition *condition)
{
    size_t at;
    json_t *element;

    if ((json && !json_is_array(json)) || json_array_size(json) > CONDITION_MAX_LENGTH)
        return error_new(ERROR_INVALID, "a condition is a list of at most %d instructions",
                         CONDITION_MAX_LENGTH);
    condition->length = json_array_size(json);
    json_array_foreach (json, at, element) {
        struct condition_insn *insn = &condition->code[at];
        const char *operand;

        TRY(json_take(element, "{sisiss}", "opcode", &insn->opcode, "size", &insn->size, "operand",
                      &operand));
        TRY(json_parse_word(operand, &insn->operand));
    }
    return NULL;
}
