/* Opens perf events on every thread and CPU, and maps one ring for each CPU. */
#include "daemon/broker/ring_events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/broker/perf.h"
#include "daemon/ipc/broker_request.h"

/* The most events, threads times CPUs, that follow mappings. Further descriptors are better spent
 * on slots. */
enum { MAPPING_EVENTS_MAX = 512 };

#define CLONE_CPU_TIME MILLISECOND
#define CLONE_WAIT_LIMIT (100 * MILLISECOND)

static const struct perf_event_attr mapping_event = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .sample_type = PERF_SAMPLE_TIME,
    .sample_id_all = true,
    .use_clockid = true,
    .clockid = CLOCK_MONOTONIC,
    .mmap = true,
    .mmap2 = true,
    .comm = true,
    .comm_exec = true,
    .inherit = true,
    .inherit_thread = true,
    .exclude_kernel = true,
    .exclude_hv = true,
    .watermark = true,
    .wakeup_watermark = 1,
};

/* Our privileges would also open the event on a stranger that has got an ended thread's id. */
static int open_event(struct ring_events *events, const struct perf_event_attr *kind, int dir,
                      pid_t tid, int cpu)
{
    AUTO(error_free)
    struct error *refusal = quota_usage_set(&events->descriptors, utarray_len(events->events) + 1);

    errno = EDQUOT;

    int event = refusal ? -1 : perf_open(kind, tid, cpu);
    if (event >= 0 && dir >= 0 && proc_id_is_reused(dir, tid)) {
        cleanup_close(&event);
        errno = ESRCH;
        return -1;
    }
    return event;
}

static bool open_on_cpu(struct ring_events *events, const struct ring_event_set *set, int dir,
                        const UT_array *threads, int cpu)
{
    struct event_ring ring = {.event = -1};
    const pid_t *tids = ARRAY_DATA(const pid_t, threads);
    const size_t most = MAX(set->most / perf_cpu_count(), 1);
    bool complete = utarray_len(threads) <= most;

    for (size_t i = 0; i < MIN(utarray_len(threads), most) * set->kind_count; i++) {
        const int event = open_event(events, &set->kinds[i % set->kind_count], dir,
                                     tids[i / set->kind_count], cpu);

        if (event < 0) {
            complete = false;
            /* The thread has ended, or the CPU is offline. */
            if (errno != ESRCH && errno != ENODEV)
                events->refusal = errno;
            continue;
        }
        array_push(events->events, &event);
        if (ring.event >= 0) {
            complete &= !ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring.event);
            continue;
        }
        ring.event = event;
        ring.mapping = mmap(NULL, perf_ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
        if (ring.mapping == MAP_FAILED)
            return false;
        array_push(events->rings, &ring);
    }
    return complete;
}

static bool may_be_cloning(int dir, pid_t tid)
{
    const uint64_t state = proc_stat(dir, tid, STAT_STATE);

    return state == 'R' || state == 'D';
}

/* clone(2) copies the events well before the kernel counts the new thread. So wait until each
 * thread has slept, or has run for long enough to finish a clone that it had begun. */
static void let_clones_finish(int dir, const UT_array *threads)
{
    const struct perf_event_attr cpu_time = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = true};
    const uint64_t deadline = clock_now() + CLONE_WAIT_LIMIT;

    ARRAY_FOREACH (const pid_t, tid, threads) {
        if (clock_now() > deadline || !may_be_cloning(dir, *tid))
            continue;
        AUTO_CLOSE int timer = perf_open(&cpu_time, *tid, -1);
        while (timer >= 0 && perf_count(timer) < CLONE_CPU_TIME && clock_now() < deadline &&
               may_be_cloning(dir, *tid))
            usleep(200);
    }
}

struct ring_events *ring_events_for_mappings(int dir, struct quota_account account)
{
    struct perf_event_attr kind = mapping_event;

    kind.inherit = kind.inherit_thread = dir >= 0;
    kind.task = dir < 0;
    return ring_events_open(dir, account, &(struct ring_event_set){&kind, 1, MAPPING_EVENTS_MAX});
}

struct ring_events *ring_events_open(int dir, struct quota_account account,
                                     const struct ring_event_set *set)
{
    struct ring_events *events = NEW(struct ring_events);
    AUTO(array_free) UT_array *before = proc_threads(dir);

    *events = (struct ring_events){.rings = ARRAY_NEW(struct event_ring),
                                   .events = ARRAY_NEW(int),
                                   .complete = true,
                                   .descriptors = {account, .resource = RESOURCE_DESCRIPTORS}};
    if (dir < 0)
        array_push(before, &(pid_t){-1});
    for (int cpu = 0; cpu < perf_cpu_count(); cpu++)
        events->complete &= open_on_cpu(events, set, dir, before, cpu);
    if (dir >= 0 && events->complete) {
        let_clones_finish(dir, before);
        events->complete = proc_has_exactly(dir, before);
    }
    return events;
}

void ring_events_free(struct ring_events *events)
{
    if (!events)
        return;
    ARRAY_FOREACH (const struct event_ring, ring, events->rings)
        munmap(ring->mapping, perf_ring_bytes());
    array_free(events->rings);
    perf_close_all(events->events);
    quota_usage_clear(&events->descriptors);
    free(events);
}
