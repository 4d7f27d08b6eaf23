/* An authorized target is a process that a client has shown it could ptrace, or the whole machine
 * for root. The broker acts only on these. */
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
    uint64_t followed_since; /* the time of dispatch_add_traced_process, or 0 */
    struct quota_usage descriptors;
    /* The code that serves requests opens and frees these three. */
    struct ring_events *mapping_events, *sample_events;
    struct slot_pool *pool;
    UT_hash_handle hh;
};

/* Checks `access_fds` (see base/access_fds.h), which the caller still owns. */
MUST_USE struct error *authorized_target_new(struct quota_account client,
                                             const struct fd_list *access_fds,
                                             struct authorized_target **target);
MUST_USE struct error *authorized_target_system_wide(const struct peer *client,
                                                     struct authorized_target **target);
void authorized_target_free(struct authorized_target *target);
DEFINE_CLEANUP(struct authorized_target *, authorized_target_free)

/* Checks that the process still lives and is the client's to trace, and that `tid`, unless 0, is
 * one of its threads. Call it after opening perf events: the broker's privileges bypass perf's own
 * check, and a pid can be reused. */
MUST_USE struct error *authorized_target_confirm(const struct authorized_target *target, pid_t tid);
/* The same, but `tid` may also be a thread of another process in the same address space, if that
 * runs as the same user. */
MUST_USE struct error *authorized_target_confirm_sharer(const struct authorized_target *target,
                                                        pid_t tid);
