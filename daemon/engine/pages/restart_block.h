/* Keeps the deadline of a poll or a sleep whose bounce buffers are taken away.
 *
 * For an interrupted call of that kind, the kernel keeps the deadline in the thread's "restart
 * block", together with the address of the buffer. A tracer can neither read nor write that. */
#pragma once

#include "daemon/engine/pages/pages_space.h"

/* Makes the restart block refer to the program's own buffer, whose pages must be open. Returns
 * false if the call has to be made again from its start instead. */
bool restart_block_renew(struct pages_space *space, struct pages_thread *task);
