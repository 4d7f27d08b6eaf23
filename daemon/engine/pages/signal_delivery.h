/* Delivers signals under page protection: the kernel may have to write the signal frame to a closed
 * page. */
#pragma once

#include "daemon/engine/pages/pages_space.h"
#include "daemon/tracee/step.h"

/* Steps a thread that has a signal into its handler, with the frame's pages open. Returns false if
 * the thread needs no help and can be resumed. */
bool signal_intercept_resume(struct pages_space *space, struct pages_thread *task,
                             enum step_result *result);
/* Reports the watched bytes that the signal frame has changed, and releases the frame's pages. */
void signal_report_frame(struct pages_space *space, struct pages_thread *task);

/* Call before the action for SIGSEGV is used, copied or changed. Another thread's fault that has
 * not been handled yet may have reset it. */
void signals_restore_fault_action(struct pages_space *space, const struct pages_thread *task);
