/* Follows a system call's arguments to list the buffers that it may read or write. */
#include "daemon/tracee/syscall/syscall_memory.h"

#include <asm/termbits.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "daemon/tracee/syscall/syscall_table.h"
#include "daemon/tracee/thread/tracee.h"

enum { SIGNAL_FRAME_SIZE_MAX = 128 << 10, TIME = 16, TERMINAL_MAX = 64, LOCK_MAX = 32 };
/* The first members of struct clone_args. */
enum { CLONE3_FLAGS, CLONE3_PIDFD, CLONE3_CHILD_TID, CLONE3_PARENT_TID };

/* The address of a buffer that stands for all memory. A buffer at address 0 would be empty. */
enum { ANYWHERE = 1 };

struct walk {
    struct syscall_memory *memory;
    const uint64_t *arguments;
    const struct call_context *context;
    size_t word;
};

uint64_t call_context_load(const struct call_context *context, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];

    return memory_read(context->memory, address, bytes, size)
               ? bytes_load(bytes, size, context->arch->big_endian)
               : 0;
}

/* Appends the buffer, and returns its index. */
static int add(const struct walk *walk, struct syscall_buffer buffer)
{
    buffer.size = buffer.address ? MIN(buffer.size, ~buffer.address) : 0;
    array_push(walk->memory->buffers, &buffer);
    return (int)utarray_len(walk->memory->buffers) - 1;
}

static struct syscall_buffer at_argument(const struct walk *walk, unsigned index, uint64_t size,
                                         bool writes)
{
    return (struct syscall_buffer){walk->arguments[index], size, writes,
                                   .parent = BUFFER_OF_ARGUMENT, .place = index};
}

/* Returns the buffer that word number `index` of buffer `parent` points to. */
static struct syscall_buffer at_word(const struct walk *walk, int parent, size_t index,
                                     uint64_t size, bool writes)
{
    const uint64_t base = ARRAY_DATA(struct syscall_buffer, walk->memory->buffers)[parent].address;
    const uint32_t place = index * walk->word;

    return (struct syscall_buffer){call_context_load(walk->context, base + place, walk->word), size,
                                   writes, .parent = parent, .place = place};
}

static void add_argument(const struct walk *walk, unsigned index, uint64_t size, bool writes)
{
    add(walk, at_argument(walk, index, size, writes));
}

static void add_anywhere(const struct walk *walk, bool writes)
{
    add(walk, (struct syscall_buffer){ANYWHERE, UINT64_MAX, writes, .parent = BUFFER_OF_ARGUMENT});
    walk->memory->traits &= ~CALL_BLOCKS;
    walk->memory->traits |= writes ? CALL_REMAPS | CALL_SETS_MASK : 0;
}

static void add_text(const struct walk *walk, unsigned index)
{
    const struct memory *memory = walk->context->memory;
    struct syscall_buffer buffer = at_argument(walk, index, 0, false);
    char text[PATH_MAX];

    buffer.size = strnlen(text, memory->read(memory, buffer.address, text, sizeof text)) + 1;
    buffer.is_text = true;
    add(walk, buffer);
}

/* Adds an array of `count` struct iovec at the address of `vector`, and the buffers that they point
 * to. */
static void add_vector(const struct walk *walk, struct syscall_buffer vector, uint64_t count,
                       bool writes, uint32_t unit)
{
    count = count > IOV_MAX ? 0 : count;
    vector.size = count * 2 * walk->word;

    const int parent = add(walk, vector);
    for (size_t i = 0; i < count; i++) {
        const uint64_t size =
            call_context_load(walk->context, vector.address + (2 * i + 1) * walk->word, walk->word);
        struct syscall_buffer buffer = at_word(walk, parent, 2 * i, size, writes);

        buffer.unit = unit;
        add(walk, buffer);
    }
}

/* Adds a buffer whose size is in memory, where the kernel replaces it by the number of bytes that
 * it has written. */
static void add_sized(const struct walk *walk, struct syscall_buffer buffer,
                      uint64_t length_address, uint16_t length_size, uint16_t least_result)
{
    buffer.size =
        buffer.address ? call_context_load(walk->context, length_address, length_size) : 0;
    buffer.output = OUTPUT_SIZED;
    buffer.length_address = length_address;
    buffer.length_size = length_size;
    buffer.least_result = least_result;
    add(walk, buffer);
}

static void add_messages(const struct walk *walk, const struct buffer_rule *rule)
{
    const bool is_one = rule->shape == SHAPE_MESSAGE;
    const size_t word = walk->word, words = is_one ? MESSAGE_WORDS : COUNTED_MESSAGE_WORDS;
    const size_t count = is_one ? 1 : MIN((uint32_t)walk->arguments[rule->count], IOV_MAX);
    struct syscall_buffer headers =
        at_argument(walk, rule->pointer, count * words * word, rule->writes || !is_one);

    headers.output = rule->writes ? OUTPUT_RECEIVED_HEADERS : OUTPUT_SENT_HEADERS;

    const int parent = add(walk, headers);
    for (size_t first = 0; first < count * words; first += words) {
        const uint64_t at = walk->arguments[rule->pointer] + first * word;
        const uint16_t least_result = is_one ? 0 : first / words + 1;

        add_sized(walk, at_word(walk, parent, first + MESSAGE_NAME, 0, rule->writes),
                  at + MESSAGE_NAME_SIZE * word, sizeof(int), least_result);
        add_sized(walk, at_word(walk, parent, first + MESSAGE_CONTROL, 0, rule->writes),
                  at + MESSAGE_CONTROL_SIZE * word, word, least_result);
        add_vector(walk, at_word(walk, parent, first + MESSAGE_VECTOR, 0, false),
                   call_context_load(walk->context, at + MESSAGE_VECTOR_SIZE * word, word),
                   rule->writes, is_one);
    }
}

/* The kernel looks up a shared futex by its page, and refuses read-only anonymous memory, so that
 * counts as a write. A private futex is only read, and only when its value is compared. */
static void add_futex(const struct walk *walk)
{
    const unsigned operation = walk->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    const bool is_shared = !(walk->arguments[1] & FUTEX_PRIVATE_FLAG);

    switch (operation) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        walk->memory->traits |= CALL_SLEEPS_WITHOUT_MEMORY;
        add_argument(walk, 0, sizeof(int), is_shared);
        add_argument(walk, 3, TIME, false);
        break;
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        add_argument(walk, 0, is_shared ? sizeof(int) : 0, true);
        break;
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP:
    case FUTEX_CMP_REQUEUE_PI:
    case FUTEX_WAIT_REQUEUE_PI:
        add_argument(walk, 4, sizeof(int), true);
        __attribute__((fallthrough));
    default:
        add_argument(walk, 0, sizeof(int), true);
        add_argument(walk, 3, TIME, false);
    }
}

/* A call that creates a process counts as touching all memory, so that the child starts with the
 * program's own protection. Returns false for a call that creates an ordinary thread. */
static bool adds_process(const struct walk *walk, uint64_t flags)
{
    if ((flags & CLONE_THREAD) && !(flags & CLONE_UNTRACED))
        return false;
    if ((flags & CLONE_VM) && !(flags & CLONE_VFORK))
        walk->memory->kind = CALL_SHARES_MEMORY;
    add_anywhere(walk, true);
    walk->memory->traits &= ~CALL_REMAPS;
    walk->memory->traits |= CALL_COPIES_ACTIONS;
    return true;
}

/* Architectures differ in which argument points to the child's thread id, so all candidates are
 * added. */
static void add_clone(const struct walk *walk)
{
    if (adds_process(walk, walk->arguments[0]))
        return;
    for (unsigned i = 2; i <= 4; i++)
        add_argument(walk, i, sizeof(int), true);
    /* On i386, this argument points to a struct user_desc for thread-local storage. */
    add_argument(walk, 3, walk->word == 4 ? 16 : 0, false);
}

static void add_clone3(const struct walk *walk)
{
    const uint64_t base = walk->arguments[0];

    if (adds_process(walk, call_context_load(walk->context, base, sizeof(uint64_t))))
        return;
    for (size_t i = CLONE3_PIDFD; i <= CLONE3_PARENT_TID; i++)
        add(walk,
            (struct syscall_buffer){
                call_context_load(walk->context, base + i * sizeof(uint64_t), sizeof(uint64_t)),
                sizeof(int), true, .parent = BUFFER_OF_ARGUMENT});
    add_argument(walk, 0, walk->arguments[1], false);
}

static void add_ioctl(const struct walk *walk)
{
    static const unsigned long flat[] = {TCGETS,     TCSETS,    TCSETSW,   TCSETSF,
                                         TIOCGWINSZ, TIOCGPGRP, TIOCSPGRP, FIONREAD,
                                         FIONBIO,    FIOCLEX,   FIONCLEX,  TIOCOUTQ};

    for (size_t i = 0; i < COUNT_OF(flat); i++)
        if ((uint32_t)walk->arguments[1] == (uint32_t)flat[i]) {
            add_argument(walk, 2, TERMINAL_MAX, true);
            return;
        }
    add_anywhere(walk, true);
}

static void add_fcntl(const struct walk *walk)
{
    const int command = (int)walk->arguments[1];

    if (command == F_SETLKW || command == F_OFD_SETLKW) {
        walk->memory->traits |= CALL_BLOCKS;
        add_argument(walk, 2, LOCK_MAX, false);
    } else if (command > F_SETFL && command != F_DUPFD_CLOEXEC) {
        add_argument(walk, 2, LOCK_MAX, true);
    }
}

static void add_prctl(const struct walk *walk)
{
    const int option = (int)walk->arguments[0];

    if (option == PR_SET_SECCOMP)
        walk->memory->kind = CALL_SECCOMP;
    if (option == PR_SET_NAME || option == PR_GET_NAME)
        add_argument(walk, 1, 16, option == PR_GET_NAME);
    else
        add_anywhere(walk, true);
}

/* For a restart_syscall whose original call we did not see. The registers still hold that call's
 * arguments. It is a futex wait, which is recognised by the arguments that libc uses, or else a
 * poll or a sleep. */
static void add_unknown_restart(const struct walk *walk)
{
    const uint64_t *arguments = walk->arguments;

    if ((arguments[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
        (uint32_t)arguments[5] == FUTEX_BITSET_MATCH_ANY) {
        add_futex(walk);
        return;
    }
    add_argument(walk, 0, arguments[1] >> 20 ? 0 : 8 * MAX(arguments[1], 1), true);
    add_argument(walk, 1, TIME, true);
    add_argument(walk, 3, TIME, true);
}

static void add_remapping(const struct walk *walk, enum shape shape)
{
    const uint64_t *arguments = walk->arguments;

    if (shape == SHAPE_MPROTECT && (arguments[2] & PROT_GROWSDOWN))
        add_anywhere(walk, true);
    else if (shape != SHAPE_MMAP || (arguments[3] & MAP_FIXED))
        add_argument(walk, 0, MAX(arguments[1], 1), true);
    if (shape == SHAPE_MREMAP && (arguments[3] & MREMAP_FIXED))
        add_argument(walk, 4, arguments[2], true);
}

static void add_special(const struct walk *walk, enum shape shape)
{
    switch (shape) {
    case SHAPE_FUTEX:
        add_futex(walk);
        break;
    case SHAPE_FORK:
        adds_process(walk, 0);
        break;
    case SHAPE_CLONE:
        add_clone(walk);
        break;
    case SHAPE_CLONE3:
        add_clone3(walk);
        break;
    case SHAPE_IOCTL:
        add_ioctl(walk);
        break;
    case SHAPE_FCNTL:
        add_fcntl(walk);
        break;
    case SHAPE_PRCTL:
        add_prctl(walk);
        break;
    case SHAPE_SECCOMP:
        if (walk->arguments[0] <= SECCOMP_SET_MODE_FILTER)
            walk->memory->kind = CALL_SECCOMP;
        add_anywhere(walk, true);
        break;
    case SHAPE_SIGNAL_FRAME:
        add(walk, (struct syscall_buffer){walk->context->sp - 2 * walk->word, SIGNAL_FRAME_SIZE_MAX,
                                          .parent = BUFFER_OF_ARGUMENT});
        break;
    case SHAPE_UNKNOWN_RESTART:
        add_unknown_restart(walk);
        break;
    default:
        add_remapping(walk, shape);
    }
}

static uint64_t array_size(uint64_t count, uint64_t element)
{
    /* A count of bytes is a size_t, but a count of larger elements is an int. */
    return element == 1 ? count : (uint32_t)count * element;
}

/* struct epoll_event is packed on x86 only. */
static uint32_t epoll_event_size(const struct arch *arch)
{
    return arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386 ? 12 : 16;
}

static void add_buffer(const struct walk *walk, const struct buffer_rule *rule)
{
    const uint64_t count = walk->arguments[rule->count], word_bits = 8 * walk->word;
    struct syscall_buffer buffer = at_argument(walk, rule->pointer, rule->size, rule->writes);

    buffer.output = rule->output;
    switch (rule->shape) {
    case SHAPE_FIXED:
        break;
    case SHAPE_EVENTS:
        buffer.unit = epoll_event_size(walk->context->arch);
        buffer.size = array_size(count, buffer.unit);
        break;
    case SHAPE_DATA:
    case SHAPE_ARRAY:
        buffer.unit = rule->shape == SHAPE_DATA ? rule->size : 0;
        buffer.size = array_size(count, rule->size);
        break;
    case SHAPE_BITS:
        buffer.size = ((uint32_t)count + word_bits - 1) / word_bits * walk->word;
        break;
    case SHAPE_SIZED:
        add(walk, (struct syscall_buffer){count, buffer.address ? sizeof(int) : 0, true,
                                          .parent = BUFFER_OF_ARGUMENT, .place = rule->count,
                                          .output = OUTPUT_ON_SUCCESS});
        add_sized(walk, buffer, count, sizeof(int), 0);
        return;
    case SHAPE_INDIRECT:
        buffer.size = 2 * walk->word;
        buffer = at_word(walk, add(walk, buffer), 0, rule->size, rule->writes);
        break;
    case SHAPE_TEXT:
        add_text(walk, rule->pointer);
        return;
    case SHAPE_VECTOR:
        buffer.writes = false;
        add_vector(walk, buffer, (uint32_t)count, rule->writes, 1);
        return;
    case SHAPE_MESSAGE:
    case SHAPE_MESSAGES:
        add_messages(walk, rule);
        return;
    case SHAPE_ANYWHERE:
        add_anywhere(walk, rule->writes);
        return;
    default:
        add_special(walk, rule->shape);
        return;
    }
    add(walk, buffer);
}

bool is_proc_file(const struct thread *thread, int fd, const char *const *names)
{
    char link[64], path[128];

    snprintf(link, sizeof link, "task/%d/fd/%d", thread->tid, fd);
    path[MAX(readlinkat(thread->tracee->dir, link, path, sizeof path - 1), 0)] = '\0';
    for (; strstr(path, "/proc/") && *names; names++)
        if (!strcmp(strrchr(path, '/') + 1, *names))
            return true;
    return false;
}

void syscall_memory_find(struct syscall_memory *memory, const struct syscall_rule *rule,
                         const struct system_call *call, const struct call_context *context)
{
    const struct walk walk = {memory, call->arguments, context, context->arch->word_size};

    utarray_clear(memory->buffers);
    memory->kind = rule ? rule->kind : CALL_PLAIN;
    memory->traits = rule ? rule->traits : 0;
    if (!rule)
        add_anywhere(&walk, true);
    for (size_t i = 0; rule && i < RULE_BUFFERS && rule->buffers[i].shape; i++)
        if (context->wants_reads || rule->buffers[i].writes ||
            rule->buffers[i].shape == SHAPE_MESSAGES)
            add_buffer(&walk, &rule->buffers[i]);
    if ((memory->traits & CALL_WRITES_FILE) && context->thread &&
        is_proc_file(context->thread, (int)call->arguments[0], (const char *const[]){"mem", NULL}))
        add_anywhere(&walk, true);
}

void syscall_memory_add_anywhere(struct syscall_memory *memory)
{
    array_push(memory->buffers, &(struct syscall_buffer){ANYWHERE, ~(uint64_t)ANYWHERE, true,
                                                         .parent = BUFFER_OF_ARGUMENT});
}

bool syscall_buffer_is_anywhere(const struct syscall_buffer *buffer)
{
    return buffer->address == ANYWHERE;
}

uint64_t syscall_buffer_extent(const struct syscall_buffer *buffer, int64_t result, uint64_t *left)
{
    /* A call that fails with EFAULT may have touched any part of the buffer first. */
    if (!buffer->unit || result == -EFAULT)
        return buffer->size;

    const uint64_t size = MIN(buffer->size, *left * buffer->unit);
    *left -= size / buffer->unit;
    return size;
}
