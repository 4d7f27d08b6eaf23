/* Delivering a signal, whose frame the kernel may have to write to closed pages. */
#pragma once

#include "daemon/engine/pages/pages_space.h"
#include "daemon/tracee/step.h"

/* Takes a thread with a signal into its handler. False if it can just be resumed. */
bool signal_intercept_resume(struct pages_space *space, struct pages_thread *task,
                             enum step_result *result);
/* Reports what the frame has overwritten. */
void signal_report_frame(struct pages_space *space, struct pages_thread *task);

/* Call before the action for SIGSEGV is used or changed: a fault that we have yet to hear of may
 * have reset it. */
void signals_restore_fault_action(struct pages_space *space, const struct pages_thread *task);
