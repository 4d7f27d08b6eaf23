/* Marks the bytes that a blocking system call is certain to have written, for each kind of result
 * structure. */
#include "daemon/engine/pages/syscall_outputs.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>

struct marks {
    bool *written;
    uint64_t size;
};

static void mark(const struct marks *marks, uint64_t offset, uint64_t size)
{
    if (offset < marks->size)
        memset(marks->written + offset, true, MIN(size, marks->size - offset));
}

/* The table gives the size of the 64-bit structure. Its members may be half as wide in a 32-bit
 * program. */
static uint64_t least_fixed_size(const struct syscall_buffer *buffer, size_t word)
{
    return word == 4 && buffer->size > sizeof(int) ? buffer->size / 2 : buffer->size;
}

static void mark_headers(const struct marks *marks, const struct syscall_buffer *buffer,
                         const struct call_outcome *outcome)
{
    const size_t word = outcome->context.arch->word_size;
    const bool is_one = buffer->size == MESSAGE_WORDS * word;
    const int64_t count = is_one ? outcome->result >= 0 : outcome->result;

    for (int64_t i = 0; i < count; i++) {
        const uint64_t at = i * COUNTED_MESSAGE_WORDS * word;

        mark(marks, at + MESSAGE_WORDS * word, sizeof(int)); /* mmsghdr's msg_len */
        if (buffer->output == OUTPUT_SENT_HEADERS)
            continue;
        if (call_context_load(&outcome->context, buffer->address + at + MESSAGE_NAME * word, word))
            mark(marks, at + MESSAGE_NAME_SIZE * word, sizeof(int));
        mark(marks, at + MESSAGE_CONTROL_SIZE * word, word + sizeof(int)); /* and msg_flags */
    }
}

void syscall_buffer_mark_output(const struct syscall_buffer *buffer,
                                const struct call_outcome *outcome, bool *written)
{
    const struct marks marks = {written, buffer->size};
    const size_t word = outcome->context.arch->word_size, three_ints = 3 * sizeof(int);
    const int64_t result = outcome->result;

    switch (buffer->output) {
    case OUTPUT_UNKNOWN:
        break;
    case OUTPUT_ON_SUCCESS:
    case OUTPUT_IF_POSITIVE:
        if (result >= (buffer->output == OUTPUT_IF_POSITIVE))
            mark(&marks, 0, least_fixed_size(buffer, word));
        break;
    case OUTPUT_ALL_OR_NOTHING:
        mark(&marks, 0, outcome->has_changed ? least_fixed_size(buffer, word) : 0);
        break;
    case OUTPUT_BITS:
        mark(&marks, 0, result >= 0 ? buffer->size : 0);
        break;
    case OUTPUT_POLL:
        if (result >= 0 || result == -EINTR || is_restart_error(-result))
            for (uint64_t at = 0; at < buffer->size; at += sizeof(struct pollfd))
                mark(&marks, at + offsetof(struct pollfd, revents), sizeof(short));
        break;
    case OUTPUT_CHILD_INFO:
        mark(&marks, 0, three_ints);                         /* si_signo, si_errno, si_code */
        mark(&marks, roundup(three_ints, word), three_ints); /* si_pid, si_uid, si_status */
        break;
    case OUTPUT_SIZED:
        if (result >= buffer->least_result)
            mark(&marks, 0,
                 call_context_load(&outcome->context, buffer->length_address, buffer->length_size));
        break;
    case OUTPUT_RECEIVED_HEADERS:
    case OUTPUT_SENT_HEADERS:
        mark_headers(&marks, buffer, outcome);
        break;
    }
}
