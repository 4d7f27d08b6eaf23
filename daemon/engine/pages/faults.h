/* Faults on closed pages: telling them from real ones, and making the access. */
#pragma once

#include "daemon/engine/pages/pages_process.h"
#include "daemon/tracee/step.h"

/* If the thread has stopped for a fault that may be ours, takes the signal away. */
void fault_claim(struct guard *guard, struct ward *ward);

/* The same for a fault whose signal is still pending behind the thread's stop. Once its page is no
 * longer watched, it would be taken for the program's own. */
void fault_claim_pending(struct guard *guard, struct ward *ward);

/* Makes a blocked SIGSEGV pending again, if a fault has taken it from the thread. */
void fault_return_signal(struct guard *guard, struct ward *ward);

/* Whether the thread has an access to make that only fault_escort can get it through. */
bool fault_is_due(struct ward *ward);
enum step_result fault_escort(struct guard *guard, struct ward *ward, enum step_method method);

/* Reports what the instruction of the thread's last step did. */
void fault_judge_step(struct guard *guard, struct ward *ward);
