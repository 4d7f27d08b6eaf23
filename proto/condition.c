/* Checks and runs conditions in user space, and converts them to and from JSON. */
#include "proto/condition.h"

#include "base/memory.h"
#include "proto/condition_check.h"
#include "proto/json.h"

_Static_assert((int)CONDITION_VALUE_MAX == VALUE_MAX, "conditions can read all that a hit holds");

struct error *condition_check(const struct condition *condition, size_t value_size)
{
    uint8_t heights[CONDITION_MAX_LENGTH + 1] = {0};
    uint64_t at;

    switch (condition_find_flaw(condition->code, condition->length, value_size, heights, &at)) {
    case FLAW_MALFORMED:
        return error_new(ERROR_INVALID, "condition instruction %d is malformed", (int)at);
    case FLAW_UNBALANCED:
        return error_new(ERROR_INVALID, "condition instruction %d unbalances the stack", (int)at);
    case FLAW_NO_RESULT:
        return error_new(ERROR_INVALID, "the condition leaves no result");
    default:
        return NULL;
    }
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
