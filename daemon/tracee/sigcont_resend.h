/* Sends a SIGCONT again that our own SIGSTOP has discarded. See sigcont_tracking.h. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call before any thread of the process is resumed. It may add stops to the tracer's queue. */
void sigcont_preserve(struct tracee *tracee);
/* Call last before detaching, with every thread stopped. */
void sigcont_hand_back(struct tracee *tracee);
