/* Restores the program's action and mask for SIGTRAP, which our traps reset. */
#include "daemon/tracee/sigtrap_state.h"

#include <errno.h>

#include "base/proc.h"
#include "daemon/tracee/freeze.h"
#include "daemon/tracee/inject.h"
#include "daemon/tracee/sigtrap_tracking.h"

/* An injection needs to know of an interrupted call, and we know of none here. So only a stop that
 * cannot have interrupted one will do. */
static bool can_make_calls(struct thread *thread)
{
    if (thread->restart.phase || !thread_takes_injection(thread) || thread_has_our_signal(thread))
        return false;
    return thread->was_trapped || thread_is_entering_call(thread) || sigtrap_was_set(thread) ||
           (thread->tracee->arch->failed_call && thread_apparent_result(thread) != -EINTR &&
            !thread_is_in_call(thread));
}

/* Saves the present action if it is special, and otherwise restores the saved one. The kernel
 * resets only the handler, which is the first word. If more has changed, the program has reset the
 * action itself, and that stands. */
static void exchange_action(struct injection *injection, uint64_t place, bool is_special)
{
    struct tracee *tracee = injection->thread->tracee;
    struct sigtrap_state *action = &tracee->sigtrap_state;
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const size_t word = tracee->arch->word_size;
    uint8_t now[SIGACTION_MAX] = {0};

    action->is_special = false;
    if (!breakpoints_write(tracee->breakpoints, place, now, sizeof now) ||
        INJECT(injection, "rt_sigaction", SIGTRAP, 0, place, sizeof(uint64_t)) ||
        !memory_read(&memory, place, now, sizeof now))
        return;
    if (is_special)
        memcpy(action->bytes, now, sizeof now);
    action->is_special =
        is_special || (!memcmp(now + word, action->bytes + word, sizeof now - word) &&
                       breakpoints_write(tracee->breakpoints, place, action->bytes, sizeof now) &&
                       !INJECT(injection, "rt_sigaction", SIGTRAP, place, 0, sizeof(uint64_t)));
}

/* Whether a seccomp filter might kill the thread for our calls. Filters are only ever added, so it
 * will not if there are as many as when the program made the same call. But at a call's entry, an
 * injection needs other calls too. */
static bool may_be_forbidden(struct thread *thread)
{
    struct sigtrap_state *action = &thread->tracee->sigtrap_state;

    if (thread_seccomp(thread) == SECCOMP_HARMLESS)
        return false;

    AUTO_FREE char *status = xasprintf("task/%d/status", thread->tid);
    const long filters = proc_number(thread->tracee->dir, status, "Seccomp_filters", 0);
    if (sigtrap_was_set(thread) && !thread_call_result(thread))
        action->filters = filters;
    return !filters || filters != action->filters || thread_is_entering_call(thread);
}

static bool is_saved_as_ignored(const struct tracee *tracee)
{
    return bytes_load(tracee->sigtrap_state.bytes, tracee->arch->word_size,
                      tracee->arch->big_endian) == (uintptr_t)SIG_IGN;
}

/* Runs exchange_action in the thread. Its buffer is the bytes just below the stack pointer, which
 * are put back afterwards; a coroutine's stack may have no room further down. */
static void save_or_restore_action(struct thread *thread, bool is_special)
{
    struct tracee *tracee = thread->tracee;
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    const uint64_t sp = thread_registers(thread)->value[tracee->arch->sp];
    const uint64_t place = (sp - SIGACTION_MAX) & -sizeof(uint64_t);
    uint8_t borrowed[SIGACTION_MAX];
    struct injection injection;

    const bool is_filtered = may_be_forbidden(thread);
    tracee->sigtrap_state.injector.suspends_seccomp = is_filtered;
    if ((is_filtered && !thread_may_suspend_seccomp(thread)) ||
        !memory_read(&memory, place, borrowed, sizeof borrowed))
        return;
    /* Setting SIG_IGN discards the signal in every thread that has it pending. One that has just
     * trapped would lose its hit, and go on from the middle of a breakpoint's instruction. */
    if (!is_special && is_saved_as_ignored(tracee))
        tracee_freeze(tracee, FREEZE_CODE);
    if (thread->state != THREAD_STOPPED)
        return;
    injection_begin(&injection, &tracee->sigtrap_state.injector, thread, &(struct interruption){0});
    if (!injection.has_failed)
        exchange_action(&injection, place, is_special);
    if (!injection.has_failed)
        breakpoints_write(tracee->breakpoints, place, borrowed, sizeof borrowed);
    injection_end(&injection);
}

bool sigtrap_restore(struct thread *thread)
{
    struct sigtrap_state *action = &thread->tracee->sigtrap_state;

    /* Where calls are not followed, a handler or a mask may have been set unseen. */
    if (thread->was_trapped && thread->skips_calls)
        thread->blocks_traps = sigtrap_is_blocked_with_rest(thread);
    action->may_be_reset |= thread->was_trapped && (action->is_special || thread->skips_calls);
    /* A new thread often goes on to block every signal, so this may be the last chance to look. */
    action->may_be_reset |= thread->tracee->overrides_job_control && thread->stop.kind == STOP_BORN;
    if (thread->was_trapped && TAKE_AS(thread->blocks_traps, false))
        thread_set_signal_mask(thread, thread_signal_mask(thread) | SIGNAL_BIT(SIGTRAP));
    if (action->may_be_reset || !action->is_known) {
        const bool is_special = sigtrap_is_special(thread);

        if (is_special == action->is_special || can_make_calls(thread)) {
            action->is_known = true;
            action->may_be_reset = false;
            if (is_special != action->is_special)
                save_or_restore_action(thread, is_special);
        }
    }
    thread->was_trapped = false;
    return thread->state == THREAD_STOPPED && !thread->tracee->tracer->waiting;
}

static bool depends_on_action(const struct thread *thread)
{
    const struct system_call *call = &thread->call;
    const char *name = thread_is_entering_call(thread) ? call_name(thread->tracee->arch, call) : "";

    if (strstr(name, "sigaction"))
        return (int)call->arguments[0] == SIGTRAP;
    return thread->tracee->sigtrap_state.is_special &&
           (thread->signal == SIGTRAP || strstr(name, "fork") || strstr(name, "clone") ||
            strstr(name, "execve"));
}

bool sigtrap_protect_action(struct thread *thread)
{
    struct tracee *tracee = thread->tracee;

    if (tracee->overrides_job_control ||
        !(tracee_has_traps(tracee) || tracee->sigtrap_state.is_special) ||
        !depends_on_action(thread))
        return true;
    tracee->sigtrap_state.user = thread->tid;
    tracee_freeze(tracee, FREEZE_CODE);
    for (struct thread *other = tracee->threads; other && !tracee->tracer->waiting;
         other = other->next)
        if (other->state == THREAD_STOPPED)
            sigtrap_restore(other);
    if (tracee->tracer->waiting)
        return false;
    /* It then stops again as soon as the kernel has acted on the signal. */
    if (thread->signal)
        thread_interrupt(thread);
    return true;
}

bool sigtrap_allows_resume(const struct thread *thread)
{
    const pid_t tid = thread->tracee->sigtrap_state.user;
    const struct thread *user = tid ? tracer_find(thread->tracee->tracer, tid) : NULL;

    return !user || user == thread || user->state == THREAD_BLOCKED || user->state == THREAD_GONE;
}
