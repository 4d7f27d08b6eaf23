/* Attaches to the threads of a process with ptrace. */
#include "daemon/tracee/attach.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <utlist.h>

#include "base/access_fds.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"
#include "daemon/tracee/addressees.h"
#include "daemon/tracee/detach.h"
#include "daemon/tracee/resume.h"
#include "daemon/tracee/seize_request.h"
#include "daemon/tracee/signal_return.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/thread/uninterruptible.h"

#define SEIZE_LIMIT (10 * SECOND)
#define UNINTERRUPTIBLE_LIMIT (5 * SECOND)

static struct error *refusal(const struct tracee *tracee, long tracer)
{
    if (!tracer)
        return access_fds_explain_refusal(tracee->pid, tracee->dir);

    AUTO_FREE char *status = xasprintf("/proc/%ld/status", tracer);
    AUTO_FREE char *name = proc_field(AT_FDCWD, status, "Name");
    AUTO_FREE char *shown = text_printable(name ?: "?");
    if (!strcmp(shown, FINISHING_TRACER_NAME))
        return error_new(ERROR_AGAIN,
                         "an earlier debugd interrupted a write of process %d, and traces it until "
                         "that returns: wait, or have the call return short with `kill %ld`",
                         tracee->pid, tracer);
    return error_new(ERROR_DENIED,
                     "process %d is traced by %s (pid %ld) already, and can have only one tracer: "
                     "detach that first",
                     tracee->pid, shown, tracer);
}

/* `*is_ours` stays false if the thread has ended. */
static struct error *become_tracer(const struct tracee *tracee, pid_t tid, bool *is_ours)
{
    if (!seize_request(tracee->tracer, tid)) {
        AUTO_FREE char *status = xasprintf("task/%d/status", tid);
        const long tracer = proc_number(tracee->dir, status, "TracerPid", 0);
        const uint64_t state = proc_stat(tracee->dir, tid, STAT_STATE);

        if (!state || state == 'Z' || state == 'X')
            return NULL;
        /* We may be its tracer already: the kernel attaches a thread that a traced one creates. */
        if (tracer != getpid())
            return refusal(tracee, tracer);
    } else if (!proc_has_thread(tracee->dir, tid)) {
        /* The thread has exited, and a thread of another process has taken its id. */
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        waitpid(tid, NULL, __WALL);
        ptrace(PTRACE_DETACH, tid, 0, 0);
        return NULL;
    }
    *is_ours = true;
    return NULL;
}

/* Once the thread is traced, an ignored signal can wake it at any moment. */
static struct thread *prepare_to_seize(struct tracee *tracee, pid_t tid)
{
    struct thread *thread = tracer_add_thread(tracee, tid);

    tracee->has_unfollowed_threads = true;
    thread_note_sleeping_call(thread);
    return thread;
}

/* Frees the record unless the thread becomes ours. */
static struct error *seize_thread(struct thread *thread)
{
    struct tracee *tracee = thread->tracee;
    bool is_ours = false;
    struct error *error = become_tracer(tracee, thread->tid, &is_ours);

    if (!is_ours) {
        tracer_free_thread(thread);
    } else if (thread->tid == tracee->pid) {
        /* Others rely on the main thread being the first. */
        DL_DELETE(tracee->threads, thread);
        DL_PREPEND(tracee->threads, thread);
    }
    return error;
}

/* A listing of /proc/PID/task can miss threads while others come and go, so ours are compared with
 * the kernel's count. */
static bool has_every_thread(const struct tracee *tracee)
{
    long count = !tracer_find(tracee->tracer, tracee->pid); /* a dead main thread still counts */

    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        count += thread->state != THREAD_GONE;
    return count >= proc_number(tracee->dir, "status", "Threads", 0);
}

/* All are prepared first, since the addressees must be seized in quick succession. */
static struct error *seize_listed(struct tracee *tracee, const UT_array *tids)
{
    AUTO(array_free) UT_array *in_order = addressees_put_last(tracee, tids);
    AUTO(array_free) UT_array *threads = ARRAY_NEW(struct thread *);
    struct error *error = NULL;

    ARRAY_FOREACH (const pid_t, tid, in_order)
        if (!tracer_find(tracee->tracer, *tid))
            array_push(threads, &(struct thread *){prepare_to_seize(tracee, *tid)});
    ARRAY_FOREACH (struct thread *const, thread, threads) {
        if (error)
            tracer_free_thread(*thread);
        else
            error = seize_thread(*thread);
    }
    return error;
}

/* A clone that began before its caller was seized creates a thread that is not traced, and may not
 * be counted yet. That clone has finished once its caller has stopped, so the threads are stopped
 * before they are counted. */
static struct error *seize_threads(struct tracee *tracee, enum freeze how)
{
    const uint64_t deadline = clock_now() + SEIZE_LIMIT;

    do {
        AUTO(array_free) UT_array *tids = proc_threads(tracee->dir);

        if (clock_now() > deadline)
            return error_new(ERROR_AGAIN, "process %d makes threads too fast to catch: try again",
                             tracee->pid);
        TRY(seize_listed(tracee, tids));
        tracee_freeze(tracee, how);
    } while (!has_every_thread(tracee));
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        signal_return_rule_out(thread);
    return tracee->threads ? NULL : error_new(ERROR_GONE, "process %d has ended", tracee->pid);
}

/* If we are still detaching from the process, its record is used again. */
static struct tracee *tracee_for(struct tracer *tracer, pid_t pid, int dir)
{
    return tracee_find(tracer, pid) ?: tracee_new(tracer, pid, fcntl(dir, F_DUPFD_CLOEXEC, 0));
}

struct error *tracee_seize(struct tracer *tracer, pid_t pid, int dir, enum freeze how,
                           struct tracee **result)
{
    AUTO(array_free) UT_array *sleepers = uninterruptible_threads(dir, UNINTERRUPTIBLE_LIMIT);

    if (utarray_len(sleepers))
        return error_new(ERROR_AGAIN,
                         "thread %d is in an uninterruptible wait, so process %d cannot be "
                         "stopped: try again when that is over; `debugdctl stack` shows where",
                         *ARRAY_DATA(pid_t, sleepers), pid);

    struct tracee *tracee = tracee_for(tracer, pid, dir);
    /* We can look for a SIGCONT that is already pending only through a stopped thread. */
    if (proc_signals(dir, pid, "ShdPnd") & SIGNAL_BIT(SIGCONT))
        how = FREEZE_ALL;
    tracee->is_detaching = tracee->detaches_at_once = false;
    tracee->bpf_following = FOLLOWING_UNASKED;
    struct error *error = seize_threads(tracee, how);
    if (error)
        tracee_release(tracee, false);
    else
        *result = tracee;
    return error;
}

static struct error *finish_visit(struct thread *thread, bool detaches)
{
    struct tracee *tracee = thread->tracee;

    signal_return_rule_out(thread);
    /* Finishing the kernel's step needs a software breakpoint, which would kill a thread that we do
     * not trace. So every thread is attached for that. */
    if (thread_is_in_kernel_step(thread)) {
        TRY(seize_threads(tracee, FREEZE_ALL));
        tracee_detach(tracee, false);
    } else if (detaches) {
        if (thread->tid == tracee->pid)
            tracee_stop_woken_threads(tracee);
        thread_detach(thread);
    }
    return NULL;
}

struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir, const UT_array *tids,
                                   UT_array *unavailable,
                                   void (*visit)(struct thread *thread, void *context),
                                   void *context)
{
    struct tracee *tracee = tracee_for(tracer, pid, dir);
    const bool stops_all = tracee_may_ignore_sigchld(tracee, tids);
    struct error *error = NULL;

    tracee->is_detaching = true;
    /* While the main thread is stopped, an ignored signal wakes another one, which must be traced
     * by then. The loop below meets any refusal again. */
    error_free(seize_listed(tracee, tids));
    if (stops_all)
        tracee_freeze(tracee, FREEZE_ALL);
    ARRAY_FOREACH (const pid_t, tid, tids) {
        error = tracer_find(tracer, *tid) ? NULL : seize_thread(prepare_to_seize(tracee, *tid));
        if (error && error->code == ERROR_AGAIN) {
            error_free(TAKE(error));
            array_push(unavailable, tid);
        }
        if (error)
            break;

        struct thread *thread = tracer_find(tracer, *tid);
        if (!thread)
            continue;
        thread_freeze(thread);
        if (thread->state == THREAD_STOPPED)
            visit(thread, context);
        if ((error = finish_visit(thread, !stops_all)))
            break;
    }
    tracee_release(tracee, false);
    return error;
}
