/* Delivering a signal, whose frame the kernel may have to write to closed pages. */
#pragma once

#include "daemon/engine/pages/pages_process.h"
#include "daemon/tracee/step.h"

/* Takes a thread with a signal into its handler. False if it can just be resumed. */
bool signal_escort(struct guard *guard, struct ward *ward, enum step_result *result);
/* Reports what the frame has overwritten. */
void signal_judge_frame(struct guard *guard, struct ward *ward);

/* Call before the action for SIGSEGV is used or changed: a fault that we have yet to hear of may
 * have reset it. */
void signals_settle_fault_action(struct guard *guard, const struct ward *ward);
