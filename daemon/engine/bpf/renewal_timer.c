/* Asks for new slots soon after a fork, but not so often that it slows down a process which forks
 * all the time. */
#include "daemon/engine/bpf/renewal_timer.h"

#include "base/clock.h"

#define FIRST_DELAY (5 * MILLISECOND)

enum { PAUSE_FACTOR = 50, RETRIES_MAX = 10 };

struct renewal_timer {
    const struct probe *probe;
    uint32_t index;
    struct source *source;
    uint64_t next_allowed;
    unsigned retries;
};

void renewal_timer_start(const struct renewal_timer *timer)
{
    const uint64_t now = clock_now();

    source_start(timer->source,
                 MAX(FIRST_DELAY << timer->retries, MAX(timer->next_allowed, now) - now));
}

static void on_timer(void *context)
{
    struct renewal_timer *timer = context;
    const uint64_t start = clock_now();
    AUTO(error_free)
    struct error *error = target_ask_broker(
        timer->probe->target, (struct broker_request){BROKER_RENEW_SLOTS, .index = timer->index},
        NULL, NULL);

    timer->next_allowed = start + MIN(PAUSE_FACTOR * (clock_now() - start), SECOND);
    if (error && error->code == ERROR_AGAIN && timer->retries < RETRIES_MAX) {
        timer->retries++;
        renewal_timer_start(timer);
    } else {
        timer->retries = 0;
    }
}

struct renewal_timer *renewal_timer_new(const struct probe *probe, uint32_t index)
{
    struct renewal_timer *timer = NEW(struct renewal_timer);

    *timer = (struct renewal_timer){
        probe, index, .source = source_timer(probe->target->host->loop, on_timer, timer)};
    return timer;
}

void renewal_timer_free(struct renewal_timer *timer)
{
    if (timer)
        source_free(timer->source);
    free(timer);
}
