/* Works out the calls that move what is left of a transfer. */
#include "daemon/tracee/syscall/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/socket.h"
#include "daemon/tracee/syscall/completion_wait.h"
#include "daemon/tracee/syscall/filtered_part.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/socket_part.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/syscall/transfer_call.h"
#include "daemon/tracee/thread/descriptor.h"

/* A quick test of whether the call is meant to move all of its data. */
static bool wants_everything(const struct thread *thread, const struct transfer *transfer,
                             uint64_t done)
{
    const enum data_shape shape = transfer->kind->shape;

    switch (transfer->kind->direction) {
    case SENDS:
        return !(transfer->flags & (shape == DATA_VECTOR ? RWF_NOWAIT : MSG_DONTWAIT));
    case RECEIVES:
        if (shape == DATA_MESSAGES)
            return !(transfer->flags & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE));
        return transfer_flags(transfer) ==
               (MSG_WAITALL | (transfer_peeks(transfer) ? MSG_PEEK : 0));
    case READS:
        return (done % getpagesize() == 0 || thread->restart.shows_parts) &&
               transfer_may_have_room(transfer, done) &&
               (transfer->fd < 0 || transfer_uses_endless_device(thread, transfer));
    default:
        return true;
    }
}

/* The part is the next contiguous piece of memory. A message's control data has been sent with its
 * first byte, so it is not needed again. */
static bool find_piece(const struct tracee *tracee, const struct transfer *transfer, uint64_t done,
                       struct system_call *part)
{
    const struct transfer_call *kind = transfer->kind;
    const uint64_t most = transfer->most - MIN(done, transfer->most);
    uint64_t address = transfer->data, size = transfer->size;

    if (kind->shape != DATA_FLAT) {
        const bool is_message = kind->shape == DATA_MESSAGE;
        const uint64_t vector =
            is_message ? tracee_read_word(tracee, address, MESSAGE_VECTOR) : address;
        const uint64_t count =
            is_message ? tracee_read_word(tracee, address, MESSAGE_VECTOR_SIZE) : size;

        size = 0;
        for (size_t i = 0; i < MIN(count, IOV_MAX) && done >= size; i++) {
            done -= size;
            address = tracee_read_word(tracee, vector, 2 * i);
            size = tracee_read_word(tracee, vector, 2 * i + 1);
        }
    }

    part->number = syscall_number(tracee->arch, kind->rest);
    part->arguments[0] = transfer->fd;
    part->arguments[kind->data] = address + done;
    part->arguments[kind->data + 1] = MIN(size - done, most);
    if (kind->flags != NO_ARGUMENT)
        part->arguments[kind->data + 2] =
            transfer->flags | (kind->direction == SENDS ? MSG_NOSIGNAL : 0);
    return done < size && most;
}

static uint32_t read_message_length(const struct tracee *tracee, uint64_t address)
{
    const struct memory memory = breakpoints_memory(tracee->breakpoints);
    uint32_t length;

    return memory_read(&memory, address, &length, sizeof length) ? length : UINT32_MAX;
}

/* On a stream, sendmmsg counts a message of which it has sent only some bytes. */
static bool find_rest_of_message(const struct tracee *tracee, const struct transfer *transfer,
                                 uint64_t message, struct transfer_part *part)
{
    static const struct transfer_call kind = {.rest = "sendto", SENDS, DATA_MESSAGE, .data = 1};
    const struct transfer one = {&kind, .fd = transfer->fd, transfer->flags, message,
                                 .most = transfer->most};
    const uint64_t length = message + MESSAGE_WORDS * tracee->arch->word_size;

    if (!find_piece(tracee, &one, read_message_length(tracee, length), &part->call))
        return false;
    part->message_length = length;
    return true;
}

/* The part is the same call, for less data. */
static bool find_remainder(const struct tracee *tracee, const struct transfer *transfer,
                           uint64_t done, uint64_t most, struct system_call *part)
{
    const uint64_t size = MIN(transfer->size, most);

    part->number = syscall_number(tracee->arch, transfer->kind->rest);
    memcpy(part->arguments, transfer->arguments, sizeof part->arguments);
    part->arguments[transfer->kind->size] = size - done;
    return done < size;
}

static bool find_messages(const struct tracee *tracee, const struct transfer *transfer,
                          uint64_t done, struct transfer_part *part)
{
    const uint64_t stride = COUNTED_MESSAGE_WORDS * tracee->arch->word_size;
    const uint64_t next = transfer->data + done * stride;
    const bool sends = transfer->kind->direction == SENDS;

    if (sends && find_rest_of_message(tracee, transfer, next - stride, part))
        return true;
    if (!find_remainder(tracee, transfer, done, sends ? IOV_MAX : UINT_MAX, &part->call))
        return false;
    part->call.arguments[transfer->kind->data] = next;
    return true;
}

bool transfer_find_part(const struct thread *thread, const struct system_call *call, uint64_t done,
                        struct transfer_part *part)
{
    const struct tracee *tracee = thread->tracee;
    const struct read_minimum *minimum = &thread->restart.minimum;
    struct transfer transfer;

    *part = (struct transfer_part){.call.end = call->end};
    if (call_waits_for_completions(tracee->arch, call->number))
        return completion_wait_find_rest(tracee->arch, call, done, &part->call);
    if (!transfer_read(tracee, call, &transfer))
        return false;
    /* Only a part of one byte shows when that came, and so when a gap begins. */
    if (minimum->bytes)
        transfer.most = MIN(minimum->bytes, minimum->gap ? done + 1 : UINT64_MAX);
    else if (!wants_everything(thread, &transfer, done))
        return false;
    if (transfer_peeks(&transfer)) {
        part->starts_again = true;
        return done < transfer.size && find_piece(tracee, &transfer, 0, &part->call);
    }
    switch (transfer.kind->shape) {
    case DATA_MESSAGES:
        return find_messages(tracee, &transfer, done, part);
    case DATA_IN_PIPE:
        /* Once splice has moved something, it does not wait for the pipe to fill again. */
        transfer.arguments[transfer.kind->size + 1] |= SPLICE_F_NONBLOCK;
        return find_remainder(tracee, &transfer, done, transfer.most, &part->call);
    case DATA_IN_FILE:
        return find_remainder(tracee, &transfer, done, transfer.most, &part->call);
    default:
        if (!find_piece(tracee, &transfer, done, &part->call))
            return false;
        if (transfer_receives_message(&transfer) && !minimum->bytes &&
            message_knows_control(thread, transfer.data))
            part->header = transfer.data;
        else
            part->lacks_control = transfer_receives_message(&transfer);
        return true;
    }
}

/* A descriptor that came with the part would be lost. So the part takes only bytes that are known
 * to have none, or else waits for some without taking them. False once a descriptor is queued. */
static bool avoid_descriptors(struct thread *thread, int socket, struct system_call *part)
{
    const int fd = (int)part->arguments[0];
    AUTO_FREE char *info = xasprintf("task/%d/fdinfo/%d", thread->tid, fd);
    int queued;

    if (socket_option(socket, SO_DOMAIN) != AF_UNIX)
        return true;
    if (ioctl(socket, FIONREAD, &queued) || proc_number(thread->tracee->dir, info, "scm_fds", 1))
        return false;
    part->arguments[2] = MIN(part->arguments[2], (uint64_t)MAX(queued, 1));
    part->arguments[3] = queued ? part->arguments[3] : MSG_PEEK;
    thread->restart.part_peeks = !queued;
    return true;
}

/* A part would start the file's timeout again, and a terminal waits without end for a part's first
 * byte. A timeout that is not for the whole call runs on over the parts that have moved nothing. */
static void set_deadline(struct thread *thread, const struct transfer *transfer, int socket)
{
    struct restart *restart = &thread->restart;
    const bool spans_call = socket >= 0 && socket_timeout_spans_call(transfer, socket);
    const uint64_t timeout = spans_call || restart->part_mode == PART_WAITS
                                 ? socket_part_timeout(transfer, socket)
                                 : restart->minimum.gap;

    if (!spans_call && !restart_follows_idle_part(restart))
        restart->began = clock_now();
    restart->deadline = timeout ? restart->began + timeout : 0;
}

/* The woken call has let go of its file, and another thread may have closed the descriptor and
 * opened another file with its number. */
static bool has_same_file(struct restart *restart, struct file_identity file)
{
    if (!restart->file.inode)
        restart->file = file;
    return files_are_same(restart->file, file);
}

void transfer_note_file(struct thread *thread)
{
    struct transfer transfer;
    const bool may_be_replaced =
        thread->tracee->threads->next && transfer_read(thread->tracee, &thread->call, &transfer) &&
        (transfer.kind->direction == SENDS ||
         (transfer.kind->direction == RECEIVES && (transfer.flags & MSG_WAITALL)));

    thread->restart.file = may_be_replaced ? descriptor_status(thread, transfer.fd).identity
                                           : (struct file_identity){0};
}

bool transfer_prepare_part(struct thread *thread, struct transfer_part *part, uint64_t done)
{
    struct restart *restart = &thread->restart;
    struct system_call *call = &part->call;
    struct transfer transfer;

    restart->part_mode = PART_BLOCKS;
    restart->filter = PART_UNFILTERED;
    restart->part_peeks = false;
    restart->counted_header = 0;
    if (!transfer_read(thread->tracee, &restart->call, &transfer))
        return true;

    const struct file_status file = descriptor_status(thread, transfer.fd);
    if (!has_same_file(restart, file.identity))
        return false;
    filtered_part_find_filter(thread);

    AUTO_CLOSE int socket = descriptor_copy_socket(thread, transfer.fd, file.type);
    if (socket >= 0 && transfer_moves_memory(&transfer) &&
        !socket_part_adapt(thread, &transfer, socket, call))
        return false;
    set_deadline(thread, &transfer, socket);
    if (restart->part_mode == PART_WAITS)
        return true;
    if (part->header && !message_make_rest(thread, part->header, done, call))
        return false;
    return (!part->lacks_control || avoid_descriptors(thread, socket, call)) &&
           filtered_part_adapt(thread, &transfer, call);
}

uint64_t transfer_add_part(struct thread *thread, const struct transfer_part *part, uint64_t done,
                           uint64_t result)
{
    const struct tracee *tracee = thread->tracee;

    if (thread->restart.part_mode == PART_WAITS || thread->restart.part_peeks)
        return done;
    if (part->starts_again)
        return MAX(done, result);
    if (part->header && result)
        message_take_results(thread, part->header);
    if (!part->message_length)
        return done + result;
    if (result && thread->restart.counted_header)
        result = read_message_length(tracee, thread->restart.counted_header +
                                                 MESSAGE_WORDS * tracee->arch->word_size);

    const uint32_t length = read_message_length(tracee, part->message_length) + result;
    breakpoints_write(tracee->breakpoints, part->message_length, (const uint8_t *)&length,
                      sizeof length);
    return done;
}
