/* Decides when system calls must be followed because an ignored signal could be diverted. */
#include "daemon/tracee/diverted_signals.h"

#include "base/clock.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/syscall/state.h"

/* Most children end within this time. One that lives on must not slow its parent for good. */
#define CHILD_LIFETIME SECOND

static bool is_caught(const struct thread *thread, int signal)
{
    return thread_caught_signals(thread) & SIGNAL_BIT(signal);
}

static bool was_diverted(struct thread *thread)
{
    const struct tracee *tracee = thread->tracee;
    const struct system_call last = {.number = thread_apparent_number(thread)};

    return strstr(call_name(tracee->arch, &last), "sigprocmask") && tracee->threads->next &&
           thread->info.si_code != SI_TKILL && !is_stop_signal(thread->signal) &&
           !is_caught(thread, thread->signal);
}

void diversion_note_signal(struct thread *thread)
{
    struct diversion *diversion = &thread->tracee->diversion;
    const int code = thread->info.si_code;

    diversion->has_happened = diversion->has_happened || was_diverted(thread);
    if (thread->signal == SIGCHLD && diversion->children &&
        (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED))
        diversion->children--;
}

void diversion_note_fork(struct thread *parent)
{
    struct diversion *diversion = &parent->tracee->diversion;

    if (!parent->tracee->threads->next || is_caught(parent, SIGCHLD))
        return;
    diversion->children = diversion_is_likely(parent->tracee) ? diversion->children + 1 : 1;
    diversion->until = clock_now() + CHILD_LIFETIME;
}

bool diversion_is_likely(const struct tracee *tracee)
{
    const struct diversion *diversion = &tracee->diversion;

    return diversion->has_happened || (diversion->children && clock_now() < diversion->until);
}
