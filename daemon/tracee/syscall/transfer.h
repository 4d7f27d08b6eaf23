/* Works out the calls that move what is left of a transfer: see transfer_call.h.
 *
 * `done` is the call's result so far. It counts messages for sendmmsg and recvmmsg, requests for
 * the calls of completion_wait.h, and bytes for the others. */
#pragma once

#include "daemon/tracee/thread/tracee.h"

/* A call of ours that moves some of what is left. */
struct transfer_part {
    struct system_call call;
    /* If not 0, it moves the rest of a message that `done` includes already. Its result then
     * belongs to the msg_len at this address. */
    uint64_t message_length;
    /* The rest of a recvmsg has the address of the program's struct msghdr here, unless the size of
     * its control buffer is unknown. It then `lacks_control`. */
    uint64_t header;
    bool lacks_control;
    bool starts_again; /* it peeks at the bytes that `done` counts too */
};

/* Call when the thread enters a call of the program's. Sets `thread->restart.file`. */
void transfer_note_file(struct thread *thread);
/* Works out the next part. False if nothing is left, or the call was not meant to move it all. */
bool transfer_find_part(const struct thread *thread, const struct system_call *call, uint64_t done,
                        struct transfer_part *part);
/* Call before the thread makes the part. Completes its arguments, and returns whether it could. */
bool transfer_prepare_part(struct thread *thread, struct transfer_part *part, uint64_t done);
/* Accounts for the result of a part, and returns the new value of `done`. */
uint64_t transfer_add_part(struct thread *thread, const struct transfer_part *part, uint64_t done,
                           uint64_t result);
