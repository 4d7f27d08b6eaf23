/* Arms the threads that /proc lists, and then those that the BPF program finds still unarmed. */
#include "daemon/broker/arm_threads.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/proc.h"
#include "daemon/broker/perf.h"

#define DEFAULT_CATCH_UP_LIMIT SECOND

enum { CLONE_POLL_US = 100 };

struct attempt {
    const struct thread_arming *arming;
    int program;
    uint64_t last_old_event;
    /* Armed threads that may be inside a clone which copied their events before they had ours. */
    UT_array *unsettled;
};

static struct error *lost_race(void)
{
    return error_new(ERROR_AGAIN, "the process was creating threads");
}

static struct error *open_first_handle(const UT_array *threads, int *handle)
{
    ARRAY_FOREACH (const pid_t, tid, threads) {
        *handle = perf_open_handle(*tid);
        if (*handle >= 0 || errno != ESRCH)
            return *handle >= 0 ? NULL : perf_slot_error();
    }
    return error_new(ERROR_GONE, "the thread has ended");
}

static struct error *query_threads(const struct attempt *attempt, bool is_for_one_thread,
                                   union thread_report *report)
{
    /* x86 has one set of debug registers for code and data, where arm64 has one for each. */
    const struct thread_query query = {.pid = attempt->arming->target->pid,
                                       .is_for_one_thread = is_for_one_thread,
                                       .last_old_event = attempt->last_old_event,
                                       .new_slots = attempt->arming->slots,
                                       .counts_code_slots = arch_host()->slots.traps_after,
                                       .children_since = attempt->arming->children_since};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &query, .ctx_size_in = sizeof query);

    if (bpf_prog_test_run_opts(attempt->program, &run))
        return error_errno("cannot run the BPF program that examines threads");
    report->word = run.retval;
    return NULL;
}

/* Our own thread has no slots in use, so it can take as many as the CPU has. */
static bool cpu_has_slots(size_t count)
{
    const struct perf_event_attr trial =
        perf_slot(&(struct slot_range){.address = 4096, .size = 8}, ACCESS_WRITE);
    AUTO(perf_close_all) UT_array *taken = ARRAY_NEW(int);

    for (int event; utarray_len(taken) < count && (event = perf_open(&trial, 0, -1)) >= 0;)
        array_push(taken, &event);
    return utarray_len(taken) == count;
}

/* The kernel counts a slot against the thread that it was made for, even after perf has passed it
 * to another. So it may grant a thread more slots than the CPU has, and some then miss accesses. */
static struct error *check_room(const struct attempt *attempt)
{
    union thread_report report = {0};

    TRY(query_threads(attempt, attempt->arming->tid, &report));
    if (report.most_slots && !cpu_has_slots(report.most_slots + attempt->arming->slots))
        return error_new(ERROR_NO_SLOT, "too few hardware slots are free");
    return NULL;
}

/* A thread that has exited takes no events. The main thread stays listed in that state. */
static struct error *arm_unless_gone(const struct attempt *attempt, pid_t tid)
{
    AUTO(error_free) struct error *error = attempt->arming->arm(tid, attempt->arming->context);

    /* The attempt's events are then closed, the one on the stranger among them. */
    if (!error && proc_id_is_reused(attempt->arming->target->dir, tid))
        return lost_race();
    if (!error)
        array_push(attempt->unsettled, &tid);
    return error && error->code != ERROR_GONE ? TAKE(error) : NULL;
}

/* Once a thread has been seen outside clone, every later child inherits the events. */
static struct error *forget_settled_threads(const struct attempt *attempt)
{
    for (size_t i = utarray_len(attempt->unsettled); i-- > 0;) {
        AUTO_CLOSE const int handle = perf_open_handle(ARRAY_DATA(pid_t, attempt->unsettled)[i]);
        union thread_report report = {0};

        if (handle < 0 && errno != ESRCH)
            return perf_slot_error();
        if (handle >= 0)
            TRY(query_threads(attempt, true, &report));
        if (!report.is_cloning && !report.is_unreliable)
            array_erase(attempt->unsettled, i);
    }
    return NULL;
}

static struct error *arm_new_threads(const struct attempt *attempt)
{
    const uint64_t limit = attempt->arming->catch_up_limit ?: DEFAULT_CATCH_UP_LIMIT;

    for (const uint64_t deadline = clock_now() + limit; clock_now() < deadline;) {
        union thread_report report = {0};

        TRY(query_threads(attempt, false, &report));
        if (report.is_partly_armed)
            break;
        if (report.unarmed_tid) {
            TRY(arm_unless_gone(attempt, report.unarmed_tid));
        } else if (report.is_cloning && utarray_len(attempt->unsettled)) {
            TRY(forget_settled_threads(attempt));
            if (utarray_len(attempt->unsettled))
                usleep(CLONE_POLL_US);
        } else if (!report.is_unreliable) {
            return NULL;
        }
    }
    return lost_race();
}

struct error *arm_threads(const struct thread_arming *arming)
{
    AUTO(array_free) UT_array *unsettled = ARRAY_NEW(pid_t);
    /* No thread in a listing from before the first event can have inherited one. */
    AUTO(array_free)
    UT_array *threads = arming->tid ? ARRAY_NEW(pid_t) : proc_threads(arming->target->dir);
    struct attempt attempt = {.arming = arming, .unsettled = unsettled};
    AUTO_CLOSE int handle = -1;

    if (arming->tid)
        array_push(threads, &arming->tid);
    TRY(dispatch_program(arming->dispatch, BPF_ON_THREAD_QUERY, &attempt.program));

    AUTO(error_free) struct error *error = open_first_handle(threads, &handle);
    if (error && error->code == ERROR_GONE)
        return authorized_target_confirm(arming->target, arming->tid)
                   ?: arming->tid ? TAKE(error)
                                  : lost_race();
    if (error)
        return TAKE(error);
    if (ioctl(handle, PERF_EVENT_IOC_ID, &attempt.last_old_event))
        return error_errno("perf does not tell an event's id");
    TRY(check_room(&attempt));
    if (arming->tid)
        return arming->arm(arming->tid, arming->context);
    ARRAY_FOREACH (const pid_t, tid, threads)
        TRY(arm_unless_gone(&attempt, *tid));
    return arm_new_threads(&attempt);
}
