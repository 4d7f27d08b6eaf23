/* Reads samples from the perf rings, and sends them in batches. The rings are read when they fill,
 * and a few times a second so that the client can show progress. */
#include "daemon/engine/sampler.h"

#include "base/clock.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/mappings.h"
#include "daemon/engine/perf_ring.h"

#define READ_INTERVAL (200 * MILLISECOND)

struct sampler {
    struct target *target;
    UT_array *rings;
    struct source *timer;
    bool is_precise;
    struct samples_event batch;
};

/* The layout that PERF_RECORD_SAMPLE with PERF_SAMPLE_IP shares with the records of a loss. */
struct record {
    struct perf_event_header header;
    uint64_t pc_or_id, lost;
};

static void send_batch(struct sampler *sampler)
{
    struct samples_event *batch = &sampler->batch;

    if (target_is_forbidden(sampler->target))
        batch->count = batch->lost = 0;
    mappings_send(sampler->target->mappings, clock_now());
    batch->event = (struct event){.size = samples_event_size(batch->count), .type = EVENT_SAMPLES};
    target_emit(sampler->target, &batch->event);
    batch->count = batch->lost = 0;
}

static void take_record(const struct perf_event_header *header, void *context)
{
    const struct record *record = (const struct record *)header;
    struct sampler *sampler = context;
    struct samples_event *batch = &sampler->batch;

    if (header->type == PERF_RECORD_LOST)
        batch->lost += record->lost;
    /* The CPU itself has dropped precise samples. This record has no id, so its count comes
     * first. */
    if (header->type == PERF_RECORD_LOST_SAMPLES)
        batch->lost += record->pc_or_id;
    /* An interrupt can come late, when the thread is already in the kernel. */
    if (header->type != PERF_RECORD_SAMPLE ||
        (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return;
    /* The pc of such a sample is some instructions past the access, so it would blame another. */
    if (sampler->is_precise && !(header->misc & PERF_RECORD_MISC_EXACT_IP)) {
        batch->lost++;
        return;
    }
    batch->pcs[batch->count++] = record->pc_or_id;
    if (batch->count == SAMPLES_MAX)
        send_batch(sampler);
}

static void read_rings(void *context)
{
    struct sampler *sampler = context;

    ARRAY_FOREACH (const struct ring, ring, sampler->rings)
        ring_read(ring, take_record, sampler);
    if (sampler->batch.count || sampler->batch.lost)
        send_batch(sampler);
    source_start(sampler->timer, READ_INTERVAL);
}

static void sampler_free(struct sampler *sampler)
{
    error_free(target_ask_broker(
        sampler->target, (struct broker_request){.operation = BROKER_UNSAMPLE}, NULL, NULL));
    rings_free(sampler->rings);
    source_free(sampler->timer);
    free(sampler);
}
DEFINE_CLEANUP(struct sampler *, sampler_free)

struct error *sampler_start(struct target *target, bool *is_precise, bool *sees_all_threads)
{
    uint64_t rings;

    if (target->sampler)
        return error_new(ERROR_INVALID, "process %d is being sampled already", target->pid);
    AUTO(sampler_free) struct sampler *sampler = NEW(struct sampler);
    sampler->target = target;
    sampler->rings = ARRAY_NEW(struct ring);
    sampler->timer = source_timer(target->host->loop, read_rings, sampler);
    AUTO(error_free)
    struct error *imprecise = target_ask_broker(
        target, (struct broker_request){BROKER_SAMPLE, .flags = SAMPLE_PRECISELY}, &rings, NULL);
    if (imprecise)
        TRY(target_ask_broker(target, (struct broker_request){.operation = BROKER_SAMPLE}, &rings,
                              NULL));
    for (uint32_t i = 0; i < rings; i++)
        TRY(ring_open(target, BROKER_SAMPLE_RING, i, read_rings, sampler, sampler->rings,
                      sees_all_threads));
    if (!target->mappings)
        target->mappings = mappings_new(target, engines_flush);
    source_start(sampler->timer, READ_INTERVAL);
    *is_precise = sampler->is_precise = !imprecise;
    target->sampler = TAKE(sampler);
    return NULL;
}

void sampler_stop(struct target *target, bool is_with_process)
{
    AUTO(sampler_free) struct sampler *sampler = TAKE(target->sampler);

    if (!sampler)
        return;
    read_rings(sampler);
    sampler->batch.is_last = true;
    sampler->batch.is_with_process = is_with_process;
    send_batch(sampler);
}
