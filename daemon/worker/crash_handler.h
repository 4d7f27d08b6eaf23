/* Restores the targets when the worker crashes. They would otherwise die of our breakpoints and
 * protected pages. */
#pragma once

#include "daemon/ipc/loop.h"

/* After this, a fault or an abort calls `restore`, unless that is NULL, before it ends the worker.
 * The worker's state may be broken by then, so `restore` gets one try and a few seconds. If another
 * process sends one of those signals, it counts as SIGTERM. */
void crash_handler_install(source_callback *restore, void *context);
