/* Acting on a thread's stop, or on its step. */
#pragma once

#include "daemon/worker/attachment.h"

/* It may free the thread, and its process. */
void stop_handle(struct worker *worker, struct thread *thread);
void step_handle(struct attachment *process, struct thread *thread);
