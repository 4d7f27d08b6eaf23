/* Defines the requests that a worker sends to the broker, the replies, and the notifications that
 * the broker sends on its own. Every message has a fixed size, so the broker parses nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "base/socket.h"
#include "proto/event.h"

enum broker_operation {
    BROKER_ADMIT,         /* sent with the access fds; replies with the pid */
    BROKER_ADMIT_MACHINE, /* every process and the kernel, as WHOLE_MACHINE */
    BROKER_LOAD,          /* replies with the BPF table and ring, and the ring's size */
    BROKER_RESERVE,       /* the queue of events may take `size` bytes from now on */
    BROKER_LIST,          /* replies with a file of struct watch_listing */
    BROKER_LIST_HARTS,    /* replies with a file of struct hart_listing */
    BROKER_REMOVE,        /* ends the watch, of any client, that is listed with the id `address` */

    /* These name an admitted process. */
    BROKER_FORGET,          /* the worker has detached and restored it */
    BROKER_MAY_STOP,        /* if the worker dies, continue it */
    BROKER_FOLLOW_CALLS,    /* BPF follows its system calls; if `flags` is 0, it no longer does */
    BROKER_CALL_START,      /* replies with the start of thread `tid`'s interrupted call */
    BROKER_FOLLOW_MAPPINGS, /* follow its mappings; replies with the number of rings */
    BROKER_MAPPING_RING,    /* replies with ring number `index`, and whether it sees every thread */
    BROKER_ARM,             /* slots for BPF probe `index`; replies with enum sharing */
    BROKER_UPROBE,          /* a uprobe for BPF probe `index` */
    BROKER_PIN_UPROBE,      /* keeps that uprobe in place for as long as thread `tid` lives */
    BROKER_READ_CODE,       /* replies with the bytes of the file that is mapped at `address` */
    BROKER_MERGE, /* replies whether one slot can serve neighbours, to make room for a probe */
    BROKER_FREE_SPARE_SLOTS, /* frees the probe's slots for ARM_KERNEL_WRITES */
    BROKER_FIND_OPEN_CALLS,  /* sets the probe's `open_call_since` */
    BROKER_RENEW_SLOTS,      /* takes the probe's slots away from forked children */
    BROKER_DISARM,           /* replies with the number of traps that the kernel counted */
    BROKER_OPEN_SLOT,        /* replies with one thread's perf event, which has no program */
    BROKER_OPEN_SDTRIG,      /* replies with the RISC-V module's device */
    BROKER_LOAD_SDTRIG, /* gives that device a table and a ring; replies with the ring's size */
    BROKER_ARM_SDTRIG,  /* like BROKER_ARM, for the table of that device */
    BROKER_DISARM_SDTRIG,
    BROKER_SAMPLE,      /* sample it; replies with the number of rings */
    BROKER_SAMPLE_RING, /* like BROKER_MAPPING_RING, for the rings of samples */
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

/* On a busy machine the ring fills up within a few time slices. So root's worker runs with this
 * priority, and so does the broker's thread, for whose replies it waits. */
enum { READER_NICENESS = -15 };

enum { DISARM_AFTER_SEARCH = 1 }; /* BROKER_DISARM first does what BROKER_FIND_OPEN_CALLS does */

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

/* What BPF has kept from the entry of a traced thread's system call. */
struct call_start {
    uint64_t time;         /* 0 if the entry was not seen */
    uint64_t control_size; /* of a recvmsg with MSG_WAITALL */
};

struct broker_reply {
    uint64_t value;
    uint16_t failed, passed; /* how many descriptors were sent */
    uint32_t code;
    union {
        char text[496];
        uint8_t bytes[VALUE_MAX];
        struct call_start call_start;
    };
};

struct slot_listing {
    uint64_t identity; /* the same for all who share it */
    uint64_t address, size;
    int32_t tid;
    uint32_t is_kernel_only;
};

/* For a watch that the asking client may not know about, only `pid` and the slots' identities are
 * set. */
struct watch_listing {
    uint64_t id, address, size;
    int32_t pid, tid, client;
    uint32_t user, access, engine, slot_count;
    char label[LABEL_SIZE];
    struct slot_listing slots[LISTED_SLOTS];
};

/* The triggers of one RISC-V hart at the moment of the request. */
struct hart_listing {
    uint32_t cpu, triggers, taken;
    int32_t pid; /* the process that runs on it, if that has triggers and root asks; or 0 */
};

enum notification_kind {
    NOTIFICATION_REMOVED,    /* `watch` is to end; `detail` is the user who asked */
    NOTIFICATION_RIVAL_SLOT, /* another client is about to take a slot in process `detail` */
    NOTIFICATION_CPU_ONLINE, /* `detail` is the CPU, and `watch` whether it is armed again */
};

/* Notifications come on a socket of their own. When that closes, the daemon is stopping. */
struct broker_notification {
    uint32_t kind, watch, detail;
};

/* What the broker passes to a new worker. */
struct worker_setup {
    int client, broker, notification;
    pid_t client_pid; /* 0 if the client is outside our pid namespace */
    bool trusted;     /* the client has all the worker's rights, so it need not send access fds */
    bool guarded;     /* the client's watches end when it could no longer attach to the process */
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

/* Sends a request with the descriptors in `sent`, and waits for the reply. The caller closes
 * `received`. `sent`, `value` and `received` may be NULL. */
MUST_USE struct error *broker_call(int broker, const struct broker_request *request,
                                   const struct fd_list *sent, uint64_t *value,
                                   struct fd_list *received);
/* The same, for a request whose reply holds text or bytes. */
MUST_USE struct error *broker_query(int broker, const struct broker_request *request,
                                    struct broker_reply *reply);
/* Sends a request that gets no reply. */
void broker_tell(int broker, const struct broker_request *request);
