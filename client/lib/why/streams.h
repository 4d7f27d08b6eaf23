/* The standard input and output of a command that is run several times. Every run gets the same
 * input, and only the first one's output is shown. The later runs write to the same kind of file,
 * because the C library sizes its buffers by that, and another size would move the heap. */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "base/memory.h"

enum { STREAMS_POLL_COUNT = 3 };

struct streams;

/* `output` is the descriptor that the first run gets as its standard output. */
NEVER_NULL struct streams *streams_new(int output);
void streams_free(struct streams *streams);

/* Sets the three descriptors for the next run. They last until streams_end_run. */
MUST_USE struct error *streams_begin_run(struct streams *streams, int stdio[3]);
/* Call it once the command has its own copies of them. */
void streams_started(struct streams *streams);
void streams_end_run(struct streams *streams);

/* Fills in what to wait for. After the wait, streams_serve moves the bytes that are ready. */
void streams_prepare_poll(const struct streams *streams, struct pollfd waits[STREAMS_POLL_COUNT]);
void streams_serve(struct streams *streams, const struct pollfd waits[STREAMS_POLL_COUNT]);
