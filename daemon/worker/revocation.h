/* Keeping a client to what it may see, after it has attached. */
#pragma once

#include "daemon/worker/attachment.h"

/* Lets go of each process that is no longer the client's to see. For the `access_check` timer. */
void revocation_check_all(void *context);

/* Lets go of the process if need be, and then says why. */
MUST_USE struct error *revocation_check(struct attachment *process);
