/* A crash of the worker would leave its targets to die of their breakpoints and protected pages. */
#pragma once

#include "daemon/ipc/loop.h"

/* Has a fault or an abort call `restore`, unless that is NULL, before it ends this process. That
 * runs amid whatever broke, so it gets one try and a few seconds. The same signals from another
 * process count as SIGTERM. */
void crash_handler_install(source_callback *restore, void *context);
