/* Things that libevent waits for, each with a plain callback. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct event_base;
struct source;
typedef void source_callback(void *context);

struct event_base *loop_new(void);
void loop_free(struct event_base *loop);
DEFINE_CLEANUP(struct event_base *, loop_free)
void loop_run(struct event_base *loop);
void loop_quit(struct event_base *loop);

/* These take over `fd`, and make it non-blocking. */
struct source *source_readable(struct event_base *loop, int fd, source_callback *callback,
                               void *context);
/* Fires once for each wake-up, however long `fd` stays readable. */
struct source *source_woken(struct event_base *loop, int fd, source_callback *callback,
                            void *context);
/* Fires once after each source_start. */
struct source *source_writable(struct event_base *loop, int fd, source_callback *callback,
                               void *context);
struct source *source_timer(struct event_base *loop, source_callback *callback, void *context);

struct source *source_children(struct event_base *loop, source_callback *callback, void *context);
/* SIGTERM, SIGINT, and any other signal that would end the process, but those of a crash. One that
 * is ignored, as under nohup, stays so. */
struct source *source_termination(struct event_base *loop, source_callback *callback,
                                  void *context);

/* Does nothing if it is started already. `delay` is for timers, in ns. */
void source_start(struct source *source, uint64_t delay);
void source_pause(struct source *source);
int source_fd(const struct source *source);
void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)
