/* Wraps libevent. A source is something that the loop waits for, such as a descriptor, a timer or a
 * signal, together with the function to call. The caller frees each source before its loop. */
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

/* The sources for a descriptor own `fd`, and make it non-blocking. This one fires for as long as
 * `fd` is readable. */
struct source *source_readable(struct event_base *loop, int fd, source_callback *callback,
                               void *context);
/* Fires once for each wake-up, however long `fd` stays readable. */
struct source *source_woken(struct event_base *loop, int fd, source_callback *callback,
                            void *context);
/* These two fire once after each source_start. */
struct source *source_writable(struct event_base *loop, int fd, source_callback *callback,
                               void *context);
struct source *source_timer(struct event_base *loop, source_callback *callback, void *context);

/* Fires on SIGCHLD. */
struct source *source_children(struct event_base *loop, source_callback *callback, void *context);
/* Fires on SIGTERM, SIGINT, and any other signal that would end the process, except those of a
 * crash. Another signal that is ignored, as SIGHUP is under nohup, stays ignored. */
struct source *source_termination(struct event_base *loop, source_callback *callback,
                                  void *context);

/* Starts a timer, which fires after `delay` ns, or resumes waiting for a descriptor. Does nothing
 * if the source is started already. */
void source_start(struct source *source, uint64_t delay);
void source_pause(struct source *source);
int source_fd(const struct source *source);
/* Also closes its descriptor. Accepts NULL. */
void source_free(struct source *source);
DEFINE_CLEANUP(struct source *, source_free)
