/* One traced process. */
#include "daemon/tracee/thread/tracee.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "base/proc.h"
#include "base/proof.h"
#include "base/text.h"
#include "daemon/tracee/remainder.h"
#include "daemon/tracee/restart.h"
#include "daemon/tracee/step.h"
#include "daemon/tracee/stuck.h"

#define SEIZE_LIMIT (10 * SECOND)
#define STUCK_LIMIT (5 * SECOND)

void tracee_reload(struct tracee *tracee)
{
    tracee->arch = arch_of_process(tracee->dir) ?: arch_host();
    tracee->trap_action = (struct trap_action){0};
    tracee->knows_leak_checker = false;
    decoder_free(tracee->decoder);
    tracee->decoder = decoder_new(tracee->arch);
    breakpoints_free(tracee->breakpoints);
    tracee->breakpoints = breakpoints_new(tracee->arch, tracee->dir);
}

static struct tracee *tracee_new(struct tracer *tracer, pid_t pid, int dir)
{
    struct tracee *tracee = NEW(struct tracee);

    *tracee = (struct tracee){.tracer = tracer, .pid = pid, .dir = dir};
    tracee_reload(tracee);
    DL_APPEND(tracer->tracees, tracee);
    return tracee;
}

struct tracee *tracee_of_child(const struct tracee *parent, pid_t pid, bool shares_memory)
{
    int dir;

    error_free(proc_open(pid, &dir));
    struct tracee *child = tracee_new(parent->tracer, pid, dir);
    child->knows_leak_checker = parent->knows_leak_checker;
    child->has_leak_checker = parent->has_leak_checker;
    if (shares_memory) {
        breakpoints_free(child->breakpoints);
        child->breakpoints = breakpoints_share(parent->breakpoints);
    } else {
        breakpoints_clean_copy(parent->breakpoints, child->breakpoints);
    }
    return child;
}

void tracee_free(struct tracee *tracee)
{
    if (!tracee)
        return;
    while (tracee->threads)
        tracer_free_thread(tracee->threads);
    DL_DELETE(tracee->tracer->tracees, tracee);
    breakpoints_free(tracee->breakpoints);
    decoder_free(tracee->decoder);
    cleanup_close(&tracee->dir);
    free(tracee);
}

struct tracee *tracee_find(const struct tracer *tracer, pid_t pid)
{
    struct tracee *tracee;

    DL_SEARCH_SCALAR(tracer->tracees, tracee, pid, pid);
    return tracee;
}

bool tracee_has_thread(const struct tracee *tracee, pid_t tid)
{
    AUTO_FREE char *name = xasprintf("task/%d", tid);

    return !faccessat(tracee->dir, name, F_OK, 0);
}

uint64_t tracee_read_word(const struct tracee *tracee, uint64_t base, size_t index)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const size_t word = tracee->arch->word_size;
    uint8_t bytes[sizeof(uint64_t)];

    return memory_read(&memory, base + index * word, bytes, word)
               ? bytes_load(bytes, word, tracee->arch->big_endian)
               : 0;
}

int tracee_copy_descriptor(const struct tracee *tracee, int fd)
{
    AUTO_CLOSE int process = pidfd_open(tracee->pid, 0);

    return pidfd_getfd(process, fd, 0);
}

static struct error *refusal(const struct tracee *tracee, long tracer)
{
    if (!tracer)
        return proof_explain_refusal(tracee->pid, tracee->dir);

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

static struct error *seize_thread(struct tracee *tracee, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS)) {
        AUTO_FREE char *status = xasprintf("task/%d/status", tid);
        const long tracer = proc_number(tracee->dir, status, "TracerPid", 0);
        const uint64_t state = proc_stat(tracee->dir, tid, STAT_STATE);

        if (!state || state == 'Z' || state == 'X')
            return NULL;
        /* Otherwise a thread of ours made it, and the kernel has attached it. */
        if (tracer != getpid())
            return refusal(tracee, tracer);
    } else if (!tracee_has_thread(tracee, tid)) {
        /* The number has passed to a stranger. */
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
        waitpid(tid, NULL, __WALL);
        ptrace(PTRACE_DETACH, tid, 0, 0);
        return NULL;
    }
    tracer_add_thread(tracee, tid);
    tracee->has_unfollowed_threads = true;
    return NULL;
}

/* A listing misses threads while others come and go, but the kernel's count does not. */
static bool has_every_thread(const struct tracee *tracee)
{
    long count = !tracer_find(tracee->tracer, tracee->pid); /* the main thread has exited */

    for (const struct thread *thread = tracee->threads; thread; thread = thread->next)
        count += thread->state != THREAD_GONE;
    return count >= proc_number(tracee->dir, "status", "Threads", 0);
}

/* A clone that began before its thread was seized is not traced, and not yet counted. It is over
 * once that thread has stopped. */
static struct error *seize_threads(struct tracee *tracee, enum freeze how)
{
    const uint64_t deadline = clock_now() + SEIZE_LIMIT;

    do {
        AUTO(array_free) UT_array *tids = proc_threads(tracee->dir);

        if (clock_now() > deadline)
            return error_new(ERROR_AGAIN, "process %d makes threads too fast to catch: try again",
                             tracee->pid);
        ARRAY_FOREACH (const pid_t, tid, tids)
            if (!tracer_find(tracee->tracer, *tid))
                TRY(seize_thread(tracee, *tid));
        tracee_freeze(tracee, how);
    } while (!has_every_thread(tracee));
    return tracee->threads ? NULL : error_new(ERROR_GONE, "process %d has ended", tracee->pid);
}

/* One that is still leaving is taken up again. */
static struct tracee *tracee_for(struct tracer *tracer, pid_t pid, int dir)
{
    return tracee_find(tracer, pid) ?: tracee_new(tracer, pid, fcntl(dir, F_DUPFD_CLOEXEC, 0));
}

struct error *tracee_seize(struct tracer *tracer, pid_t pid, int dir, enum freeze how,
                           struct tracee **result)
{
    AUTO(array_free) UT_array *stuck = stuck_threads(dir, STUCK_LIMIT);

    if (utarray_len(stuck))
        return error_new(ERROR_AGAIN,
                         "thread %d is in an uninterruptible wait, so process %d cannot be "
                         "stopped: try again when that is over; `debugdctl stack` shows where",
                         *ARRAY_DATA(pid_t, stuck), pid);

    struct tracee *tracee = tracee_for(tracer, pid, dir);
    if (how == FREEZE_BUSY && calls_are_forgotten(tracee->arch))
        how = FREEZE_CODE;
    /* A SIGCONT that is pending already shows only at a stop. */
    if (proc_signals(dir, pid, "ShdPnd") & SIGNAL_BIT(SIGCONT))
        how = FREEZE_ALL;
    tracee->leaving = tracee->leaves_at_once = false;
    struct error *error = seize_threads(tracee, how);
    if (error)
        tracee_leave(tracee, false);
    else
        *result = tracee;
    return error;
}

static bool is_loose(const struct thread *thread, enum freeze how)
{
    if (how == FREEZE_BUSY)
        return thread->state == THREAD_RUNNING && thread->interrupted;
    return thread->state == THREAD_RUNNING ||
           (how == FREEZE_ALL &&
            (thread->state == THREAD_IN_CALL || thread->state == THREAD_LISTENING));
}

static void wait_until_frozen(struct thread *thread, enum freeze how)
{
    while (is_loose(thread, how))
        tracer_wait(thread->tracee->tracer);
}

void thread_surface_our_signals(struct thread *thread)
{
    while (thread->state == THREAD_STOPPED && thread->waiting && thread->stop.kind == STOP_PAUSED &&
           !thread->signal && !thread->in_call && !thread->in_job_stop &&
           thread_has_our_signal(thread)) {
        thread_go(thread, PTRACE_CONT);
        wait_until_frozen(thread, FREEZE_ALL);
    }
}

static void freeze_threads(struct tracee *tracee, enum freeze how)
{
    struct thread *thread;

    DL_FOREACH (tracee->threads, thread)
        if (how == FREEZE_BUSY ? thread->state == THREAD_RUNNING &&
                                     proc_stat(tracee->dir, thread->tid, STAT_STATE) != 'S'
                               : is_loose(thread, how))
            thread_interrupt(thread);
    DL_FOREACH (tracee->threads, thread) {
        wait_until_frozen(thread, how);
        if (how == FREEZE_ALL)
            thread_surface_our_signals(thread);
    }
}

void tracee_freeze(struct tracee *tracee, enum freeze how)
{
    for (struct tracee *each = tracee->tracer->tracees; each; each = each->next)
        if (each == tracee || (how == FREEZE_CODE && each->breakpoints == tracee->breakpoints))
            freeze_threads(each, how);
    /* An exec in one thread revives the main thread, which may have been passed already. */
    if (tracee->threads)
        wait_until_frozen(tracee->threads, how);
    tracee->has_unfollowed_threads &= how == FREEZE_BUSY;
}

static bool is_any_signal(UNUSED const siginfo_t *info)
{
    return true;
}

/* The kernel queues even an ignored signal for a traced process, and wakes one thread to take it.
 * If a thread that we resume took it first, the woken one would leave its call with EINTR and never
 * stop. So it is stopped first. */
static void stop_woken_threads(struct tracee *tracee)
{
    siginfo_t info;

    if (tracee->has_unfollowed_threads && !tracee->overrides_job_control && tracee->stopped &&
        tracee->threads->next &&
        thread_find_queued(tracee->stopped, QUEUE_OF_PROCESS, is_any_signal, &info) &&
        (proc_signals(tracee->dir, tracee->pid, "ShdPnd") & ~thread_signal_mask(tracee->stopped)))
        tracee_freeze(tracee, FREEZE_BUSY);
}

bool tracee_prepare_to_resume(struct tracee *tracee)
{
    sigcont_preserve(tracee);
    stop_woken_threads(tracee);
    return !tracee->tracer->waiting;
}

/* Detaching wakes a thread as a signal would. A call that it was entering would fail with EINTR or
 * return short, with nobody left to repair that. So that happens now, while it is still traced. */
static void pass_call_entry(struct thread *thread)
{
    if (!restart_is_needed_if_interrupted(thread))
        return;
    thread_interrupt(thread);
    thread_go(thread, PTRACE_SYSCALL);
    wait_until_frozen(thread, FREEZE_ALL);
}

static void make_ready_to_leave(struct thread *thread)
{
    pass_call_entry(thread);
    /* Untraced, a signal of ours would stop or kill the program. */
    while (thread->state == THREAD_STOPPED && !thread->in_call && thread_has_our_signal(thread)) {
        thread_go(thread, PTRACE_CONT);
        wait_until_frozen(thread, FREEZE_ALL);
    }
    if (thread->state == THREAD_STOPPED && thread->was_trapped)
        traps_mend(thread);
}

/* A child that we were given, and that nobody has asked for. */
static void let_child_go(const struct thread *parent)
{
    const bool forked = parent->stop.kind == STOP_FORK || parent->stop.kind == STOP_VFORK;
    struct tracee *child = forked ? tracee_find(parent->tracee->tracer, parent->stop.detail) : NULL;

    if (child)
        tracee_leave(child, false);
}

/* A signal's handler or job control would cut the call short untraced too. */
static bool has_rest_to_move(struct thread *thread)
{
    if (thread->state != THREAD_STOPPED || thread->in_job_stop)
        return false;
    restart_before_signal(thread);
    return thread->restart.phase == RESTART_REST_ENTERED ||
           (remainder_is_due(thread) && !thread->tracee->leaves_at_once);
}

void tracee_let_go(struct thread *thread)
{
    if (has_rest_to_move(thread)) {
        tracer_dismiss(thread);
        thread_resume(thread, true);
        return;
    }
    let_child_go(thread);
    if (thread->state == THREAD_STOPPED)
        thread_go(thread, PTRACE_DETACH);
    if (thread->state == THREAD_BLOCKED)
        tracer_dismiss(thread);
    else
        tracer_free_thread(thread);
}

static void let_stopped_go(struct tracee *tracee)
{
    struct thread *thread, *next;

    DL_FOREACH_SAFE (tracee->threads, thread, next) {
        if (thread->state != THREAD_STOPPED && thread->state != THREAD_GONE)
            continue;
        /* A fork that has been handled has no child left to let go. */
        if (!thread->waiting)
            thread->stop.kind = STOP_PAUSED;
        tracee_let_go(thread);
    }
}

void tracee_finish_kernel_steps(struct tracee *tracee)
{
    enum { TRIES = 4 };

    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        for (int i = 0; i < TRIES && thread_owes_step(thread); i++)
            thread_step(thread, STEP_AUTO);
}

void tracee_detach(struct tracee *tracee, bool leave_stopped)
{
    struct thread *thread;

    tracee->leaving = true;
    tracee->leaves_at_once |= leave_stopped;
    tracee_freeze(tracee, FREEZE_ALL);
    tracee_finish_kernel_steps(tracee);
    DL_FOREACH (tracee->threads, thread)
        make_ready_to_leave(thread);
    /* The thread whose trap reset the action may not have been able to put it back. */
    DL_FOREACH (tracee->threads, thread)
        if (thread->state == THREAD_STOPPED && tracee->trap_action.may_be_reset)
            traps_mend(thread);
    breakpoints_free(tracee->breakpoints);
    tracee->breakpoints = breakpoints_new(tracee->arch, tracee->dir);
    if (!leave_stopped)
        sigcont_hand_back(tracee);
    /* Each thread gets its own, so that none runs an instruction first. */
    DL_FOREACH (leave_stopped ? tracee->threads : NULL, thread)
        tgkill(tracee->pid, thread->tid, SIGSTOP);
    let_stopped_go(tracee);
}

void tracee_leave(struct tracee *tracee, bool leave_stopped)
{
    tracee_detach(tracee, leave_stopped);
    if (!tracee->threads)
        tracee_free(tracee);
}

struct error *tracee_visit_threads(struct tracer *tracer, pid_t pid, int dir, const UT_array *tids,
                                   UT_array *unavailable,
                                   void (*visit)(struct thread *thread, void *context),
                                   void *context)
{
    struct tracee *tracee = tracee_for(tracer, pid, dir);
    struct error *error = NULL;

    tracee->leaving = true;
    ARRAY_FOREACH (const pid_t, tid, tids) {
        error = tracer_find(tracer, *tid) ? NULL : seize_thread(tracee, *tid);
        if (error && error->code == ERROR_AGAIN) {
            error_free(TAKE(error));
            array_push(unavailable, tid);
            continue;
        }
        if (error)
            break;
        tracee_freeze(tracee, FREEZE_ALL);

        struct thread *thread = tracer_find(tracer, *tid);
        if (thread && thread->state == THREAD_STOPPED)
            visit(thread, context);
        /* That takes a breakpoint, which would kill a thread that we do not trace. */
        if (thread && thread_owes_step(thread) && !(error = seize_threads(tracee, FREEZE_ALL)))
            tracee_detach(tracee, false);
        let_stopped_go(tracee);
        if (error)
            break;
    }
    if (!tracee->threads)
        tracee_free(tracee);
    return error;
}
