/* Finds the watched bytes among the buffers of a system call that has returned. */
#include "daemon/engine/syscall_access.h"

#include <errno.h>

#include "daemon/tracee/syscall/syscall_table.h"

bool call_may_have_read(int64_t result)
{
    return result != -EFAULT && result != -ENOSYS && !is_restart_error(-result);
}

bool call_reads_structure(const struct syscall_buffer *buffer, const struct syscall_memory *found)
{
    if (buffer->unit || buffer->is_text || syscall_buffer_is_anywhere(buffer) ||
        found->kind == CALL_SIGRETURN)
        return false;
    /* The table counts a shared futex as written, since its page has to be writable. */
    return !buffer->writes || (found->traits & CALL_SLEEPS_WITHOUT_MEMORY) ||
           buffer->output == OUTPUT_POLL || buffer->output == OUTPUT_BITS ||
           buffer->output == OUTPUT_RECEIVED_HEADERS || buffer->output == OUTPUT_SENT_HEADERS;
}

/* The table has the largest size of each structure on any architecture, and a call may fail before
 * it reads one. */
uint64_t call_surely_read(const struct arch *arch, const struct syscall_buffer *buffer,
                          int64_t result)
{
    const bool has_read =
        result >= 0 || result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR;

    return has_read && buffer->parent == BUFFER_OF_ARGUMENT ? arch->word_size * 3 / 2 : 0;
}

unsigned call_unknown_pointers(const struct arch *arch, const struct system_call *call,
                               const struct syscall_memory *found)
{
    /* What these two do with their third argument depends on the second. */
    if (call_is(arch, call, "ioctl") || !strncmp(call_name(arch, call), "fcntl", strlen("fcntl")))
        return 1 << 2;
    ARRAY_FOREACH (const struct syscall_buffer, buffer, found->buffers)
        if (syscall_buffer_is_anywhere(buffer) && !(found->traits & CALL_COPIES_ACTIONS))
            return (1 << CALL_ARGUMENTS) - 1;
    return 0;
}

static bool points_near(const struct probe *probe, const struct system_call *call, unsigned which)
{
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        if ((which >> i & 1) && ranges_overlap(call->arguments[i], STRUCTURE_REACH,
                                               probe->state->address, probe->state->size))
            return true;
    return false;
}

static uint32_t access_through(const struct probe *probe, const struct syscall_buffer *buffer,
                               const struct syscall_memory *found, int64_t result)
{
    const uint64_t sure_size = call_surely_read(probe->target->arch, buffer, result);

    if (buffer->unit || buffer->is_text)
        return buffer->writes ? HIT_WRITE : HIT_READ;
    if (!call_reads_structure(buffer, found))
        return 0;
    return HIT_READ |
           (sure_size && probe->state->address < buffer->address + sure_size ? 0 : HIT_UNCERTAIN);
}

uint32_t probe_find_call_access(const struct probe *probe, struct thread *thread)
{
    const struct arch *arch = probe->target->arch;
    const struct system_call *call = &thread->call;
    const struct memory memory = target_memory(probe->target);
    const bool wants_reads = probe->access != ACCESS_WRITE;
    const int64_t result = thread_call_result(thread);
    uint64_t left = MAX(result, 0);
    uint32_t flags = 0;

    if (call->number < 0 || !call_may_have_read(result) || (!left && !wants_reads))
        return 0;

    const struct call_context context = {arch, &memory, thread_registers(thread)->value[arch->sp],
                                         wants_reads, NULL};
    AUTO(array_free) UT_array *buffers = ARRAY_NEW(struct syscall_buffer);
    struct syscall_memory found = {.buffers = buffers};

    syscall_memory_find(&found, syscall_rule_of(arch, call), call, &context);
    ARRAY_FOREACH (const struct syscall_buffer, buffer, buffers) {
        const uint64_t size = syscall_buffer_extent(buffer, result, &left);

        if (ranges_overlap(buffer->address, size, probe->state->address, probe->state->size))
            flags |= access_through(probe, buffer, &found, result);
    }
    if (!flags && points_near(probe, call, call_unknown_pointers(arch, call, &found)))
        flags = HIT_READ | HIT_UNCERTAIN;
    if (!wants_reads)
        return flags & HIT_WRITE;
    if (probe->access == ACCESS_READ)
        flags &= ~HIT_WRITE;
    return flags;
}
