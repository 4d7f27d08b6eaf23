/* Stops each thread of an untraced process for a moment.
 *
 * While an addressee is traced, no other thread may run without a stop: see addressees.h. So the
 * others are visited first, one at a time, and their calls are followed from then on. Those that
 * sleep then need not be paused with the addressees. */
#include "daemon/tracee/visit.h"

#include "base/clock.h"
#include "daemon/tracee/addressees.h"
#include "daemon/tracee/attach.h"
#include "daemon/tracee/detach.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/signal_return.h"
#include "daemon/tracee/wait.h"

struct visitor {
    void (*visit)(struct thread *thread, void *context);
    void *context;
};

static void visit_thread(const struct tracee *tracee, pid_t tid, const struct visitor *visitor)
{
    struct thread *thread = tracer_find(tracee->tracer, tid);

    if (!thread)
        return;
    thread_freeze(thread);
    if (thread->state == THREAD_STOPPED)
        visitor->visit(thread, visitor->context);
    signal_return_rule_out(thread);
}

/* A fork or an exec makes the thread an addressee, so it waits for the detach. */
static bool may_run_on(struct thread *thread)
{
    const enum stop_kind kind = thread->stop.kind;

    return kind != STOP_FORK && kind != STOP_VFORK && kind != STOP_EXEC &&
           !thread_is_held(thread) && !thread_is_in_kernel_step(thread);
}

/* Looking for stops takes longer with each thread, so it gets at most half of the time. */
static void collect_if_due(struct tracer *tracer, uint64_t *due)
{
    const uint64_t start = clock_now();

    if (start < *due)
        return;
    tracer_collect_all(tracer);
    *due = 2 * clock_now() - start;
}

static void resume_stopped(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->stopped, *next; thread; thread = next) {
        next = thread->next_stopped;
        if (may_run_on(thread)) {
            tracer_dequeue(thread);
            thread_resume(thread, true);
        }
    }
}

static void visit_and_follow(const struct tracee *tracee, const UT_array *tids,
                             const struct visitor *visitor)
{
    uint64_t due = 0;
    pid_t previous = 0;

    ARRAY_FOREACH (const pid_t, tid, tids) {
        visit_thread(tracee, *tid, visitor);
        /* If that thread was asleep, it has now stopped at the entry of its repeated call. */
        tracer_wait_at_most(tracee->tracer, TAKE_AS(previous, *tid), 0);
        collect_if_due(tracee->tracer, &due);
        resume_stopped(tracee);
    }
}

static bool has_kernel_step(const struct tracee *tracee)
{
    for (struct thread *thread = tracee->stopped; thread; thread = thread->next_stopped)
        if (thread_is_in_kernel_step(thread))
            return true;
    return false;
}

/* The first to go are the threads that were paused with the addressees. */
static void detach_in_turn(struct tracee *tracee, const UT_array *sleepers)
{
    uint64_t due = 0;

    tracee_detach_stopped(tracee);
    ARRAY_FOREACH (const pid_t, tid, sleepers) {
        struct thread *thread = tracer_find(tracee->tracer, *tid);

        if (thread)
            thread_freeze(thread);
        collect_if_due(tracee->tracer, &due);
        while (tracee->stopped)
            thread_release(tracee->stopped);
    }
}

static struct error *visit_all(struct tracee *tracee, UT_array *left_out,
                               const struct visitor *visitor)
{
    AUTO(array_free) UT_array *others = tracee_list_untraced(tracee, left_out);

    /* These are left from a detach that is not over. */
    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        array_push(others, &thread->tid);

    AUTO(array_free) UT_array *addressees = addressees_take(tracee, others);
    TRY(tracee_seize_listed(tracee, others, left_out));
    visit_and_follow(tracee, others, visitor);
    TRY(tracee_seize_rest(tracee, FREEZE_CODE, addressees, left_out));
    ARRAY_FOREACH (const pid_t, tid, addressees)
        visit_thread(tracee, *tid, visitor);
    /* Finishing the kernel's step needs a software breakpoint, which would kill a thread that we do
     * not trace. So the threads are then released together. */
    if (!has_kernel_step(tracee))
        detach_in_turn(tracee, others);
    return NULL;
}

struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir, UT_array *left_out,
                                   void (*visit)(struct thread *thread, void *context),
                                   void *context)
{
    struct tracee *tracee = tracee_for(tracer, pid, dir);

    tracee->is_detaching = true;

    struct error *error = visit_all(tracee, left_out, &(struct visitor){visit, context});
    tracee_release(tracee, false);
    return error;
}
