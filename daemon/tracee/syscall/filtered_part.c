/* Keeps a part from being killed by a seccomp filter of the program's own. */
#include "daemon/tracee/syscall/filtered_part.h"

#include "arch/syscalls.h"
#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/thread/seccomp.h"

void filtered_part_find_filter(struct thread *thread)
{
    if (thread_seccomp(thread) == SECCOMP_HARMLESS)
        thread->restart.filter = PART_UNFILTERED;
    else
        thread->restart.filter =
            thread_may_suspend_seccomp(thread) ? PART_SUSPENDS_FILTER : PART_FILTERED;
}

/* The part becomes the program's call, with these words in memory as its second argument. */
static bool pass_in_memory(struct thread *thread, size_t first, size_t count,
                           struct system_call *part)
{
    const uint64_t address = borrowed_stack_write_words(thread, part->arguments + first, count);

    *part = thread->restart.call;
    part->arguments[1] = address;
    return address;
}

/* The part, a sendto or recvfrom, becomes a call for one message with that piece of memory. */
static bool make_message_call(struct thread *thread, bool takes_count, struct system_call *part)
{
    uint64_t words[COUNTED_MESSAGE_WORDS] = {0}, *arguments = part->arguments;

    words[MESSAGE_VECTOR] = borrowed_stack_write_words(thread, arguments + 1, 2);
    words[MESSAGE_VECTOR_SIZE] = 1;
    arguments[1] = borrowed_stack_write_words(thread, words, COUNT_OF(words));
    arguments[2] = takes_count ? 1 : arguments[3];
    thread->restart.counted_header = takes_count ? arguments[1] : 0;
    return words[MESSAGE_VECTOR] && arguments[1];
}

static bool make_own_kind(struct thread *thread, const struct transfer *transfer,
                          struct system_call *part)
{
    const struct transfer_call *kind = transfer->kind;
    const long number = syscall_number(thread->tracee->arch, kind->name);

    if (part->number == number)
        return true;
    part->number = number;
    if (kind->shape == DATA_FLAT)
        return true;
    if (kind->shape != DATA_VECTOR)
        return make_message_call(thread, kind->shape == DATA_MESSAGES, part);

    /* The piece's address and size make a vector of one. */
    const bool has_room = pass_in_memory(thread, 1, 2, part);
    part->arguments[2] = 1;
    return has_room;
}

bool filtered_part_adapt(struct thread *thread, const struct transfer *transfer,
                         struct system_call *part)
{
    return thread->restart.filter != PART_FILTERED ||
           (make_own_kind(thread, transfer, part) &&
            (!call_is(thread->tracee->arch, &thread->restart.call, "socketcall") ||
             pass_in_memory(thread, 0, CALL_ARGUMENTS, part)));
}

/* Another thread could have changed the code, so that this one has entered some other call. */
void filtered_part_begin(const struct thread *thread)
{
    const struct system_call *part = &thread->restart.part;

    if (thread->restart.filter == PART_SUSPENDS_FILTER && thread->call.number == part->number &&
        !thread->call.is_compat &&
        !memcmp(thread->call.arguments, part->arguments, sizeof part->arguments))
        thread_suspend_seccomp(thread, true);
}

void filtered_part_end(const struct thread *thread)
{
    if (thread->restart.filter == PART_SUSPENDS_FILTER)
        thread_suspend_seccomp(thread, false);
}
