/* Compares the buffers of a system call with a probe's bytes. */
#include "daemon/engine/syscall_effect.h"

#include "daemon/tracee/syscall/syscall_memory.h"

/* `rule` says what the call's arguments mean. */
static enum syscall_effect effect_by_rule(const struct probe *probe,
                                          const struct syscall_rule *rule,
                                          const struct system_call *call,
                                          const struct thread *thread, int64_t result)
{
    const struct arch *arch = probe->target->arch;
    const struct memory memory = target_memory(probe->target);
    const struct call_context context = {arch, &memory, .wants_reads = false, .thread = thread};
    AUTO(array_free) UT_array *buffers = ARRAY_NEW(struct syscall_buffer);
    uint64_t left = MAX(result, 0);

    syscall_memory_find(&(struct syscall_memory){.buffers = buffers}, rule, call, &context);
    ARRAY_FOREACH (const struct syscall_buffer, buffer, buffers) {
        const uint64_t size = syscall_buffer_extent(buffer, result, &left);

        if (buffer->writes &&
            ranges_overlap(buffer->address, size, probe->state->address, probe->state->size))
            return syscall_buffer_is_anywhere(buffer) ? EFFECT_ANYWHERE : EFFECT_BY_ARGUMENT;
    }
    return EFFECT_NONE;
}

enum syscall_effect probe_syscall_effect(const struct probe *probe, const struct system_call *call,
                                         const struct thread *thread, int64_t result)
{
    const struct arch *arch = probe->target->arch;
    const uint64_t *arguments = call->arguments;

    /* The offset in /proc/PID/mem is an address. In any other file it would be a rare coincidence.
     */
    if (arch->word_size == sizeof(uint64_t) && call_is(arch, call, "pwrite64") &&
        ranges_overlap(arguments[3], MIN((uint64_t)MAX(result, 0), arguments[2]),
                       probe->state->address, probe->state->size))
        return EFFECT_BY_ARGUMENT;
    /* Its second list of buffers is filled as readv's is. */
    if (call_is(arch, call, "process_vm_writev")) {
        const struct system_call readv = {.arguments = {0, arguments[3], arguments[4]}};

        return MAX(effect_by_rule(probe, syscall_rule_named("readv"), &readv, NULL, result),
                   EFFECT_ANYWHERE);
    }
    return effect_by_rule(probe, syscall_rule_of(arch, call), call, thread, result);
}

enum syscall_effect probe_effect_of_thread(const struct probe *probe, struct thread *thread)
{
    return probe_syscall_effect(probe, &thread->call, thread,
                                thread->in_call ? INT32_MAX : thread_call_result(thread));
}
