/* A process that a client has proved it could ptrace. */
#pragma once

#include <uthash.h>

#include "base/access_fds.h"
#include "base/memory.h"
#include "daemon/broker/peer.h"
#include "daemon/broker/quota.h"

struct authorized_target {
    pid_t pid; /* or WHOLE_MACHINE, which has no descriptors */
    uid_t client;
    int pidfd, dir;
    bool may_be_stopped;
    struct quota_usage descriptors;
    struct ring_events *mapping_events, *sample_events;
    struct slot_pool *pool;
    UT_hash_handle hh;
};

MUST_USE struct error *authorized_target_new(struct quota_account client,
                                             const struct fd_list *access_fds,
                                             struct authorized_target **target);
MUST_USE struct error *authorized_target_system_wide(const struct peer *client,
                                                     struct authorized_target **target);
void authorized_target_free(struct authorized_target *target);
DEFINE_CLEANUP(struct authorized_target *, authorized_target_free)

/* Call after arming: the broker's privileges bypass perf's own check, and a pid can be reused.
 * `tid`, unless 0, must be one of the threads. */
MUST_USE struct error *authorized_target_confirm(const struct authorized_target *target, pid_t tid);
/* The same, but `tid` may also be a thread of another process in the same address space, if that
 * runs as the same user. */
MUST_USE struct error *authorized_target_confirm_sharer(const struct authorized_target *target,
                                                        pid_t tid);
