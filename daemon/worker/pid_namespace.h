/* Translates process and thread ids for a client in a pid namespace below ours. The rest of the
 * worker uses our own ids. They are translated as calls come in, and as replies and events go
 * out. */
#pragma once

#include "daemon/worker/attachment.h"
#include "proto/json.h"

/* These change the ids in the JSON in place. They do nothing for a client in our own namespace. */
void pid_namespace_take_parameters(struct worker *worker, json_t *parameters);
void pid_namespace_give_reply(const struct worker *worker, json_t *parameters);

/* Queues the event with the client's ids in it, and returns what queue_add does. */
bool pid_namespace_queue_event(const struct worker *worker, const struct event *event);
/* Translates only `tid`, for parameters whose process has just been attached. */
void pid_namespace_take_thread(const struct attachment *process, json_t *parameters);
