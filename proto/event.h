/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Defines the binary records that the daemon streams to our own clients, in the host's byte order.
 * The BPF program writes the same hit record that the client reads. */
#pragma once

#include "arch/registers.h"

enum {
    EVENT_FORMAT = 2, /* OpenEvents refuses a client that was built for another version */
    VALUE_WORDS = 8,
    VALUE_MAX = VALUE_WORDS * 8,
    LARGE_VALUE_MAX = 64 << 10,
    CODE_BEFORE = 32,
    CODE_AFTER = 16,
    HIT_STACK_MAX = 128 << 10,
    KERNEL_FRAMES_MAX = 127,
    THREAD_STACK_MAX = 8 << 20,
    EVENT_MAX = THREAD_STACK_MAX + 4096,
    ABORT_MESSAGE_MAX = 1024,
};

enum access { ACCESS_WRITE, ACCESS_READ, ACCESS_ANY, ACCESS_EXECUTE, ACCESS_COUNT };
enum engine_name {
    ENGINE_AUTO,
    ENGINE_BPF,
    ENGINE_PTRACE,
    ENGINE_PAGES,
    ENGINE_STEP,
    ENGINE_INLINE,
    ENGINE_SDTRIG,
    ENGINE_COUNT
};

enum stop_scope { STOP_SCOPE_PROCESS, STOP_SCOPE_THREAD, STOP_SCOPE_NONE };
enum placement { PLACEMENT_ANY, PLACEMENT_HARDWARE, PLACEMENT_SOFTWARE };

enum event_type {
    EVENT_HIT,     /* struct hit_event */
    EVENT_THREAD,  /* struct hit_event with no watch: one thread, for CaptureStacks */
    EVENT_MAPPING, /* struct mapping_event, ahead of the hits that need it */
    EVENT_DROPS,   /* struct watch_event */
    EVENT_NOTICE,  /* struct watch_event, with text */
    EVENT_ENDED,   /* struct watch_event, with the reason as text: a watch's last record */
    EVENT_STOP,    /* struct stop_event */
    EVENT_STEP,    /* struct step_event */
    EVENT_SAMPLES, /* struct samples_event */
    EVENT_MAPPED,  /* struct event: bytes that the watch was waiting for are mapped now */
    EVENT_CRASH,   /* struct hit_event, with no watch, and with a struct crash_details */
    EVENT_TYPE_COUNT,
};

struct event {
    uint32_t size; /* of the whole record: a multiple of 8 */
    uint32_t type;
    int32_t pid;
    uint32_t watch;
    uint64_t time; /* CLOCK_MONOTONIC, ns */
};

enum hit_flag {
    HIT_UNCERTAIN = 1 << 0,
    HIT_NO_OLD = 1 << 1, /* the bytes could not be read */
    HIT_NO_NEW = 1 << 2,
    HIT_KERNEL = 1 << 3, /* the kernel made the access; registers and stack are the user's */
    HIT_CODE_BEFORE = 1 << 4,
    HIT_CODE_AFTER = 1 << 5,
    HIT_STOPS = 1 << 6,            /* a stop record follows */
    HIT_CONDITION_FAILED = 1 << 7, /* it read bad memory or divided by zero, so the hit is shown */
    HIT_EXACT = 1 << 8, /* `pc` is the accessing instruction, and the next two flags are valid */
    HIT_READ = 1 << 9,
    HIT_WRITE = 1 << 10,
    HIT_LARGE = 1 << 11, /* a struct large_values follows the stacks */
    /* The slot also covers a neighbour, and only the instruction's operand shows which was
     * accessed. */
    HIT_NEARBY = 1 << 12,
    HIT_REJECTED = 1 << 13, /* with HIT_NEARBY: the filters hide it, so it is only to be counted */
    /* The watch is on kernel memory. The registers are the kernel's, and the stack is a list of
     * 64-bit return addresses. */
    HIT_IN_KERNEL = 1 << 14,
    HIT_MOVED = 1 << 15, /* the watch has moved from the bpf engine to ptrace */
    /* The rest pass only between the BPF program and the worker. */
    HIT_THREADED = 1 << 16,    /* a later record may yet show that this one raced */
    HIT_CONTINUES = 1 << 17,   /* part of the same kernel copy as the record before */
    HIT_OTHER_SLOT = 1 << 18,  /* with HIT_NEARBY: the kernel has named another slot */
    HIT_UNTRAPPED = 1 << 19,   /* found after a system call, with no trap */
    HIT_BY_CHILD = 1 << 20,    /* the thread is a child process's, in the same address space */
    HIT_CRASH = 1 << 21,       /* it is no hit, and becomes an EVENT_CRASH */
    HIT_BY_ARGUMENT = 1 << 22, /* with HIT_UNTRAPPED: the call's arguments name the bytes */
    HIT_REMAPPED = 1 << 23, /* it is uncertain if the bytes' new mapping turns out to be shared */
};

union value {
    uint64_t words[VALUE_WORDS + 1]; /* the spare word lets BPF load 8 bytes at any offset */
    uint8_t bytes[VALUE_MAX + 8];
};

/* Counts of the traps that made no record. Each record has those since the watch's previous one. */
struct drop_counts {
    uint64_t filtered, merged, lost;
    uint64_t neighbours; /* faults on the unwatched bytes of a protected page */
};

static inline void drop_counts_add(struct drop_counts *sum, const struct drop_counts *more)
{
    sum->filtered += more->filtered;
    sum->merged += more->merged;
    sum->lost += more->lost;
    sum->neighbours += more->neighbours;
}

struct stack_piece {
    uint64_t address, size;
};

struct hit_event {
    struct event event;
    uint32_t flags;
    int32_t tid, cpu;
    int32_t syscall;        /* with HIT_KERNEL; -1 outside a system call */
    uint64_t address, size; /* of `old` and `new`: the whole watch, if it fits in them */
    uint64_t pc;
    struct drop_counts drops;
    uint64_t repeats;  /* it also stands for this many earlier hits: see `fold` of AddWatch */
    uint64_t position; /* within the daemon: how many of the watch's patched stores came before */
    uint32_t probe, races; /* between BPF and the worker only */
    int64_t client_tid;    /* `tid` in the client's pid namespace; 0 if that is the daemon's */
    char thread[16];
    /* The code around `pc`, in case no file holds it. Unmapped bytes before it are zeros. */
    uint8_t code[CODE_BEFORE + CODE_AFTER];
    union value old, new;
    struct registers registers;
    /* The second piece is the stack that a signal on an alternate stack interrupted. */
    struct stack_piece stacks[2];
    uint8_t stack_bytes[];
};

/* Follows a hit of the pages engine on a watch that is larger than a word. The hit's `address` and
 * `size` name a part of the watch, and `bytes` holds that part's old and then its new bytes. The
 * part may be only the start of what was touched. */
struct large_values {
    uint64_t touched_address, touched_size;   /* what changed or, if nothing did, was accessed */
    uint64_t accessed_address, accessed_size; /* empty if only the change is known */
    uint8_t bytes[];
};

enum { SAMPLES_MAX = 1024 };

/* The record is cut off after the first `count` elements of `pcs`. */
struct samples_event {
    struct event event;
    uint32_t count;
    uint16_t is_last, is_with_process; /* sampling has ended; it did so with the process */
    uint64_t lost;
    uint64_t pcs[SAMPLES_MAX];
};

static inline uint32_t samples_event_size(uint32_t count)
{
    return __builtin_offsetof(struct samples_event, pcs) + count * sizeof(uint64_t);
}

static inline uint32_t event_padded(uint64_t size)
{
    return (size + 7) & ~UINT64_C(7);
}

static inline struct large_values *hit_large_values(const struct hit_event *hit)
{
    return (struct large_values *)(hit->stack_bytes +
                                   event_padded(hit->stacks[0].size + hit->stacks[1].size));
}

/* These two return the hit's `size` old and new bytes, whether or not it has HIT_LARGE. */
static inline const uint8_t *hit_old(const struct hit_event *hit)
{
    return hit->flags & HIT_LARGE ? hit_large_values(hit)->bytes : hit->old.bytes;
}

static inline const uint8_t *hit_new(const struct hit_event *hit)
{
    return hit->flags & HIT_LARGE ? hit_large_values(hit)->bytes + hit->size : hit->new.bytes;
}

/* The part of a siginfo_t that says why a signal came. */
struct signal_cause {
    int32_t signal, code;
    uint64_t detail; /* the sender if `code` is SI_USER or less, and otherwise the address */
};

/* Follows the stacks in the record of a crash. The process is gone before the client can read its
 * memory, so the record carries what looks like glibc's message for an abort. The client uses it
 * only if `message_variable` is the address of `__abort_msg`. */
struct crash_details {
    struct signal_cause cause;
    uint64_t message_variable; /* where the pointer to the message was found, or 0 */
    uint64_t message_address;
    uint8_t message[ABORT_MESSAGE_MAX];
};

static inline const struct crash_details *hit_crash_details(const struct hit_event *hit)
{
    return (const struct crash_details *)hit_large_values(hit);
}

struct mapping_event {
    struct event event;
    uint64_t start, end, offset, inode;
    uint32_t protection, shared;
    char path[];
};

/* The reason in an EVENT_ENDED record that a STOPPED_BY_EXIT record follows. */
#define ENDED_WITH_PROCESS "the process ended"
#define ENDED_BY_EXEC "the process called exec"

struct watch_event {
    struct event event;
    struct drop_counts drops;
    char text[];
};

enum stop_reason {
    STOPPED_BY_REQUEST,
    STOPPED_AT_HIT, /* `event.watch` is the watch, and `detail` the address of its hit */
    STOPPED_AFTER_STEP,
    STOPPED_BY_SIGNAL, /* `detail` is the signal */
    STOPPED_AT_FORK,   /* `detail` is the child, which is stopped too */
    STOPPED_AT_VFORK,
    STOPPED_AFTER_VFORK,
    STOPPED_AT_EXEC,
    STOPPED_BY_EXIT,  /* the process has ended; `detail` is its wait status, or -1 */
    STOPPED_AT_CRASH, /* `detail` is the signal, which ends the process once it is resumed */
    STOP_REASON_COUNT,
};

struct stop_event {
    struct event event;
    int32_t tid;
    uint32_t reason;
    int64_t detail;
    struct registers registers;
};

enum step_method { STEP_AUTO, STEP_HARDWARE, STEP_SOFTWARE, STEP_METHOD_COUNT };

struct step_event {
    struct event event;
    int32_t tid;
    uint16_t method;
    uint16_t signal; /* if not 0, no instruction ran: this signal's handler was entered */
    uint64_t pc;
    uint8_t code[CODE_AFTER];
    struct registers registers; /* afterwards */
};

/* Whether the record can be read as its type says. All `event->size` bytes must be there. */
bool event_is_valid(const struct event *event);
