/* Arms every thread of a running process exactly once, without stopping any. A new thread inherits
 * its creator's perf events, so the difficulty lies in the threads that are created meanwhile. */
#pragma once

#include "daemon/broker/authorized_target.h"
#include "daemon/broker/bpf_dispatch.h"

struct thread_arming {
    struct bpf_dispatch *dispatch;
    const struct authorized_target *target;
    pid_t tid;    /* the only thread to arm, or 0 for all */
    size_t slots; /* how many `arm` takes in a thread */
    /* Each event that this opens gets a BPF program and is enabled. The last must be a slot, so
     * that a thread which has inherited all the slots has the other events too. */
    struct error *(*arm)(pid_t tid, void *context);
    void *context;
    /* How long to go on arming threads that were not in the first listing. 0 is the default. */
    uint64_t catch_up_limit;
    /* If child processes inherit the events: when those in the same address space were listed. */
    uint64_t children_since;
};

/* Fails with ERROR_AGAIN if a new thread or child has inherited only a part of the events, or if
 * threads are created faster than they can be armed. After any failure the caller closes what was
 * armed. */
MUST_USE struct error *arm_threads(const struct thread_arming *arming);
