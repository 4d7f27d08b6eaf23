/* Tells whether a process's io_uring or AIO requests have completed. The kernel carries those out
 * between system calls, where neither a tracer nor a slot for user code sees their writes. */
#pragma once

#include "daemon/engine/target.h"

#define IO_URING_PATH "anon_inode:[io_uring]"

struct async_io;

/* Finds the process's completion queues. NULL if it has none. The caller frees the result. */
struct async_io *async_io_find(const struct target *target);
void async_io_free(struct async_io *queues);

/* Whether any request may have written memory since the last call. False for NULL. */
bool async_io_may_have_written(struct async_io *queues);
