/* What a worker may ask of the broker, and what the broker tells it unasked. All of it has a fixed
 * size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "base/socket.h"
#include "proto/event.h"

enum broker_operation {
    BROKER_ADMIT,         /* with a proof's descriptors; replies with the pid */
    BROKER_ADMIT_MACHINE, /* every process and the kernel, as WHOLE_MACHINE */
    BROKER_LOAD,          /* replies with the BPF table and ring, and the ring's size */
    BROKER_RESERVE,       /* the queue of events may take `size` bytes from now on */
    BROKER_LIST,          /* replies with a file of struct watch_listing */
    BROKER_REMOVE,        /* ends the watch, of any client, that is listed with the id `address` */

    /* These name an admitted process. */
    BROKER_FORGET,          /* it was left as it should be */
    BROKER_MAY_STOP,        /* if the worker dies, continue it */
    BROKER_FOLLOW_MAPPINGS, /* follow its mappings; replies with the number of rings */
    BROKER_MAPPING_RING,    /* replies with ring number `index`, and whether it sees every thread */
    BROKER_ARM,             /* slots for BPF probe `index`; replies with enum sharing */
    BROKER_UPROBE,          /* a uprobe for BPF probe `index` */
    BROKER_READ_CODE,       /* replies with the bytes of the file that is mapped at `address` */
    BROKER_MERGE, /* replies whether one slot can serve neighbours, to make room for a probe */
    BROKER_FREE_SPARE_SLOTS, /* frees the probe's slots for ARM_KERNEL_WRITES */
    BROKER_DISARM,           /* replies with the number of traps that the kernel counted */
    BROKER_OPEN_SLOT,        /* replies with one thread's perf event, which has no program */
    BROKER_OPEN_SDTRIG,      /* replies with the RISC-V module; for a process, for tracees only */
    BROKER_SAMPLE,           /* sample it; replies with the number of rings */
    BROKER_SAMPLE_RING,      /* as BROKER_MAPPING_RING, for those rings */
    BROKER_UNSAMPLE,
    BROKER_HOLDERS, /* replies with text that says which other clients hold its slots */
    BROKER_PEEK,    /* replies with bytes of the kernel, if they are safe to watch */

    /* These come last, and get no reply. */
    BROKER_INTRODUCE,  /* with the worker's pidfd; it names no process */
    BROKER_NOTE_WATCH, /* for the list and the journal; `index` is its number of slots */
    BROKER_NOTE_END,
};

enum { WHOLE_MACHINE = 0, LABEL_SIZE = 80, LISTED_SLOTS = 8 };

#define OUT_OF_DESCRIPTORS                                                                         \
    "the daemon needs a descriptor for each thread and slot, and has run out: raise `ulimit -Hn`"

enum { SAMPLE_PRECISELY = 1 }; /* the flag of BROKER_SAMPLE */

enum arm_flag {
    ARM_KERNEL_WRITES = 1 << 0,
    ARM_MAY_WIDEN = 1 << 1,    /* the client can tell a neighbour's access from one to its bytes */
    ARM_JOIN_WIDER = 1 << 2,   /* take a slot that covers more than the bytes */
    ARM_FROZEN = 1 << 3,       /* no thread runs, so BROKER_MERGE may go ahead */
    ARM_THREADS_ONLY = 1 << 4, /* child processes get watches of their own, and need the slots */
};

enum sharing { SHARES_NOTHING, SHARES_SAME_BYTES, SHARES_WITH_NEIGHBOUR };

struct broker_request {
    uint32_t operation;
    int32_t pid;
    int32_t tid; /* 0: every thread, now and later */
    uint32_t index, access, flags;
    uint64_t address, size;
    uint32_t watch, engine;
    char label[LABEL_SIZE];
};

struct broker_reply {
    uint64_t value;
    uint16_t failed, passed; /* how many descriptors were sent */
    uint32_t code;
    union {
        char text[496];
        uint8_t bytes[VALUE_MAX];
    };
};

struct slot_listing {
    uint64_t identity; /* the same for all who share it */
    uint64_t address, size;
    int32_t tid;
    uint32_t is_kernel_only;
};

/* Of a watch that the asker may not know about, only `pid` and the slots' identities are set. */
struct watch_listing {
    uint64_t id, address, size;
    int32_t pid, tid, client;
    uint32_t user, access, engine, slot_count;
    char label[LABEL_SIZE];
    struct slot_listing slots[LISTED_SLOTS];
};

enum notification_kind {
    NOTIFICATION_REMOVED,    /* `watch` is to end; `detail` is the user who asked */
    NOTIFICATION_RIVAL_SLOT, /* another client is about to take a slot in process `detail` */
    NOTIFICATION_CPU_ONLINE, /* `detail` is the CPU, and `watch` whether it is armed again */
};

/* It comes on a socket of its own, whose end means that the daemon is stopping. */
struct broker_notification {
    uint32_t kind, watch, detail;
};

/* What a worker is born with. */
struct worker_setup {
    int client, broker, notification;
    pid_t client_pid; /* 0 if the client is outside our pid namespace */
    bool trusted;     /* the client has all the worker's rights, so it needs no proof */
    bool guarded;     /* it loses a process that it could no longer attach to */
    /* How far the client's pid namespace lies below ours. */
    uint32_t pid_depth;
};

static inline size_t perf_ring_bytes(void)
{
    return (1 + 16) * (size_t)getpagesize();
}

/* Before Linux 6.12, a uprobe stops reporting once the main thread of its process has exited. The
 * fix added nothing that could be probed for. */
bool uprobes_outlive_main_thread(void);

static inline bool is_kernel_address(uint64_t address)
{
    return (int64_t)address < 0;
}

/* The worker's end. `sent`, `value` and `received` may be NULL. */
MUST_USE struct error *broker_call(int broker, const struct broker_request *request,
                                   const struct fd_list *sent, uint64_t *value,
                                   struct fd_list *received);
/* For a reply with text or bytes. */
MUST_USE struct error *broker_query(int broker, const struct broker_request *request,
                                    struct broker_reply *reply);
void broker_tell(int broker, const struct broker_request *request);
