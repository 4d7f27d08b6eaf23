/* A process that a client has proved it could ptrace. */
#pragma once

#include <uthash.h>

#include "base/memory.h"
#include "base/proof.h"

struct grant {
    pid_t pid;
    uid_t client;
    int pidfd, dir;
    bool may_be_stopped;
    struct trackers *trackers, *samplers;
    UT_hash_handle hh;
};

MUST_USE struct error *grant_new(uid_t client, const struct fd_list *proof, struct grant **grant);
void grant_free(struct grant *grant);

/* Call after arming: the broker's privileges bypass perf's own check, and a pid can be reused.
 * `tid`, unless 0, must be one of the threads. */
MUST_USE struct error *grant_confirm(const struct grant *grant, pid_t tid);
