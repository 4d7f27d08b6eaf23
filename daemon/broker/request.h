/* What a worker may ask of the broker. Requests have a fixed size, and each gets one reply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "base/socket.h"

enum broker_operation {
    BROKER_ADMIT,       /* with a proof's descriptors; replies with the pid */
    BROKER_FORGET,      /* the process was left as it should be */
    BROKER_MAY_STOP,    /* if the worker dies, continue the process */
    BROKER_LOAD,        /* replies with the BPF table and ring */
    BROKER_TRACK,       /* follow the process's mappings; replies with the number of rings */
    BROKER_TRACKER,     /* replies with ring number `index`, and whether it sees every thread */
    BROKER_ARM,         /* slots for BPF probe `index` */
    BROKER_UPROBE,      /* a uprobe for BPF probe `index` */
    BROKER_SHED,        /* frees the probe's slots for ARM_KERNEL_WRITES */
    BROKER_DISARM,      /* replies with the number of traps that the kernel counted */
    BROKER_OPEN_SLOT,   /* replies with one thread's perf event, which has no program */
    BROKER_OPEN_SDTRIG, /* replies with the RISC-V module, restricted to the worker's tracees */
    BROKER_SAMPLE,      /* sample the process; replies with the number of rings */
    BROKER_SAMPLER,     /* as BROKER_TRACKER, for those rings */
    BROKER_UNSAMPLE,
};

enum { SAMPLE_PRECISELY = 1 }; /* the flag of BROKER_SAMPLE */

enum arm_flag {
    ARM_KERNEL_WRITES = 1 << 0,
    ARM_MARKED = 1 << 1, /* threads are being made: tell the armed ones by a spare slot */
};

struct broker_request {
    uint32_t operation;
    int32_t pid;
    int32_t tid; /* 0: every thread, now and later */
    uint32_t index, access, flags;
    uint64_t address, size;
};

struct broker_reply {
    uint64_t value;
    uint32_t failed, code;
    char message[496];
};

static inline size_t tracker_ring_bytes(void)
{
    return (1 + 16) * (size_t)getpagesize();
}

/* The worker's end. `sent`, `value` and `received` may be NULL. */
MUST_USE struct error *broker_call(int broker, const struct broker_request *request,
                                   const struct fd_list *sent, uint64_t *value,
                                   struct fd_list *received);
