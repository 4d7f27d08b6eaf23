/* Converts signal numbers. The remote protocol has its own, which are the same on all systems. */
#pragma once

enum { REMOTE_SIGINT = 2, REMOTE_SIGTRAP = 5 };

int signal_to_remote(int signal);
/* Returns -1 if Linux has no such signal. */
int signal_from_remote(int remote);
