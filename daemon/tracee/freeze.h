/* Stops the threads of a traced process, and waits until they have stopped. Their stops wait in the
 * tracer's queue, and the threads stay stopped until they are resumed. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Which threads to stop. Stopping a thread that sleeps in a system call interrupts that call. */
enum freeze {
    FREEZE_BUSY, /* only those that are not asleep */
    FREEZE_CODE, /* all that could run the program's code, in any process that shares the memory */
    FREEZE_ALL,  /* all that can be stopped */
};

/* A thread that stays in an uninterruptible system call is left as THREAD_BLOCKED. */
void tracee_freeze(struct tracee *tracee, enum freeze how);
/* The same for one thread, with FREEZE_ALL. */
void thread_freeze(struct thread *thread);
/* The same for one whose slots have been cleared, and so need not be waited for. */
void thread_freeze_without_slots(struct thread *thread);
/* Waits for such threads too, however long that takes. */
void tracee_await_uninterruptible(const struct tracee *tracee);
/* Waits for one thread that has been asked to stop, or has been resumed to a certain stop. */
void wait_until_frozen(struct thread *thread, enum freeze how);

/* Call before resuming threads. Stops those that a pending signal may have woken. */
void tracee_stop_woken_threads(struct tracee *tracee);
