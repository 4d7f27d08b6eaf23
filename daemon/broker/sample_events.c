/* Chooses and opens the perf events that sample a process. */
#include "daemon/broker/sample_events.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/broker/perf.h"
#include "daemon/broker/ring_events.h"
#include "daemon/ipc/broker_request.h"

/* The periods are primes, so that they do not fall into step with a loop. The clock's is in ns, and
 * gives about 4,000 samples a second. */
enum { ACCESS_PERIOD = 250007, CLOCK_PERIOD = 249989, NO_SKID = 2, EVENTS_MAX = 8192 };

#define SAMPLED                                                                                    \
    .sample_type = PERF_SAMPLE_IP, .inherit = true, .inherit_thread = true,                        \
    .remove_on_exec = true, .exclude_kernel = true, .exclude_hv = true
#define ACCESSES(operation)                                                                        \
    {.type = PERF_TYPE_HW_CACHE,                                                                   \
     .config =                                                                                     \
         PERF_COUNT_HW_CACHE_L1D | (operation) << 8 | PERF_COUNT_HW_CACHE_RESULT_ACCESS << 16,     \
     .sample_period = ACCESS_PERIOD,                                                               \
     .precise_ip = NO_SKID,                                                                        \
     SAMPLED}

static const struct perf_event_attr accesses[] = {ACCESSES(PERF_COUNT_HW_CACHE_OP_READ),
                                                  ACCESSES(PERF_COUNT_HW_CACHE_OP_WRITE)};
static const struct perf_event_attr cpu_time = {.type = PERF_TYPE_SOFTWARE,
                                                .config = PERF_COUNT_SW_CPU_CLOCK,
                                                .sample_period = CLOCK_PERIOD,
                                                SAMPLED};

/* Some drivers, such as arm64's, accept `precise_ip` and ignore it. Only a sample's flags show
 * that, so we sample our own thread until there is one. */
static bool samples_are_exact(void)
{
    enum { TRIAL_PERIOD = 10007, TRIAL_LOADS = 100 * TRIAL_PERIOD };
    struct perf_event_attr trial = accesses[0];
    bool is_exact = false;

    trial.sample_period = TRIAL_PERIOD;
    trial.inherit = trial.inherit_thread = false;

    AUTO_CLOSE const int event = perf_open(&trial, 0, -1);
    struct perf_event_mmap_page *page =
        mmap(NULL, perf_ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (page == MAP_FAILED)
        return false;
    for (int i = 0; i < TRIAL_LOADS && !is_exact; i++) {
        if (page->data_tail == __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
            continue;

        const struct perf_event_header *record =
            (const void *)((const char *)page + page->data_offset +
                           page->data_tail % page->data_size);
        is_exact = record->type == PERF_RECORD_SAMPLE && (record->misc & PERF_RECORD_MISC_EXACT_IP);
        page->data_tail += record->size;
    }
    munmap(page, perf_ring_bytes());
    return is_exact;
}

struct error *sample_events_open(struct authorized_target *target, bool precisely, uint64_t *rings)
{
    const struct ring_event_set set = {precisely ? accesses : &cpu_time,
                                       precisely ? COUNT_OF(accesses) : 1, EVENTS_MAX};

    if (target->dir < 0)
        return error_new(ERROR_INVALID, "only a process can be sampled");
    if (precisely && !samples_are_exact())
        return error_new(ERROR_UNSUPPORTED, "this CPU does not sample accesses exactly");
    ring_events_free(target->sample_events);
    target->sample_events = ring_events_open(target->dir, target->descriptors.account, &set);
    *rings = utarray_len(target->sample_events->rings);

    struct error *error = authorized_target_confirm(target, 0);
    if (!error && (!*rings || (precisely && target->sample_events->refusal))) {
        errno = target->sample_events->refusal ?: ESRCH;
        error = errno == EACCES || errno == EPERM ? perf_slot_error()
                                                  : error_errno("perf cannot sample the process");
    }
    if (error)
        ring_events_free(TAKE(target->sample_events));
    return error;
}
