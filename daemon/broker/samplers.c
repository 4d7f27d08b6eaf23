/* The events behind a profile. */
#include "daemon/broker/samplers.h"

#include <errno.h>

#include "daemon/broker/perf.h"
#include "daemon/broker/trackers.h"

/* Primes, so as not to fall into step with a loop. The clock's is in ns: about 4,000 a second. */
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

struct error *samplers_open(struct grant *grant, bool precisely, uint64_t *rings)
{
    const struct tracked tracked = {precisely ? accesses : &cpu_time,
                                    precisely ? COUNT_OF(accesses) : 1, EVENTS_MAX};

    if (grant->dir < 0)
        return error_new(ERROR_INVALID, "only a process can be sampled");
    trackers_free(grant->samplers);
    grant->samplers = trackers_open(grant->dir, grant->descriptors.payer, &tracked);
    *rings = utarray_len(grant->samplers->rings);

    struct error *error = grant_confirm(grant, 0);
    if (!error && (!*rings || (precisely && grant->samplers->refusal))) {
        errno = grant->samplers->refusal ?: ESRCH;
        error = errno == EACCES || errno == EPERM ? perf_slot_error()
                                                  : error_errno("perf cannot sample the process");
    }
    if (error)
        trackers_free(TAKE(grant->samplers));
    return error;
}
