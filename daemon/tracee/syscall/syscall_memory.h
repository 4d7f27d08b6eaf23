/* Works out from its arguments which memory a system call may read or write. */
#pragma once

#include "base/array.h"
#include "daemon/tracee/syscall/state.h"

enum call_trait {
    CALL_BLOCKS = 1 << 0, /* it may block for long, and can work on copies of its buffers */
    /* Once it is asleep it needs no memory, and it is safe to repeat. */
    CALL_SLEEPS_WITHOUT_MEMORY = 1 << 1,
    CALL_REMAPS = 1 << 2, /* it may change what is mapped at its buffers */
    CALL_SETS_MASK = 1 << 3,
    CALL_READS_FILE = 1 << 4,     /* its first argument is the descriptor */
    CALL_WRITES_FILE = 1 << 5,    /* its first argument is the descriptor */
    CALL_COPIES_ACTIONS = 1 << 6, /* a new process or program gets the signal actions */
};

/* The calls that need special handling beyond their buffers. */
enum call_kind {
    CALL_PLAIN,
    CALL_MMAP,
    CALL_MREMAP,
    CALL_MPROTECT,
    CALL_BRK,
    CALL_SEAL,
    CALL_SET_LIMIT,
    CALL_PERF_EVENT,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_SIGACTION,
    CALL_SIGALTSTACK,
    CALL_SIGRETURN,
    CALL_RSEQ,
    CALL_ASYNC_IO,
    CALL_SECCOMP,
    CALL_SHARES_MEMORY, /* it creates a process that runs at the same time in this memory */
};

/* The members of struct msghdr, counted in words. */
enum {
    MESSAGE_NAME,
    MESSAGE_NAME_SIZE,
    MESSAGE_VECTOR,
    MESSAGE_VECTOR_SIZE,
    MESSAGE_CONTROL,
    MESSAGE_CONTROL_SIZE,
    MESSAGE_FLAGS,
    MESSAGE_WORDS,
    COUNTED_MESSAGE_WORDS
};

/* What a blocking call is certain to write in a buffer whose length its result does not give. */
enum output {
    OUTPUT_UNKNOWN,
    OUTPUT_ON_SUCCESS,       /* the whole structure */
    OUTPUT_IF_POSITIVE,      /* the same, if the result is above 0 */
    OUTPUT_ALL_OR_NOTHING,   /* the whole structure, or nothing */
    OUTPUT_BITS,             /* select's sets, on success */
    OUTPUT_POLL,             /* the `revents` of each struct pollfd */
    OUTPUT_CHILD_INFO,       /* the members of siginfo_t that waitid fills in */
    OUTPUT_SIZED,            /* as many bytes as it has stored at `length_address` */
    OUTPUT_RECEIVED_HEADERS, /* the lengths and flags of each struct msghdr or mmsghdr */
    OUTPUT_SENT_HEADERS,     /* the length of each struct mmsghdr */
};

enum { BUFFER_OF_ARGUMENT = -1 };

/* A range of memory that the call may access. */
struct syscall_buffer {
    uint64_t address, size;
    bool writes;
    /* If this is not 0, the call's result tells how many units of this size it has touched, counted
     * through all such buffers in order. For other buffers, `size` is only an upper bound. */
    uint32_t unit;
    bool is_text; /* a string, all of which the call reads */
    /* Where the address came from: offset `place` in the buffer with index `parent`, or argument
     * number `place` if `parent` is BUFFER_OF_ARGUMENT. */
    int parent;
    uint32_t place;

    enum output output;
    /* For OUTPUT_SIZED. Nothing is written if the result is below `least_result`. */
    uint64_t length_address;
    uint16_t length_size, least_result;
};

/* Whether the buffer stands for all memory, since nothing better is known of the call. */
bool syscall_buffer_is_anywhere(const struct syscall_buffer *buffer);
/* Returns how many of the buffer's bytes a call with this result may have touched. Call it for each
 * buffer in order. `*left` starts as the result, or as 0 after a failure. */
uint64_t syscall_buffer_extent(const struct syscall_buffer *buffer, int64_t result, uint64_t *left);

/* What one call may touch. The caller makes and frees `buffers`, an array of struct
 * syscall_buffer. */
struct syscall_memory {
    enum call_kind kind;
    unsigned traits;
    UT_array *buffers;
};

/* Adds a written buffer that stands for all memory. */
void syscall_memory_add_anywhere(struct syscall_memory *memory);

/* What is needed to follow a call's pointers. */
struct call_context {
    const struct arch *arch;
    const struct memory *memory;
    uint64_t sp; /* needed only with `wants_reads` */
    bool wants_reads;
    /* The thread that makes the call, to look up its descriptors. If it is NULL, a write to
     * /proc/PID/mem is taken for an ordinary write. */
    const struct thread *thread;
};

/* Reads an integer from the program's memory. Returns 0 if it is unreadable: the call itself then
 * fails before it follows any pointer. */
uint64_t call_context_load(const struct call_context *context, uint64_t address, size_t size);

/* Whether the thread's descriptor is a file under /proc with one of these names. The list ends with
 * NULL. */
bool is_proc_file(const struct thread *thread, int fd, const char *const *names);

struct syscall_rule;

/* Return the call's row in the table, or NULL if it has none and so may touch anything. `name` may
 * be NULL. */
const struct syscall_rule *syscall_rule_named(const char *name);
const struct syscall_rule *syscall_rule_of(const struct arch *arch, const struct system_call *call);

/* Fills in `memory` for the call, replacing what it held. Without `wants_reads`, buffers that are
 * only read may be left out. */
void syscall_memory_find(struct syscall_memory *memory, const struct syscall_rule *rule,
                         const struct system_call *call, const struct call_context *context);
