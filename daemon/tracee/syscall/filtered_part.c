/* Keeps a part from being killed by a seccomp filter of the program's own. */
#include "daemon/tracee/syscall/filtered_part.h"

#include "daemon/tracee/syscall/borrowed_stack.h"
#include "daemon/tracee/syscall/received_message.h"
#include "daemon/tracee/syscall/state.h"
#include "daemon/tracee/thread/seccomp.h"

void filtered_part_find_filter(struct thread *thread)
{
    if (thread_seccomp(thread) == SECCOMP_HARMLESS)
        thread->restart.filter = PART_UNFILTERED;
    else
        thread->restart.filter =
            thread_may_suspend_seccomp(thread) ? PART_SUSPENDS_FILTER : PART_FILTERED;
}

/* Its piece of memory becomes a vector of one. */
static bool make_vector_call(struct thread *thread, struct system_call *part)
{
    const struct arch *arch = thread->tracee->arch;
    const size_t word = arch->word_size;
    uint8_t vector[2 * sizeof(uint64_t)];

    bytes_store(vector, word, arch->big_endian, part->arguments[1]);
    bytes_store(vector + word, word, arch->big_endian, part->arguments[2]);
    *part = thread->restart.call;
    part->arguments[1] = borrowed_stack_write(thread, vector, 2 * word);
    part->arguments[2] = 1;
    return part->arguments[1];
}

bool filtered_part_adapt(struct thread *thread, const struct transfer *transfer, uint64_t done,
                         struct system_call *part)
{
    const struct arch *arch = thread->tracee->arch;
    const struct system_call *own = &thread->restart.call;

    if (thread->restart.filter != PART_FILTERED || part->number == own->number)
        return true;
    if (call_is(arch, own, "sendmsg"))
        return message_make_rest(thread, transfer->data, done, own->number, part);
    if (transfer->kind->shape == DATA_VECTOR)
        return make_vector_call(thread, part);
    part->number = own->number;
    return transfer->kind->shape == DATA_FLAT && !call_is(arch, own, "socketcall");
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
