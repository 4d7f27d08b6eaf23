/* Checks that an event record is well formed. */
#include "proto/event.h"

#include <stddef.h>

static bool ends_in_text(const struct event *event, size_t fixed_size)
{
    return event->size > fixed_size && !((const char *)event)[event->size - 1];
}

static bool hit_is_valid(const struct hit_event *hit)
{
    if (hit->event.size < sizeof *hit)
        return false;

    const bool is_wide = hit->flags & HIT_LARGE;
    const uint64_t values = is_wide ? event_padded(sizeof(struct large_values) + 2 * hit->size) : 0;
    if (hit->size > (is_wide ? LARGE_VALUE_MAX : VALUE_MAX) ||
        hit->event.size - sizeof *hit < values)
        return false;
    const uint64_t room = hit->event.size - sizeof *hit - values;
    return hit->stacks[0].size <= room && hit->stacks[1].size <= room - hit->stacks[0].size;
}

static bool crash_is_valid(const struct hit_event *crash)
{
    return hit_is_valid(crash) &&
           crash->event.size >= sizeof *crash + sizeof(struct crash_details) +
                                    event_padded(crash->stacks[0].size + crash->stacks[1].size);
}

static bool samples_are_valid(const struct samples_event *samples)
{
    return samples->event.size >= samples_event_size(0) && samples->count <= SAMPLES_MAX &&
           samples->event.size == samples_event_size(samples->count);
}

bool event_is_valid(const struct event *event)
{
    if (event->size % 8)
        return false;
    switch (event->type) {
    case EVENT_HIT:
    case EVENT_THREAD:
        return hit_is_valid((const struct hit_event *)event);
    case EVENT_CRASH:
        return crash_is_valid((const struct hit_event *)event);
    case EVENT_MAPPING:
        return ends_in_text(event, sizeof(struct mapping_event));
    case EVENT_MAPPED:
        return event->size == sizeof *event;
    case EVENT_DROPS:
    case EVENT_NOTICE:
    case EVENT_ENDED:
        return ends_in_text(event, sizeof(struct watch_event));
    case EVENT_STOP:
        return event->size == sizeof(struct stop_event) &&
               ((const struct stop_event *)event)->reason < STOP_REASON_COUNT;
    case EVENT_STEP:
        return event->size == sizeof(struct step_event) &&
               ((const struct step_event *)event)->method < STEP_METHOD_COUNT;
    case EVENT_SAMPLES:
        return samples_are_valid((const struct samples_event *)event);
    default:
        return false;
    }
}
