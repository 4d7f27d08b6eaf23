/* Acts on the messages that the broker sends without being asked. */
#pragma once

/* Reads one message. `context` is the worker, whose loop quits if the broker has closed the
 * socket. */
void notification_take(void *context);
