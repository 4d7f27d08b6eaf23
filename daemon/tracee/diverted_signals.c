/* Decides when system calls must be followed because an ignored signal could be diverted. */
#include "daemon/tracee/diverted_signals.h"

#include "base/clock.h"
#include "daemon/tracee/sigcont_tracking.h"
#include "daemon/tracee/syscall/state.h"

/* Most children end within this time. One that lives on must not slow its parent for good. */
#define CHILD_LIFETIME SECOND
#define FLOOD_GAP (20 * MILLISECOND)

static bool is_caught(const struct thread *thread, int signal)
{
    return thread_caught_signals(thread) & SIGNAL_BIT(signal);
}

/* Whether the signal may have been for any of several threads, and has no handler. */
static bool could_be_diverted(const struct thread *thread)
{
    return thread->tracee->threads->next && thread->info.si_code != SI_TKILL &&
           thread->signal != SIGPIPE && !is_stop_signal(thread->signal) &&
           !is_caught(thread, thread->signal);
}

static bool has_changed_mask(struct thread *thread)
{
    const struct system_call last = {.number = thread_apparent_number(thread)};

    return strstr(call_name(thread->tracee->arch, &last), "sigprocmask");
}

/* While the thread is stopped, the next such signal wakes another one. This thread could take that
 * signal too, once it is resumed. */
void diversion_note_signal(struct thread *thread)
{
    struct diversion *diversion = &thread->tracee->diversion;
    const int code = thread->info.si_code;

    if (!diversion->has_happened && could_be_diverted(thread)) {
        diversion->has_happened = has_changed_mask(thread);
        diversion->flood_until = clock_now() + FLOOD_GAP;
    }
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
    const uint64_t until = MAX(diversion->children ? diversion->until : 0, diversion->flood_until);

    return tracee->threads && tracee->threads->next && tracee->bpf_following != FOLLOWING_GRANTED &&
           (diversion->has_happened || (until && clock_now() < until));
}
