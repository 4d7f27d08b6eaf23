/* Work that the first hit would have to wait for, done while the daemon is busy. For the library's
 * own use. */
#pragma once

/* Reads the C library's debug info, in which nearly every stack ends. A chore for the connection;
 * `context` is a struct process. */
void preload_libc(void *context);
