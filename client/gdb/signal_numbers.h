/* The protocol has signal numbers of its own. */
#pragma once

enum { REMOTE_SIGINT = 2, REMOTE_SIGTRAP = 5 };

int signal_to_remote(int signal);
/* -1 if this system has none such. */
int signal_from_remote(int remote);
