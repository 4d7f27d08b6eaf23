/* Defines the memory that the inline engine maps into a target. The worker, the runtime that it
 * copies there, and the trampolines all use it. Addresses are integers, since they are the
 * target's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "arch/inline_progress.h"

enum {
    INLINE_PAGE = 4096,
    INLINE_PAGE_WORDS = INLINE_PAGE / 8,
    INLINE_WATCHES_MAX = 4,
    INLINE_GUARDS_MAX = 128,
    INLINE_CLEAN_PAGES_MAX = 64,
    INLINE_READABLE_PAGES = 32,
    INLINE_REMAPS = 32,
    INLINE_THREAD_HASHES = 1 << 13,
    INLINE_THREAD_PROBES = 8, /* how far a thread's entry may lie from its hash */
    INLINE_THREADS = INLINE_THREAD_HASHES + INLINE_THREAD_PROBES,
    INLINE_LANES = 32,
    INLINE_LANE_WORDS = 1 << 14,
    INLINE_STACK_BELOW = 64, /* a record's stack starts this far below the stack pointer */
    INLINE_RING_SIZE = 8 << 20,
    INLINE_RECORD_MAX = 16 * INLINE_LANE_WORDS + INLINE_PAGE,
    INLINE_ABI_RED_ZONE = 128,
};

#define PAGE_ALIGNED __attribute__((aligned(INLINE_PAGE)))
#define LINE_ALIGNED __attribute__((aligned(64)))

/* The general registers have their numbers in machine code. A record has three more. */
enum inline_register {
    INLINE_RAX,
    INLINE_RCX,
    INLINE_RDX,
    INLINE_RBX,
    INLINE_RSP,
    INLINE_RBP,
    INLINE_RSI,
    INLINE_RDI,
    INLINE_R8,
    INLINE_R9,
    INLINE_R10,
    INLINE_R11,
    INLINE_GENERAL = 16,
    INLINE_PC = INLINE_GENERAL,
    INLINE_FLAGS,
    INLINE_FS_BASE,
    INLINE_REGISTERS,
};

/* The runtime starts with a jump to each of its functions, 8 bytes apart. */
enum inline_entry {
    ENTRY_STORE = 0,
    ENTRY_CALL = 8,
    ENTRY_OPERATE = 16,
    ENTRY_SERVE = 24,
    ENTRY_AWAIT_SWAP = 32,
    ENTRY_AWAIT_SWAP_BEFORE_CALL = 40, /* it first pops the number of a system call */
};

/* What a trampoline saves on the thread's stack, below the red zone. It is all that the worker
 * needs to take a stopped thread out of the runtime. */
struct inline_frame {
    uint64_t mark; /* the frame's own address while the runtime runs, so that it can be found */
    uint64_t registers[INLINE_GENERAL]; /* before the instruction; not rsp */
    uint64_t address;                   /* of the store */
    uint64_t results[2];                /* of the registers that the instruction writes */
    uint64_t site, region;
    uint16_t flags, new_flags; /* as `lahf; seto %al` leaves them in ax */
    uint8_t is_stored, has_failed;
};

enum { INLINE_FRAME_SIZE = sizeof(struct inline_frame) + INLINE_ABI_RED_ZONE };

/* Replaces the arithmetic flags in `eflags` with those of a frame. */
static inline uint64_t inline_merge_flags(uint64_t eflags, uint16_t saved)
{
    enum { LAHF_BITS = 0xd5, OVERFLOW_BIT = 11 };

    return (eflags & ~(uint64_t)(LAHF_BITS | 1 << OVERFLOW_BIT)) | (saved >> 8 & LAHF_BITS) |
           (saved & 1) << OVERFLOW_BIT;
}

/* One patched store. */
struct inline_site {
    /* void execute(void *bytes, struct inline_frame *): runs the instruction on a copy. */
    uint64_t execute;
    /* void commit(void *alias, struct inline_frame *, const void *before, const void *after): makes
     * the real store in one instruction, unless the bytes have changed, and sets `is_stored`. */
    uint64_t commit;
    uint64_t next_pc;
    uint8_t size;
    bool uses_flags;
    int8_t written[2]; /* the registers that `results` are for, or -1 */
};

/* The value that a general register has after the store. */
static inline uint64_t inline_register_after(const struct inline_frame *frame,
                                             const struct inline_site *site, int number)
{
    return number == site->written[0]   ? frame->results[0]
           : number == site->written[1] ? frame->results[1]
                                        : frame->registers[number];
}

struct inline_watch {
    uint64_t address, size;
    uint64_t page;         /* its index in the pages */
    uint64_t first, words; /* the aligned words of that page that hold it */
    uint64_t condition;    /* bool holds(struct inline_frame *), or 0 */
    uint64_t stack_limit;
    bool wants_changes;
    bool stops;                         /* a hit has to trap, so that its thread stops */
    uint64_t bytes[INLINE_WORDS];       /* the bits of those words that are watched */
    uint64_t change_mask[INLINE_WORDS]; /* and those that `wants_changes` looks at */
};

struct inline_range {
    uint64_t address, size;
};

struct inline_config {
    uint64_t watch_count, page_count, guard_count;
    uint64_t stack_gap;
    uint64_t caches_loads; /* a condition loads through pointers, and no slot traps reads */
    struct inline_watch watches[INLINE_WATCHES_MAX];
    uint64_t pages[INLINE_WATCHES_MAX];
    /* The engine withdraws before the program changes the mapping of any of these. */
    struct inline_range guards[INLINE_GUARDS_MAX];
    /* Pages of code that differ from their files only by patches which a thread passes in one jump.
     * Discarding such a page takes its patches out atomically. */
    uint64_t clean_page_count, clean_pages[INLINE_CLEAN_PAGES_MAX];
};

enum page_state {
    PAGE_ORIGINAL,
    PAGE_SHARED,
    PAGE_MOVING, /* from shared to copied */
    PAGE_COPIED, /* it is a private mapping of the shared file */
};

/* The worker fills in a thread's entry. A thread that has none traps. */
struct inline_thread {
    uint64_t fs_base;  /* 0 in a free entry */
    uint64_t first_sp; /* where its stack ends if it is the main thread, and otherwise 0 */
    uint64_t readable; /* its stack is known to be readable from here up, or 0 */
    int32_t tid, client_tid;
    uint64_t clock, cpu; /* at its latest record */
};

static inline uint64_t inline_thread_hash(uint64_t fs_base)
{
    return (fs_base * UINT64_C(0x9e3779b97f4a7c15) >> 40) % INLINE_THREAD_HASHES;
}

/* A record holds only what differs from the previous record of its lane. A thread always uses the
 * same lane. The stack's words are indexed by their address, modulo the size. */
struct inline_lane {
    uint64_t registers[INLINE_REGISTERS];
    uint64_t words[INLINE_LANE_WORDS];
};

/* The part of the stack that a lane holds. If `high` is 0, the next record is sent whole. */
struct inline_window {
    uint64_t low, high;
};

/* Followed by the watch's old words and its new ones, by the registers that `registers` has bits
 * for, and by pairs of a stack word's address and value. */
struct inline_record {
    uint32_t size;
    uint8_t watch, lane;
    uint8_t has_failed; /* the condition could not be evaluated */
    uint8_t offset;     /* the low bits of the store's address */
    int32_t tid;
    uint32_t registers;
    uint32_t cpu, stack_size;
    uint64_t clock;    /* the CPU's time stamp counter */
    uint64_t position; /* counts the watch's patched stores, up to this one */
    int64_t gap_at;
};

struct inline_remap {
    uint64_t address, size, clock;
};

/* A forked child gets a copy of this. */
struct inline_private {
    uint64_t lock;        /* the frame of the thread that holds it, or 0 */
    uint32_t is_open;     /* if 0, a trampoline does not call the runtime */
    uint32_t is_shared;   /* every page is, so stores may go through the aliases */
    uint32_t is_stuck;    /* waiting for the lock or for room has failed, so nobody waits */
    uint32_t needs_wake;  /* threads may still wait on a futex of a page that is no longer shared */
    uint32_t is_swapping; /* a service is between its check of the lease and its last swap */
    uint32_t page_states[INLINE_WATCHES_MAX];
    struct inline_window windows[INLINE_LANES];
    /* Pages that the kernel has read for a condition, by their numbers. A hook takes a page out
     * before its mapping changes, and notes the range so that it does not come back too early. */
    uint64_t readable_pages[INLINE_READABLE_PAGES], remap_count;
    struct inline_remap remaps[INLINE_REMAPS];
    /* The parts of a page that a store touches, before and after it. A condition may load a whole
     * word at the last byte. */
    uint64_t before[INLINE_PAGE_WORDS + 1] LINE_ALIGNED, after[INLINE_PAGE_WORDS + 1] LINE_ALIGNED;
    struct inline_thread threads[INLINE_THREADS];
    uint64_t service_stack[INLINE_PAGE_WORDS];
    char file_name[32];
};

/* The target can only read this. */
struct inline_control {
    uint32_t lease; /* a robust futex: the kernel clears the owner when the worker dies */
    uint64_t tail LINE_ALIGNED;
};

enum inline_request {
    REQUEST_REMAP = 1 << 0,    /* the program is about to change what the engine relies on */
    REQUEST_UNSHARED = 1 << 1, /* it has unshared the pages, to fork */
    REQUEST_RIVAL = 1 << 2,    /* another worker wants to watch or trace the process */
};

/* The target can write anything here, so the worker trusts none of it. */
struct inline_shared {
    uint32_t requests;
    int32_t service_result; /* 0 until the service is done, then 1 or a negated errno */
    uint64_t head LINE_ALIGNED;
    uint64_t next_head; /* where the records of the store that is being made end */
    struct inline_progress progress[INLINE_WATCHES_MAX] LINE_ALIGNED;
    /* A record that starts near the end runs on past it. */
    uint8_t ring[INLINE_RING_SIZE + INLINE_RECORD_MAX] LINE_ALIGNED;
};

/* The contents of the file that the worker and the target both map. */
struct inline_file {
    struct inline_control control PAGE_ALIGNED;
    struct inline_shared shared PAGE_ALIGNED;
    uint64_t aliases[INLINE_WATCHES_MAX][INLINE_PAGE_WORDS] PAGE_ALIGNED;
};

struct inline_region {
    /* These three are executable and not writable. */
    uint8_t runtime[4 * INLINE_PAGE];
    uint8_t conditions[64 * INLINE_PAGE];
    struct inline_config config;

    struct inline_private own PAGE_ALIGNED;
    struct inline_lane lanes[INLINE_LANES] PAGE_ALIGNED;
    struct inline_file file;
    /* Private mappings of the aliases. Moving one over its page unshares that atomically. */
    uint8_t spares[INLINE_WATCHES_MAX][INLINE_PAGE];
    /* The pages' own mappings, which are moved back at the end. */
    uint64_t originals[INLINE_WATCHES_MAX][INLINE_PAGE_WORDS];
};

_Static_assert(sizeof(struct inline_region) - offsetof(struct inline_region, file) <=
                   INLINE_PAGES_REACH,
               "the BPF program knows the engine's own mremap by its source");

/* What the worker has a thread do while all others are stopped. */
enum inline_service { SERVICE_SHARE, SERVICE_RESTORE };

/* The `size` of an OP_LOAD has this bit if its address is known to be readable. */
enum { LOAD_IS_SAFE = 1 << 8 };
