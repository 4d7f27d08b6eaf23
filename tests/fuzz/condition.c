/* Fuzzes condition bytecode. Code that passes validation must end with one result and never overrun
 * its stack. Code that fails it must still stay in bounds when run, because a worker could write
 * anything into its BPF map. */
#include "proto/condition.h"

#include <string.h>

#include "proto/json.h"
#include "tests/fuzz/fuzz.h"

static bool load(UNUSED const void *context, uint64_t address, void *buffer, uint32_t size)
{
    memcpy(buffer, &address, size);
    return address % 3;
}

/* Each instruction is made from four bytes of input, so that most are well formed. */
static void decode(const uint8_t *data, size_t size, struct condition *condition)
{
    for (; size >= 4 && condition->length < CONDITION_MAX_LENGTH; data += 4, size -= 4) {
        const uint64_t operand = (int8_t)data[2];

        condition->code[condition->length++] = (struct condition_insn){
            .opcode = data[0], .size = data[1], .operand = operand << (data[3] % 64)};
    }
}

static void check_round_trip(const struct condition *condition)
{
    AUTO(json_decref) json_t *json = condition_to_json(condition);
    struct condition copy = {0};

    assert(!condition_from_json(json, &copy) && !memcmp(&copy, condition, sizeof copy));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct condition condition = {0};
    struct hit_event hit = {.registers.known = UINT32_MAX};
    struct evaluation run = {0};
    size_t steps = 0;

    if (size < 4)
        return 0;
    decode(data, size, &condition);
    memcpy(hit.new.bytes, data, MIN(size, VALUE_MAX));

    AUTO(error_free) struct error *refusal = condition_check(&condition, VALUE_MAX);
    while (++steps < CONDITION_MAX_LENGTH &&
           evaluation_step(&run, &condition.code[run.next], condition.length, &hit, load, NULL))
        assert(refusal || (run.depth <= CONDITION_STACK_DEPTH && steps < condition.length));
    if (refusal)
        return 0;
    assert(run.failed || run.depth || steps == CONDITION_MAX_LENGTH);
    check_round_trip(&condition);
    return 0;
}
