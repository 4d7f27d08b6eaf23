/* Receives the rest of a recvmsg with MSG_WAITALL, with the control data that comes with it. */
#include "daemon/tracee/syscall/received_message.h"

#include <limits.h>
#include <sys/socket.h>

#include "arch/syscalls.h"
#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"

/* A goroutine's stack may have little room, so a long list of buffers takes several parts. */
enum { PIECES_MAX = 16 };

struct control_buffer message_control_of(const struct tracee *tracee,
                                         const struct system_call *call)
{
    uint64_t arguments[CALL_ARGUMENTS];

    if (strcmp(call_unwrap(tracee, call, arguments), "recvmsg") != 0 ||
        !(arguments[2] & MSG_WAITALL))
        return (struct control_buffer){0};
    return (struct control_buffer){tracee_read_word(tracee, arguments[1], MESSAGE_CONTROL),
                                   tracee_read_word(tracee, arguments[1], MESSAGE_CONTROL_SIZE)};
}

bool message_knows_control(const struct thread *thread, uint64_t header)
{
    const uint64_t address = tracee_read_word(thread->tracee, header, MESSAGE_CONTROL);

    /* A size of 0 may have been read when the call had just been interrupted. */
    return !address || (address == thread->restart.control.address && thread->restart.control.size);
}

/* The pages engine may have given the kernel a copy of the header, which it has yet to copy back.
 * The registers then point to that. */
static uint64_t header_in_registers(struct thread *thread)
{
    return thread_registers(thread)->value[thread->tracee->arch->calls->arguments[1]];
}

bool message_has_control_data(struct thread *thread, const struct system_call *call,
                              uint64_t header)
{
    const struct tracee *tracee = thread->tracee;
    const uint64_t written =
        call_is(tracee->arch, call, "recvmsg") ? header_in_registers(thread) : header;
    int flags = 0;

    tracee_peek(tracee, written + MESSAGE_FLAGS * tracee->arch->word_size, &flags, sizeof flags);
    return tracee_read_word(tracee, written, MESSAGE_CONTROL_SIZE) || (flags & MSG_CTRUNC);
}

/* Fills in an address and a size for each piece, and returns how many pieces there are. */
static size_t list_pieces(const struct tracee *tracee, uint64_t header, uint64_t done,
                          uint64_t pieces[2 * PIECES_MAX])
{
    const uint64_t vector = tracee_read_word(tracee, header, MESSAGE_VECTOR);
    const uint64_t length = tracee_read_word(tracee, header, MESSAGE_VECTOR_SIZE);
    size_t count = 0;

    for (size_t i = 0; i < MIN(length, IOV_MAX) && count < PIECES_MAX; i++) {
        const uint64_t size = tracee_read_word(tracee, vector, 2 * i + 1), full = MIN(size, done);

        done -= full;
        pieces[2 * count] = tracee_read_word(tracee, vector, 2 * i) + full;
        pieces[2 * count + 1] = size - full;
        count += full < size;
    }
    return count;
}

/* Returns the address of the new header, or 0. */
static uint64_t write_header(struct thread *thread, uint64_t header, uint64_t done)
{
    const struct tracee *tracee = thread->tracee;
    const struct arch *arch = tracee->arch;
    uint64_t words[MESSAGE_WORDS + 2 * PIECES_MAX] = {0};
    _Static_assert(sizeof words <= BORROWED_STACK_MAX, "");

    const size_t pieces = list_pieces(tracee, header, done, words + MESSAGE_WORDS);
    const size_t count = MESSAGE_WORDS + 2 * pieces;
    const uint64_t place = borrowed_stack_place(thread, count * arch->word_size);

    words[MESSAGE_VECTOR] = place + MESSAGE_WORDS * arch->word_size;
    words[MESSAGE_VECTOR_SIZE] = pieces;
    words[MESSAGE_CONTROL] = tracee_read_word(tracee, header, MESSAGE_CONTROL);
    words[MESSAGE_CONTROL_SIZE] = words[MESSAGE_CONTROL] ? thread->restart.control.size : 0;
    return borrowed_stack_write_words(thread, words, count);
}

bool message_make_rest(struct thread *thread, uint64_t header, uint64_t done,
                       struct system_call *part)
{
    *part = (struct system_call){
        syscall_number(thread->tracee->arch, "recvmsg"),
        {part->arguments[0], write_header(thread, header, done), part->arguments[3]},
        .end = part->end};
    return part->arguments[1];
}

/* The flags follow the size directly. */
void message_take_results(struct thread *thread, uint64_t header)
{
    const struct tracee *tracee = thread->tracee;
    const size_t offset = MESSAGE_CONTROL_SIZE * tracee->arch->word_size;
    const size_t size = tracee->arch->word_size + sizeof(int);
    uint64_t written = header_in_registers(thread);
    uint8_t results[sizeof(uint64_t) + sizeof(int)];

    if (call_is(tracee->arch, &thread->call, "socketcall"))
        written = tracee_read_word(tracee, written, 1);
    if (tracee_peek(tracee, written + offset, results, size))
        tracee_poke(tracee, header + offset, results, size);
}
