/* Faults on closed pages: telling them from real ones, and making the access. */
#pragma once

#include "daemon/engine/pages/pages_space.h"
#include "daemon/tracee/step.h"

/* If the thread has stopped for a fault that may be ours, takes the signal away. */
void fault_take(struct pages_space *space, struct pages_thread *task);

/* The same for a fault whose signal is still pending behind the thread's stop. Once its page is no
 * longer watched, it would be taken for the program's own. */
void fault_take_pending(struct pages_space *space, struct pages_thread *task);

/* Makes a blocked SIGSEGV pending again, if a fault has taken it from the thread. */
void fault_return_signal(struct pages_space *space, struct pages_thread *task);

/* Whether the thread has an access to make that only fault_intercept_resume can get it through. */
bool fault_is_due(struct pages_thread *task);
enum step_result fault_intercept_resume(struct pages_space *space, struct pages_thread *task,
                                        enum step_method method);

/* Reports what the instruction of the thread's last step did. */
void fault_report_step(struct pages_space *space, struct pages_thread *task);
