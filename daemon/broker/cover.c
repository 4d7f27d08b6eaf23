/* Arming every thread of a running process exactly once. */
#include "daemon/broker/cover.h"

#include <errno.h>
#include <search.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/broker/perf.h"

#define CLONE_CPU_TIME MILLISECOND
#define SETTLE_LIMIT (100 * MILLISECOND)
#define PASSES_LIMIT (300 * MILLISECOND)

/* An address that no program uses: these slots are never enabled. */
static const struct slot_range nowhere = {.address = 4096, .size = 8};

static struct error *lost_race(void)
{
    return error_new(ERROR_AGAIN, "the process was making threads");
}

static bool may_be_cloning(const struct cover *cover, pid_t tid)
{
    const uint64_t state = proc_stat(cover->grant->dir, tid, STAT_STATE);

    return state == 'R' || state == 'D';
}

/* clone(2) copies the events well before /proc lists the new thread. So wait until each thread
 * that was just armed has slept, or has run for long enough to finish a clone that it had begun. */
static void let_clones_finish(const struct cover *cover, const UT_array *threads)
{
    const struct perf_event_attr cpu_time = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK, .exclude_kernel = true};
    const uint64_t deadline = clock_now() + SETTLE_LIMIT;

    ARRAY_FOREACH (const pid_t, tid, threads) {
        if (clock_now() > deadline || !may_be_cloning(cover, *tid))
            continue;
        AUTO_CLOSE int timer = perf_open(&cpu_time, *tid, -1);
        while (timer >= 0 && perf_count(timer) < CLONE_CPU_TIME && clock_now() < deadline &&
               may_be_cloning(cover, *tid))
            usleep(200);
    }
}

/* A thread that has exited takes no events. The main thread stays listed in that state. */
static struct error *unless_gone(struct error *error)
{
    if (!error || error->code != ERROR_GONE)
        return error;
    error_free(error);
    return NULL;
}

struct error *cover_steady_threads(const struct cover *cover)
{
    AUTO(array_free) UT_array *before = proc_threads(cover->grant->dir);

    ARRAY_FOREACH (const pid_t, tid, before)
        TRY(unless_gone(cover->arm(*tid, cover->context)));
    let_clones_finish(cover, before);

    AUTO(array_free) UT_array *after = proc_threads(cover->grant->dir);
    return array_equal(before, after) ? NULL : lost_race();
}

/* -1 if the thread has exited. */
static int count_free_slots(pid_t tid)
{
    const struct perf_event_attr trial = perf_slot(&nowhere, ACCESS_WRITE);
    AUTO(perf_close_all) UT_array *taken = ARRAY_NEW(int);
    int event;

    while (utarray_len(taken) < SLOTS_MAX && (event = perf_open(&trial, tid, -1)) >= 0)
        array_push(taken, &event);
    return utarray_len(taken) == SLOTS_MAX || errno == ENOSPC ? (int)utarray_len(taken) : -1;
}

/* A thread that is born between perf_event_open and SET_BPF inherits the event without its program.
 * So each armed thread gets one more event last, as a marker, and a new thread's free slots tell
 * what it inherited: nothing, everything, or a part that only starting again can mend. */
struct marking {
    const struct cover *cover;
    int slots, free_unarmed;
    UT_array *markers;
    void *armed; /* a tsearch tree of thread ids */
};

static int compare_tids(const void *a, const void *b)
{
    return (int)((intptr_t)a - (intptr_t)b);
}

static void keep_tid(UNUSED void *tid)
{
}

static struct error *arm_and_mark(const struct marking *marking, pid_t tid)
{
    struct perf_event_attr marker = perf_slot(&nowhere, ACCESS_WRITE);

    marker.inherit = marker.inherit_thread = true;
    TRY(marking->cover->arm(tid, marking->cover->context));
    const int event = perf_open(&marker, tid, -1);
    if (event < 0)
        return perf_slot_error();
    array_push(marking->markers, &event);
    return NULL;
}

/* A pass is quiet if every thread that it lists is alive and armed. One that has vanished may have
 * left an unarmed child, or have cut the listing short. */
static struct error *marking_pass(struct marking *marking, bool *quiet)
{
    const struct grant *grant = marking->cover->grant;
    AUTO(array_free) UT_array *threads = proc_threads(grant->dir), *fresh = ARRAY_NEW(pid_t);

    *quiet = true;
    ARRAY_FOREACH (const pid_t, tid, threads) {
        const void *key = (const void *)(intptr_t)*tid;

        if (tfind(key, &marking->armed, compare_tids)) {
            *quiet &= !tgkill(grant->pid, *tid, 0) || errno != ESRCH;
            continue;
        }
        const int free_slots = count_free_slots(*tid);
        if (marking->free_unarmed < 0)
            marking->free_unarmed = free_slots;
        if (free_slots < 0) {
            *quiet = false;
        } else if (free_slots == marking->free_unarmed) {
            *quiet = false;
            TRY(unless_gone(arm_and_mark(marking, *tid)));
            array_push(fresh, tid);
        } else if (free_slots != marking->free_unarmed - marking->slots - 1) {
            return lost_race();
        }
        tsearch(key, &marking->armed, compare_tids);
    }
    let_clones_finish(marking->cover, fresh);
    return NULL;
}

struct error *cover_changing_threads(const struct cover *cover, size_t slots)
{
    AUTO(perf_close_all) UT_array *markers = ARRAY_NEW(int);
    struct marking marking = {
        .cover = cover, .slots = (int)slots, .free_unarmed = -1, .markers = markers};
    bool quiet;
    struct error *error = marking_pass(&marking, &quiet);

    for (const uint64_t deadline = clock_now() + PASSES_LIMIT; !error && !quiet;)
        error = clock_now() < deadline ? marking_pass(&marking, &quiet) : lost_race();
    tdestroy(marking.armed, keep_tid);
    return error;
}
