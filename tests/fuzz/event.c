/* Fuzzes event records. One that passes the check can be read without leaving its bytes. */
#include "client/lib/hit/hit.h"
#include "proto/json.h"
#include "tests/fuzz/fuzz.h"

static void read_hit(const struct hit_event *hit)
{
    struct record_stack stack;
    uint8_t bytes[64];

    json_decref(json_bytes(hit->old.bytes, hit->size));
    json_decref(json_registers(arch_host(), &hit->registers));
    record_stack_init(&stack, hit, UNWIND_AUTO);
    for (size_t i = 0; i < COUNT_OF(hit->stacks); i++) {
        const struct stack_piece *piece = &hit->stacks[i];

        stack.memory.read(&stack.memory, piece->address + piece->size - 1, bytes, sizeof bytes);
    }
    stack.memory.read(&stack.memory, hit->pc, bytes, sizeof bytes);
}

static void read_event(const struct event *event)
{
    const struct stop_event *stop = (const void *)event;
    const struct step_event *step = (const void *)event;
    const struct samples_event *samples = (const void *)event;

    switch (event->type) {
    case EVENT_HIT:
    case EVENT_THREAD:
        read_hit((const void *)event);
        break;
    case EVENT_CRASH:
        read_hit((const void *)event);
        json_decref(json_bytes(hit_crash_details((const void *)event)->message, ABORT_MESSAGE_MAX));
        break;
    case EVENT_MAPPED:
        break;
    case EVENT_MAPPING:
        json_decref(json_text(((const struct mapping_event *)event)->path));
        break;
    case EVENT_STOP:
        assert(stop_reason_names[stop->reason]);
        json_decref(json_registers(arch_host(), &stop->registers));
        break;
    case EVENT_STEP:
        assert(step_method_names[step->method]);
        json_decref(json_registers(arch_host(), &step->registers));
        break;
    case EVENT_SAMPLES:
        json_decref(json_bytes(samples->pcs, samples->count * sizeof *samples->pcs));
        break;
    default:
        json_decref(json_text(((const struct watch_event *)event)->text));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(struct event))
        return 0;

    /* The reader hands over exactly as many bytes as the record claims. */
    AUTO_FREE struct event *event = xmemdup(data, size);
    event->size = size;
    if (event_is_valid(event))
        read_event(event);
    return 0;
}
