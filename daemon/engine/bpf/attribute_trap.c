/* Works out what the instruction or the system call of a BPF record did to the probe's bytes. */
#include "daemon/engine/bpf/attribute_trap.h"

#include <errno.h>

#include "daemon/engine/step_access.h"
#include "daemon/tracee/syscall/state.h"

static struct access_match examine_hit(struct decoder *decoder, const struct probe *probe,
                                       const struct hit_event *hit)
{
    struct step step = {.pc = hit->pc, .before = hit->registers};

    step.decoded = (hit->flags & HIT_CODE_AFTER) &&
                   probe->target->arch->decode(decoder, hit->code + CODE_BEFORE, CODE_AFTER,
                                               hit->pc, &step.insn);
    return step_examine(probe, &step, &hit->registers);
}

bool attribute_trap(struct decoder *decoder, const struct probe *probe, struct hit_event *hit)
{
    const uint32_t wanted = probe->access == ACCESS_WRITE ? HIT_WRITE : HIT_READ | HIT_WRITE;
    const bool is_certain = !(hit->flags & HIT_NEARBY), is_named = !(hit->flags & HIT_OTHER_SLOT);

    hit->flags &= ~(HIT_NEARBY | HIT_OTHER_SLOT);
    if (is_certain && wanted == HIT_WRITE) {
        hit->flags |= HIT_WRITE;
        return true;
    }

    struct access_match match = examine_hit(decoder, probe, hit);
    if (match.may_write && memcmp(hit->old.bytes, hit->new.bytes, probe->state->size) != 0)
        match.flags |= HIT_WRITE;
    hit->flags |= match.flags;
    if (is_certain || (match.flags & wanted))
        return true;
    /* The CPU has trapped an access to some slot, and the kernel took this one for the closest. */
    hit->flags |= HIT_UNCERTAIN;
    return is_named && (match.may_write || match.may_read);
}

enum syscall_effect find_syscall_effect(const struct probe *probe, const struct hit_event *hit)
{
    const struct arch *arch = probe->target->arch;
    struct system_call call = {.number = hit->syscall};

    /* An io_uring request has completed. */
    if (hit->syscall < 0)
        return EFFECT_ANYWHERE;
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call.arguments[i] = hit->registers.value[arch->calls->arguments[i]];
    if (calls_hide_first_argument(arch))
        call.arguments[0] = hit->address;

    const uint64_t result = hit->registers.value[arch->result];
    /* A 32-bit result is a failure only from -4095 to -1. Below that it is an address. */
    const bool is_narrow_failure = arch->word_size == 4 && (uint32_t)result > -4096U;
    const int64_t whole = is_narrow_failure ? (int32_t)result : (int64_t)result;
    /* On x86, that is what the register holds until the call returns. */
    return probe_syscall_effect(probe, &call, NULL, whole == -ENOSYS ? INT32_MAX : whole);
}

void attribute_kernel_trap(const struct probe *probe, struct hit_event *hit)
{
    if (probe->access == ACCESS_WRITE || probe->target->pid == WHOLE_MACHINE ||
        memcmp(hit->old.bytes, hit->new.bytes, probe->state->size) != 0)
        hit->flags |= HIT_WRITE;
    else if (find_syscall_effect(probe, hit) == EFFECT_NONE)
        hit->flags = (hit->flags & ~HIT_WRITE) | HIT_READ;
}

bool attribute_syscall(const struct probe *probe, struct hit_event *hit)
{
    const enum syscall_effect effect = find_syscall_effect(probe, hit);

    hit->flags |= HIT_WRITE | (effect == EFFECT_ANYWHERE ? HIT_UNCERTAIN : 0);
    return effect != EFFECT_NONE;
}
