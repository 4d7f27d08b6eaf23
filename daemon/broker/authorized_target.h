/* A process that a client has proved it could ptrace. */
#pragma once

#include <uthash.h>

#include "base/memory.h"
#include "base/access_fds.h"
#include "daemon/broker/peer.h"
#include "daemon/broker/quota.h"

struct grant {
    pid_t pid; /* or WHOLE_MACHINE, which has no descriptors */
    uid_t client;
    int pidfd, dir;
    bool may_be_stopped;
    struct charge descriptors;
    struct trackers *trackers, *samplers;
    struct bank *bank;
    UT_hash_handle hh;
};

MUST_USE struct error *grant_new(struct payer client, const struct fd_list *proof,
                                 struct grant **grant);
MUST_USE struct error *grant_machine(const struct peer *client, struct grant **grant);
void grant_free(struct grant *grant);
DEFINE_CLEANUP(struct grant *, grant_free)

/* Call after arming: the broker's privileges bypass perf's own check, and a pid can be reused.
 * `tid`, unless 0, must be one of the threads. */
MUST_USE struct error *grant_confirm(const struct grant *grant, pid_t tid);
