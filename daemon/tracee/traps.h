/* The program's own arrangements for SIGTRAP. When a breakpoint, a slot or a step raises that
 * signal in a thread that blocks or ignores it, the kernel unblocks it and takes its handler away.
 */
#pragma once

#include "daemon/tracee/inject.h"

struct trap_action {
    bool is_known;
    bool is_special; /* a handler, or SIG_IGN */
    uint8_t bytes[SIGACTION_MAX];
    struct injector injector;
};

/* Call before traps are set in a process whose sleeping threads have been left alone. */
void traps_expect(struct tracee *tracee);
/* For a thread that is about to go on, and may run into a trap of ours: notes what is to be kept,
 * and puts back what its last trap has taken. False if the thread has been killed meanwhile. */
bool traps_mend(struct thread *thread);
/* At a signal or a call, either of which may be the program's changing the action. */
void traps_note_stop(struct thread *thread);
