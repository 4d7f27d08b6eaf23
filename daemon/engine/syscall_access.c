/* Finds the watched bytes among the buffers of a system call that has returned. */
#include "daemon/engine/syscall_access.h"

#include <errno.h>

#include "daemon/tracee/syscall/syscall_memory.h"
#include "daemon/tracee/syscall/syscall_table.h"

/* How far an unknown structure is taken to reach from the argument that points to it. */
enum { STRUCTURE_REACH = 256 };

static bool is_input(const struct syscall_buffer *buffer, const struct syscall_memory *found)
{
    /* The table counts a shared futex as written, since its page has to be writable. */
    return !buffer->writes || (found->traits & CALL_SLEEPS_WITHOUT_MEMORY) ||
           buffer->output == OUTPUT_POLL || buffer->output == OUTPUT_BITS ||
           buffer->output == OUTPUT_RECEIVED_HEADERS || buffer->output == OUTPUT_SENT_HEADERS;
}

/* Whether the call has surely read the bytes, which lie in one of its input structures. The table
 * has the largest size of each on any architecture, and a call may fail before it reads them. */
static bool has_surely_read(const struct probe *probe, const struct syscall_buffer *buffer,
                            int64_t result)
{
    const uint64_t smallest_size = probe->target->arch->word_size * 3 / 2;

    return (result >= 0 || result == -EAGAIN || result == -ETIMEDOUT || result == -EINTR) &&
           buffer->parent == BUFFER_OF_ARGUMENT &&
           probe->state->address < buffer->address + smallest_size;
}

static bool points_near(const struct probe *probe, const uint64_t *arguments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ranges_overlap(arguments[i], STRUCTURE_REACH, probe->state->address,
                           probe->state->size))
            return true;
    return false;
}

static uint32_t access_through(const struct probe *probe, const struct syscall_buffer *buffer,
                               const struct syscall_memory *found, int64_t result)
{
    if (buffer->unit || buffer->is_text)
        return buffer->writes ? HIT_WRITE : HIT_READ;
    if (!is_input(buffer, found) || found->kind == CALL_SIGRETURN)
        return 0;
    return HIT_READ | (has_surely_read(probe, buffer, result) ? 0 : HIT_UNCERTAIN);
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

    if (call->number < 0 || result == -EFAULT || result == -ENOSYS || is_restart_error(-result) ||
        (!left && !wants_reads))
        return 0;

    const struct call_context context = {arch, &memory, thread_registers(thread)->value[arch->sp],
                                         wants_reads, NULL};
    AUTO(array_free) UT_array *buffers = ARRAY_NEW(struct syscall_buffer);
    struct syscall_memory found = {.buffers = buffers};
    /* What these two do with their third argument depends on the second. */
    const bool has_command =
        call_is(arch, call, "ioctl") || !strncmp(call_name(arch, call), "fcntl", strlen("fcntl"));
    bool is_unknown = false;

    syscall_memory_find(&found, syscall_rule_of(arch, call), call, &context);
    ARRAY_FOREACH (const struct syscall_buffer, buffer, buffers) {
        const uint64_t size = syscall_buffer_extent(buffer, result, &left);

        if (syscall_buffer_is_anywhere(buffer))
            is_unknown |= !(found.traits & CALL_COPIES_ACTIONS);
        else if (ranges_overlap(buffer->address, size, probe->state->address, probe->state->size))
            flags |= access_through(probe, buffer, &found, result);
    }
    if (!flags && (has_command ? points_near(probe, &call->arguments[2], 1)
                               : is_unknown && points_near(probe, call->arguments, CALL_ARGUMENTS)))
        flags = HIT_READ | HIT_UNCERTAIN;
    if (!wants_reads)
        return flags & HIT_WRITE;
    if (probe->access == ACCESS_READ)
        flags &= ~HIT_WRITE;
    return flags;
}
