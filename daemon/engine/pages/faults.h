/* Handles faults on closed pages: tells them from the program's own faults, and carries out the
 * access. */
#pragma once

#include "daemon/engine/pages/pages_space.h"
#include "daemon/tracee/step.h"

/* If the thread has stopped with a SIGSEGV that a closed page may have caused, removes the signal
 * and records the fault. */
void fault_take(struct pages_space *space, struct pages_thread *task);

/* Makes a blocked SIGSEGV pending again, if one of our faults has made the kernel dequeue it. */
void fault_return_signal(struct pages_space *space, struct pages_thread *task);

/* Whether the thread has an access to make that needs fault_intercept_resume. */
bool fault_is_due(struct pages_thread *task);
/* Carries out that access, by emulating the instruction or by single-stepping it with its pages
 * open. */
enum step_result fault_intercept_resume(struct pages_space *space, struct pages_thread *task,
                                        enum step_method method);

/* Reports the accesses of the instruction that the thread has just stepped, and releases its
 * pages. */
void fault_report_step(struct pages_space *space, struct pages_thread *task);
