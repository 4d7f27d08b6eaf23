/* Receives the rest of a recvmsg with MSG_WAITALL, with the control data that comes with it.
 *
 * The interrupted call has overwritten the size of the program's control buffer with 0, so that
 * size has to be noted beforehand. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* Call when a thread enters the call, or sleeps in it. The result is zero for any other call. */
struct control_buffer message_control_of(const struct tracee *tracee,
                                         const struct system_call *call);

/* `header` is the address of the program's struct msghdr. */

/* Whether the rest can be given the program's control buffer, or the program has none. */
bool message_knows_control(const struct thread *thread, uint64_t header);
/* Whether control data has come, or has been discarded for lack of room. */
bool message_has_control_data(struct thread *thread, const struct system_call *call,
                              uint64_t header);

/* Turns the part, a recvfrom, into a recvmsg for the bytes after the first `done`. Its header goes
 * on the borrowed stack. False if that fails. */
bool message_make_rest(struct thread *thread, uint64_t header, uint64_t done,
                       struct system_call *part);
/* Call when the thread leaves a call that has received bytes with that header. Copies the flags
 * and the size of the control data to the program's. */
void message_take_results(struct thread *thread, uint64_t header);
