/* Opens perf events on every thread and CPU, and maps one ring for each CPU. */
#include "daemon/broker/mmap_events.h"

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
enum { TRACKERS_MAX = 512 };

#define CLONE_CPU_TIME MILLISECOND
#define CLONE_WAIT_LIMIT (100 * MILLISECOND)

static const struct perf_event_attr tracker = {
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

static int open_event(struct trackers *trackers, const struct perf_event_attr *kind, pid_t tid,
                      int cpu)
{
    AUTO(error_free)
    struct error *refusal =
        quota_usage_set(&trackers->descriptors, utarray_len(trackers->events) + 1);

    errno = EDQUOT;
    return refusal ? -1 : perf_open(kind, tid, cpu);
}

static bool track_on_cpu(struct trackers *trackers, const struct tracked *tracked,
                         const UT_array *threads, int cpu)
{
    struct tracker_ring ring = {.event = -1};
    const pid_t *tids = ARRAY_DATA(const pid_t, threads);
    const size_t most = MAX(tracked->most / perf_cpu_count(), 1);
    bool complete = utarray_len(threads) <= most;

    for (size_t i = 0; i < MIN(utarray_len(threads), most) * tracked->kind_count; i++) {
        const int event = open_event(trackers, &tracked->kinds[i % tracked->kind_count],
                                     tids[i / tracked->kind_count], cpu);

        if (event < 0) {
            complete = false;
            /* The thread has ended, or the CPU is offline. */
            if (errno != ESRCH && errno != ENODEV)
                trackers->refusal = errno;
            continue;
        }
        array_push(trackers->events, &event);
        if (ring.event >= 0) {
            complete &= !ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring.event);
            continue;
        }
        ring.event = event;
        ring.mapping =
            mmap(NULL, tracker_ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
        if (ring.mapping == MAP_FAILED)
            return false;
        array_push(trackers->rings, &ring);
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

struct trackers *trackers_new(int dir, struct quota_account account)
{
    struct perf_event_attr kind = tracker;

    kind.inherit = kind.inherit_thread = dir >= 0;
    kind.task = dir < 0;
    return trackers_open(dir, account, &(struct tracked){&kind, 1, TRACKERS_MAX});
}

struct trackers *trackers_open(int dir, struct quota_account account, const struct tracked *tracked)
{
    struct trackers *trackers = NEW(struct trackers);
    AUTO(array_free) UT_array *before = proc_threads(dir);

    *trackers = (struct trackers){.rings = ARRAY_NEW(struct tracker_ring),
                                  .events = ARRAY_NEW(int),
                                  .complete = true,
                                  .descriptors = {account, .resource = RESOURCE_DESCRIPTORS}};
    if (dir < 0)
        array_push(before, &(pid_t){-1});
    for (int cpu = 0; cpu < perf_cpu_count(); cpu++)
        trackers->complete &= track_on_cpu(trackers, tracked, before, cpu);
    if (dir >= 0 && trackers->complete) {
        let_clones_finish(dir, before);
        trackers->complete = proc_has_exactly(dir, before);
    }
    return trackers;
}

void trackers_free(struct trackers *trackers)
{
    if (!trackers)
        return;
    ARRAY_FOREACH (const struct tracker_ring, ring, trackers->rings)
        munmap(ring->mapping, tracker_ring_bytes());
    array_free(trackers->rings);
    perf_close_all(trackers->events);
    quota_usage_clear(&trackers->descriptors);
    free(trackers);
}
