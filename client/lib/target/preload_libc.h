/* Does work that the first hit would have to wait for, while the daemon is busy arming. For the
 * library's own use. */
#pragma once

/* Reads the C library's debug info, which nearly every stack needs. It is an idle task for the RPC
 * client, and `context` is a struct process. */
void preload_libc(void *context);
