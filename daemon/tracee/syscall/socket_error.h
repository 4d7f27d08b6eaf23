/* Makes up for a part that has failed on a socket, where socket_part.h could not prevent that.
 *
 * The program's own call would have returned its count, raised no SIGPIPE, and left a TCP socket's
 * error for the next call. The kernel has no way to put an error back, so we give it to the
 * thread's next transfer on that socket. */
#pragma once

#include "daemon/tracee/thread/thread.h"

/* Call when the thread leaves a part, while its registers show the part's `result`. */
void socket_error_note(struct thread *thread, int64_t result);
/* Call when the thread leaves a call of the program's whose entry we have seen. */
void socket_error_hand_back(struct thread *thread);

/* Whether the thread is about to take a SIGPIPE that it would not get untraced. */
bool socket_error_has_signal(const struct thread *thread);
/* Call at a signal-delivery stop. Whether that is the one, which is then dropped. */
bool socket_error_takes_signal(struct thread *thread, int signal);
