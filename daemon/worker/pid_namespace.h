/* Process and thread ids for a client in a pid namespace below ours. All else in the worker uses
 * our own numbers; they are translated as calls come in, and as replies and events go out. */
#pragma once

#include "daemon/worker/attachment.h"
#include "proto/json.h"

/* These do nothing for a client in our own namespace. */
void numbering_take_parameters(struct worker *worker, json_t *parameters);
void numbering_give_reply(const struct worker *worker, json_t *parameters);

/* Returns what queue_add does. */
bool numbering_queue_event(const struct worker *worker, const struct event *event);
/* For parameters whose process has only just been attached. */
void numbering_take_thread(const struct process *process, json_t *parameters);
