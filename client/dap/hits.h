/* Judging the hits of the editor's breakpoints. */
#pragma once

#include "client/dap/breakpoints.h"

/* The session's handler. */
void hits_take(void *context, const struct hit *hit);
/* Counts and logs the hits of a held thread. If they stop it, gives what to add to the event. */
bool hits_judge(struct adapter *adapter, pid_t tid, const char **reason, json_t **details);
/* Before a thread is resumed. */
void hits_excuse(struct adapter *adapter, pid_t tid);
