/* Finds a system call instruction in a traced process, for the calls that we have it make. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Sets `injector->site`, unless it is still valid. False if the process has no such instruction. */
bool injector_find_site(struct injector *injector, const struct tracee *tracee);
