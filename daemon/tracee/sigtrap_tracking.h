/* Notices when the program changes its action for SIGTRAP, so that the copy which we keep in order
 * to restore it is read again. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Whether SIGTRAP has a handler or is ignored at this moment. */
bool sigtrap_is_special(const struct thread *thread);
/* Whether it is a sigaction call that sets the action for SIGTRAP. */
bool call_sets_sigtrap(const struct arch *arch, const struct system_call *call);
/* Whether the thread is leaving such a call. */
bool sigtrap_was_set(const struct thread *thread);
void sigtrap_forget_action(struct tracee *tracee);
/* Call at each stop of the thread, once the stop has been classified. */
void sigtrap_note_stop(struct thread *thread);
/* Whether the thread blocks the other signals of faults, as after sigfillset. Such a mask has had
 * SIGTRAP in it too. */
bool sigtrap_is_blocked_with_rest(const struct thread *thread);
/* Whether the program has a special action for SIGTRAP, or the thread masks it otherwise than the
 * other signals of faults. */
bool sigtrap_is_in_use(const struct thread *thread);

/* The program may have a SIGTRAP pending while it blocks that signal. A trap or a step unblocks it,
 * and the thread then takes it too early. */

/* Whether the thread has stopped with such a signal, in place of that of a trap. */
bool sigtrap_was_forced_out(const struct thread *thread);
/* Blocks SIGTRAP in the thread, and makes the signal with these details pending again, for
 * the thread or for its process. */
void sigtrap_put_back(struct thread *thread, siginfo_t info, bool is_for_thread);
/* Call at a stop for the program's own SIGTRAP. Corrects the details of one that was put back. */
void sigtrap_correct_details(struct thread *thread);
