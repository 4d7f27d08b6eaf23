/* Attaches to the threads of a process with ptrace. */
#include "daemon/tracee/attach.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/access_fds.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/text.h"
#include "daemon/tracee/addressees.h"
#include "daemon/tracee/detach.h"
#include "daemon/tracee/seize_request.h"
#include "daemon/tracee/signal_return.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/thread/uninterruptible.h"

#define SEIZE_LIMIT (10 * SECOND)
#define UNINTERRUPTIBLE_LIMIT (5 * SECOND)

static bool has_tid(const UT_array *tids, pid_t wanted)
{
    for (size_t i = 0; tids && i < utarray_len(tids); i++)
        if (ARRAY_DATA(pid_t, tids)[i] == wanted)
            return true;
    return false;
}

static struct error *refusal(const struct tracee *tracee, long tracer)
{
    if (!tracer)
        return access_fds_explain_refusal(tracee->pid, tracee->dir);

    AUTO_FREE char *status = xasprintf("/proc/%ld/status", tracer);
    AUTO_FREE char *name = proc_field(AT_FDCWD, status, "Name");
    AUTO_FREE char *shown = text_printable(name ?: "?");
    if (!strcmp(shown, FINISHING_TRACER_NAME))
        return error_new(ERROR_AGAIN,
                         "an earlier debugd interrupted a call of process %d, and traces it until "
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
static struct error *seize_thread(struct thread *thread, UT_array *left_out)
{
    bool is_ours = false;
    struct error *error = become_tracer(thread->tracee, thread->tid, &is_ours);

    if (left_out && error && error->code == ERROR_AGAIN) {
        error_free(TAKE(error));
        array_push(left_out, &thread->tid);
    }
    if (!is_ours)
        tracer_free_thread(thread);
    return error;
}

static long count_untraced(const struct tracee *tracee, const UT_array *left_out)
{
    long count = proc_number(tracee->dir, "status", "Threads", 0);

    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        count -= thread->state != THREAD_GONE;
    return count - (left_out ? utarray_len(left_out) : 0);
}

/* A listing of /proc/PID/task can miss threads while others come and go, so ours are compared with
 * the kernel's count. That includes a dead main thread. */
static bool has_every_thread(const struct tracee *tracee, const UT_array *left_out)
{
    const struct thread *main_thread = tracer_find(tracee->tracer, tracee->pid);

    return count_untraced(tracee, left_out) <=
           (main_thread ? main_thread->state == THREAD_GONE : !has_tid(left_out, tracee->pid));
}

UT_array *tracee_list_untraced(const struct tracee *tracee, const UT_array *left_out)
{
    AUTO(array_free) UT_array *all = proc_threads(tracee->dir);
    UT_array *untraced = ARRAY_NEW(pid_t);

    ARRAY_FOREACH (const pid_t, tid, all)
        if (!tracer_find(tracee->tracer, *tid) && !has_tid(left_out, *tid))
            array_push(untraced, tid);
    return untraced;
}

/* All are prepared first, since the addressees must be seized in quick succession. */
struct error *tracee_seize_listed(struct tracee *tracee, const UT_array *tids, UT_array *left_out)
{
    AUTO(array_free) UT_array *threads = ARRAY_NEW(struct thread *);
    struct error *error = NULL;
    struct seize_timer timer;

    ARRAY_FOREACH (const pid_t, tid, tids)
        if (!tracer_find(tracee->tracer, *tid))
            array_push(threads, &(struct thread *){prepare_to_seize(tracee, *tid)});
    seize_timer_start(&timer);
    ARRAY_FOREACH (struct thread *const, thread, threads) {
        if (error)
            tracer_free_thread(*thread);
        else
            error = seize_thread(*thread, left_out);
    }
    seize_timer_stop(&timer);
    /* No stop tells of an exec by a thread that was not traced yet. */
    if (breakpoints_are_stale(tracee->breakpoints))
        tracee_reload(tracee);
    return error;
}

static bool are_the_rest(const struct tracee *tracee, const UT_array *addressees,
                         const UT_array *left_out)
{
    return count_untraced(tracee, left_out) == utarray_len(addressees);
}

/* The other threads are frozen: see addressees.h for the order. */
static struct error *seize_and_freeze(struct tracee *tracee, enum freeze how,
                                      const UT_array *addressees, UT_array *left_out)
{
    TRY(tracee_seize_listed(tracee, addressees, left_out));
    tracee_freeze(tracee, how);
    return NULL;
}

/* Threads may have started since the listing, and those must be ours before the addressees are. But
 * an addressee can start more of them without end. */
static struct error *seize_untraced(struct tracee *tracee, enum freeze how, UT_array *left_out)
{
    enum { ROUNDS = 4 };

    for (int round = 1;; round++) {
        AUTO(array_free) UT_array *others = tracee_list_untraced(tracee, left_out);
        AUTO(array_free) UT_array *addressees = addressees_take(tracee, others);

        TRY(tracee_seize_listed(tracee, others, left_out));
        tracee_freeze(tracee, how);
        if (round == ROUNDS || !utarray_len(others) || are_the_rest(tracee, addressees, left_out))
            return seize_and_freeze(tracee, how, addressees, left_out);
    }
}

/* A clone that began before its caller was seized creates a thread that is not traced, and may not
 * be counted yet. That clone has finished once its caller has stopped, so the threads are stopped
 * before they are counted. */
struct error *tracee_seize_rest(struct tracee *tracee, enum freeze how, const UT_array *addressees,
                                UT_array *left_out)
{
    const uint64_t deadline = clock_now() + SEIZE_LIMIT;

    if (addressees)
        tracee_freeze(tracee, how);
    if (addressees && are_the_rest(tracee, addressees, left_out))
        TRY(seize_and_freeze(tracee, how, addressees, left_out));
    else
        TRY(seize_untraced(tracee, how, left_out));
    while (!has_every_thread(tracee, left_out)) {
        if (clock_now() > deadline)
            return error_new(ERROR_AGAIN, "process %d makes threads too fast to catch: try again",
                             tracee->pid);
        TRY(seize_untraced(tracee, how, left_out));
    }
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        signal_return_rule_out(thread);
    return NULL;
}

struct tracee *tracee_for(struct tracer *tracer, pid_t pid, int dir)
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
    struct error *error = tracee_seize_rest(tracee, how, NULL, NULL);
    if (!error && !tracee->threads)
        error = error_new(ERROR_GONE, "process %d has ended", pid);
    if (error)
        tracee_release(tracee, false);
    else
        *result = tracee;
    return error;
}
