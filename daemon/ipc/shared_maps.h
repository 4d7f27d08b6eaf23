/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Defines the memory that the BPF program shares with user space: a table of probes with each
 * worker, and the dispatch table with the broker.
 *
 * Both are accessed through mmap, since a map system call would make the kernel skip every BPF
 * program that traps on that CPU meanwhile. A worker could write anything into its own table, so
 * nothing in there decides what it may see. */
#pragma once

#include "daemon/ipc/hit_filter.h"

enum {
    BPF_PROBES_MAX = 2048,
    BPF_RING_SIZE = 16 << 20,
    BPF_CLIENTS_MAX = 4096,
    BPF_SUBSCRIBERS_MAX = 1 << 15,
    BPF_SLOT_SUBSCRIBERS_MAX = 256, /* for one slot, since all are handled with interrupts off */
    BPF_COUNT_CACHE = 512,
    BPF_LANES = 32,
    BPF_BUCKETS = 1 << 13,
    BPF_ADDRESS_SPACE_COUNTS = 64,
    BPF_CALL_EXITS = 1 << 11,
    BPF_TRACED_PROCESSES = 1 << 12,
    BPF_INTERRUPTED_CALLS = 1 << 11,
    BPF_SPARE_SCRATCHES = 4, /* beyond one for each CPU, for programs that can be preempted */
};

enum subscriber_flag {
    SUBSCRIBER_GUARDED = 1 << 0, /* it needs the process to stay dumpable, and to run as `user` */
    SUBSCRIBER_REFUSED = 1 << 1, /* the process has broken that rule */
    SUBSCRIBER_WIDER = 1 << 2,   /* the slot covers a neighbour's bytes too */
    SUBSCRIBER_MACHINE = 1 << 3,
    SUBSCRIBER_KERNEL = 1 << 4,     /* the bytes are in kernel memory */
    SUBSCRIBER_FIRST_SLOT = 1 << 5, /* this is the first of its probe's subscriptions */
};

/* One probe's subscription to the traps of one slot. */
struct bpf_subscriber {
    uint16_t slot, next;
    uint16_t bpf_client, probe;
    uint32_t flags, user;
    uint32_t pid_depth; /* how far its client's pid namespace lies below the daemon's */
};

enum slot_flag {
    SLOT_ONE_THREAD = 1 << 0,
    SLOT_COVERS_CHILDREN = 1 << 1, /* child processes inherit its perf events, as threads do */
    /* Another process in the same address space has a slot that does not cover this process. */
    SLOT_HAS_OTHER_PROCESSES = 1 << 2,
    /* It is system-wide and has stopped an exclusive sequence, so each CPU switches it off. */
    SLOT_IS_BLOCKED = 1 << 3,
    SLOT_KERNEL_READS = 1 << 4, /* on x86: it traps the kernel's reads, and so the BPF program's */
};

/* The program that a slot is on. An exec, or another process with the same pid, has another stack.
 */
struct slot_owner {
    int32_t pid;       /* in the broker's pid namespace; 0 for the whole machine */
    uint32_t first_sp; /* the low bits of its first stack pointer */
};

struct bpf_slot {
    uint16_t first;   /* the index of its first subscriber */
    uint16_t sibling; /* the next slot in its group: a process's slots form a ring */
    uint32_t group;
    struct slot_owner owner;
    /* The rest is set only for x86's slots on a process's data, but for SLOT_IS_BLOCKED and
     * `foreign_traps`. */
    uint64_t address_space;  /* see address_space_of() */
    int32_t process, thread; /* as the kernel numbers them; `thread` only with SLOT_ONE_THREAD */
    uint16_t next_in_bucket, flags;
    /* Traps that are no accesses: of our own reads, of forked children on their copies, and of a
     * new event beside the old one that it replaces. */
    uint64_t foreign_traps;
    uint64_t old_cookie;        /* of the events that are being replaced, or 0 */
    uint64_t new_foreign_traps; /* the part of `foreign_traps` that came from their replacements */
};

ALWAYS_INLINE uint64_t bucket_of(uint64_t address_space, int32_t thread)
{
    return (address_space + (uint32_t)thread) % BPF_BUCKETS;
}

/* What a perf event tells the program. It is kept in the event's attributes, which new threads
 * inherit, unlike a link's cookie. On x86 only a page fault event sets the group. On arm64 a
 * slot's event does. */
union event_cookie {
    uint64_t word;
    struct {
        uint16_t slot;
        /* For page faults, the low bits of huge_page_of() the slot's address. For the slot, how
         * often its events have been replaced. */
        uint16_t region;
        uint32_t group;
    };
};

/* A page fault never brings in memory outside the huge page of its address. */
ALWAYS_INLINE uint64_t huge_page_of(uint64_t address)
{
    return address >> 21;
}

/* The time of a probe's latest trap when one thread last returned from a system call. `check` is
 * that time XOR the key, which shows an entry that is another thread's, or half written. */
struct call_exit {
    uint64_t last_trap, check;
};

/* A process whose system calls the program follows for its tracer: see traced_calls.bpf.h. */
struct traced_process {
    int32_t pid;              /* in the broker's pid namespace; 0 if the entry is free */
    uint32_t ignored_signals; /* how many the kernel has queued for it */
    uint64_t ignored_kinds;   /* a bit for each of their numbers */
};

/* The latest call of one of its threads that a signal or a stop may have ended early. */
struct interrupted_call {
    uint64_t entry_time, control_size;
    uint64_t check; /* shows an entry that is another thread's, or half written */
};

ALWAYS_INLINE uint64_t check_of_call(struct interrupted_call call, int32_t pid, int32_t tid)
{
    return call.entry_time ^ call.control_size ^ ((uint64_t)pid << 32 | (uint32_t)tid);
}

/* Says who gets the traps of each slot. Only the broker and the BPF program write it. Index 0 is
 * never used, and ends a list. */
struct bpf_dispatch_table {
    uint64_t machine_slot; /* on arm64: any system-wide slot on a user address */
    uint64_t last_counts[BPF_COUNT_CACHE];
    uint16_t buckets[BPF_BUCKETS]; /* a hash table of the slots that have an address space */
    uint64_t clones[BPF_ADDRESS_SPACE_COUNTS]; /* new threads and processes, by their creator's
                                                  address space */
    uint32_t kernel_read_slots[BPF_ADDRESS_SPACE_COUNTS]; /* with SLOT_KERNEL_READS, likewise */
    struct call_exit call_exits[BPF_CALL_EXITS];          /* a cache, by thread and subscriber */
    struct bpf_slot slots[BPF_SUBSCRIBERS_MAX];
    struct bpf_subscriber subscribers[BPF_SUBSCRIBERS_MAX];
    struct traced_process traced_processes[BPF_TRACED_PROCESSES];
    struct interrupted_call interrupted_calls[BPF_INTERRUPTED_CALLS];
};

ALWAYS_INLINE struct traced_process *traced_process_at(struct bpf_dispatch_table *table,
                                                       int32_t pid)
{
    return &table->traced_processes[(uint32_t)pid % BPF_TRACED_PROCESSES];
}

ALWAYS_INLINE struct interrupted_call *interrupted_call_at(struct bpf_dispatch_table *table,
                                                           int32_t tid)
{
    return &table->interrupted_calls[(uint32_t)tid % BPF_INTERRUPTED_CALLS];
}

/* The number of no helper. The loader turns a call of it in on_slot into one of the kernel function
 * bpf_cast_to_kern_ctx. */
enum { BPF_CAST_CONTEXT = 0xca57 };

struct bpf_settings {
    uint32_t pid_namespace; /* the inode of the broker's, or 0 for the initial one */
    uint32_t scratch_count;
};

/* The arguments and results of reading kernel memory. */
struct bpf_peek {
    uint64_t address, size;
    uint64_t failed, stack; /* the caller's kernel stack */
    union value value;
    /* Only arm64 sets these: see kernel_memory.c. */
    uint64_t has_symbol, is_built_for_lse, can_limit_events;
};

/* What the broker asks about the threads of the process that its newest perf event is on. */
struct thread_query {
    uint64_t pid;
    uint64_t is_for_one_thread; /* only about the thread of that event */
    uint64_t last_old_event;    /* a perf id: the broker's later events are the new ones */
    uint64_t new_slots;         /* how many of those are slots, in a fully armed thread */
    uint64_t counts_code_slots; /* they use the same debug registers as data slots */
    uint64_t children_since;    /* child processes from this time on are examined too; or 0 */
};

/* The answer, which leaves out threads that are exiting. */
union thread_report {
    uint32_t word;
    struct {
        uint32_t unarmed_tid : 22;    /* the youngest thread with none of the new events, or 0 */
        uint32_t most_slots : 6;      /* the most that any thread has, whoever opened them */
        uint32_t is_partly_armed : 1; /* a thread or a child has only some, or no program */
        uint32_t is_cloning : 1;      /* a thread may be in the middle of creating another */
        uint32_t is_unreliable : 1;   /* a thread may have been passed over: ask again */
    };
};

/* Describes the latest trap of a copy by the kernel. Such a copy can trap once for each byte or
 * word. */
struct kernel_copy {
    uint64_t caller; /* a hash of the thread and its user registers */
    uint64_t cursor, time;
    uint32_t reported, access;
    union value old;
};

/* Bytes that a thread has found to differ from the old value. See unexplained_change.bpf.h. */
struct unexplained_change {
    uint64_t stamp;    /* the probe's count of traps at the time, plus 1 */
    uint64_t deadline; /* a trap after this time was not yet on its way */
    int32_t thread, cpu;
    union value value;
};

struct kernel_condition {
    uint64_t length;
    struct condition_insn code[CONDITION_KERNEL_LENGTH];
};

/* What the BPF program asks the worker to act on. ALARM_EXCLUSIVE and ALARM_STEP_CANCELLED come
 * only where slots trap before the access. */
enum probe_alarm {
    ALARM_REFUSED = 1 << 0,
    ALARM_EXCLUSIVE = 1 << 1, /* a thread spins on an atomic sequence, which each trap breaks */
    ALARM_STEP_CANCELLED = 1 << 2, /* by another tracer, so the thread's slots stay off */
    ALARM_MISSED_WRITE = 1 << 3,
    ALARM_REMAPPED = 1 << 4, /* see PROBE_REMAPPED */
    ALARM_32_BIT = 1 << 5,   /* with ALARM_EXCLUSIVE: a trap in code that cannot be decoded */
    ALARM_FORKED = 1 << 6,   /* a child with a copy of the bytes may have inherited the slots */
    /* The RISC-V module has switched the probe off, for one of these reasons. */
    ALARM_CANNOT_PASS = 1 << 16,  /* it has no way to get a thread past an instruction */
    ALARM_IN_TRAP_PATH = 1 << 17, /* the kernel now keeps a thread's state in the bytes */
};

/* With files of both kinds, a thread of the kernel can write any memory of the process. */
enum file_kind { FILE_IO_URING = 1, FILE_WRITABLE_MEMORY = 2 };

struct bpf_probe {
    struct probe_state state;
    uint64_t runs, skips; /* their sum should be the perf events' count */
    uint64_t in_flight;
    uint64_t open_steps; /* accesses that have trapped, and are yet to be made */
    struct accessor last_trap;
    uint64_t close_traps; /* how often the thread has changed since the last pause in the traps */
    struct kernel_copy copy;
    struct unexplained_change unexplained;
    uint64_t aio_completions;  /* their count when the bytes were last compared */
    uint32_t is_absent;        /* the bytes' page was not present, and has not been seen since */
    uint32_t is_within_string; /* a string instruction has done only a part of the bytes */
    uint32_t last_exceptions[BPF_LANES]; /* by CPU */
    int32_t last_process;                /* in a system-wide watch: whose memory `old` is from */
    uint32_t alarms;
    uint32_t file_kinds; /* those that the process has had open */
    int32_t tid;         /* as in struct probe */
    uint32_t is_traced;  /* this worker traces the process */
    struct kernel_condition condition;
};

ALWAYS_INLINE void note_file_kind(struct bpf_probe *probe, uint32_t kind)
{
    if ((__atomic_fetch_or(&probe->file_kinds, kind, __ATOMIC_SEQ_CST) | kind) ==
        (FILE_IO_URING | FILE_WRITABLE_MEMORY))
        __atomic_fetch_or(&probe->state.flags, PROBE_WRITTEN_UNSEEN, __ATOMIC_SEQ_CST);
}

struct bpf_table {
    uint64_t reader_sleeps;  /* if 0, it is polling: a wake-up costs as much as the trap */
    uint64_t nearly_full_at; /* from this many bytes in the ring on, stacks are cut short */
    uint64_t last_crash; /* the time of the latest one that was sent, however many probes saw it */
    int32_t own_pids[2]; /* the worker's and the client's, whose hits would cause more */
    struct bpf_probe probes[BPF_PROBES_MAX];
};
