/* Process and thread ids for a client in a pid namespace below ours. All else in the worker uses
 * our own numbers; they are translated as calls come in, and as replies and events go out. */
#pragma once

#include "daemon/worker/attachment.h"
#include "proto/json.h"

/* These do nothing for a client in our own namespace. */
void pid_namespace_take_parameters(struct worker *worker, json_t *parameters);
void pid_namespace_give_reply(const struct worker *worker, json_t *parameters);

/* Returns what queue_add does. */
bool pid_namespace_queue_event(const struct worker *worker, const struct event *event);
/* For parameters whose process has only just been attached. */
void pid_namespace_take_thread(const struct attachment *process, json_t *parameters);
