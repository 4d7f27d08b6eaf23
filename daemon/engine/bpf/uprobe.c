/* Checks an instruction, and its process, before a uprobe is placed there. */
#include "daemon/engine/bpf/uprobe.h"

#include <signal.h>
#include <string.h>

/* Each pin is an event that stays open, and takes milliseconds to close. */
enum { PINS_MAX = 16 };
/* Linux 6.18 turns a uprobe on a five-byte nop into this instruction. */
enum { X86_CALL = 0xe8 };

/* A thread is exiting from the moment that it is killed: the kernel's PF_EXITING and PF_SIGNALED.
 */
static bool is_exiting(int dir, pid_t tid)
{
    enum { EXITING_FLAGS = 0x404 };
    const bool is_killed = proc_signals(dir, tid, "SigPnd") & 1 << (SIGKILL - 1);
    const uint64_t flags = proc_stat(dir, tid, STAT_FLAGS);

    return is_killed || !flags || (flags & EXITING_FLAGS);
}

bool has_lost_main_thread(const struct target *target)
{
    if (!is_exiting(target->dir, target->pid))
        return false;

    AUTO(array_free) UT_array *threads = proc_threads(target->dir);
    ARRAY_FOREACH (const pid_t, tid, threads)
        if (!is_exiting(target->dir, *tid))
            return true;
    return false;
}

bool uprobe_is_silent(const struct probe *probe)
{
    const struct arch *arch = probe->target->arch;
    const struct memory memory = target_memory(probe->target);
    uint8_t code[sizeof arch->breakpoint];

    return !uprobes_outlive_main_thread() ||
           (memory_read(&memory, probe->state->address, code, arch->breakpoint_size) &&
            memcmp(code, arch->breakpoint, arch->breakpoint_size) != 0 && code[0] != X86_CALL);
}

/* The listing starts with the oldest thread, which is the likeliest to last. */
bool uprobe_keep_pinned(const struct probe *probe, uint32_t index, struct uprobe_pin *pin)
{
    const struct target *target = probe->target;

    if (pin->tid && !is_exiting(target->dir, pin->tid))
        return !uprobe_is_silent(probe);

    AUTO(array_free) UT_array *threads = proc_threads(target->dir);
    ARRAY_FOREACH (const pid_t, tid, threads) {
        if (is_exiting(target->dir, *tid))
            continue;
        if (pin->count++ == PINS_MAX)
            return false;

        const struct broker_request request = {BROKER_PIN_UPROBE, .tid = *tid, .index = index,
                                               .address = probe->state->address};
        AUTO(error_free) struct error *error = target_ask_broker(target, request, NULL, NULL);
        pin->tid = *tid;
        if (!error)
            break;
    }
    return true;
}

/* A uprobe runs the instruction that is in the file, even if a text relocation or a live patch has
 * changed the one in memory. A breakpoint there may be another client's uprobe. */
static bool is_as_in_file(const struct probe *probe, const uint8_t *original)
{
    const struct arch *arch = probe->target->arch;
    const struct memory memory = target_memory(probe->target);
    const size_t length = arch->length(original, INSN_MAX_LENGTH);
    uint8_t code[INSN_MAX_LENGTH];

    if (!length || !memory_read(&memory, probe->state->address, code, length))
        return false;
    if (!memcmp(code, arch->breakpoint, arch->breakpoint_size))
        memcpy(code, original, arch->breakpoint_size);
    return !memcmp(code, original, length);
}

struct error *uprobe_check(const struct probe *probe)
{
    const struct target *target = probe->target;
    const struct broker_request request = {BROKER_READ_CODE, .pid = target->pid,
                                           .address = probe->state->address};
    struct broker_reply reply;

    /* The kernel finds a uprobe's process through that thread. */
    if (has_lost_main_thread(target))
        return error_new(ERROR_UNSUPPORTED, "a uprobe needs the main thread, which has exited");
    TRY(broker_query(target->host->broker, &request, &reply));
    if (!target->arch->allows_uprobe ||
        !target->arch->allows_uprobe(target->arch, reply.bytes, INSN_MAX_LENGTH))
        return error_new(ERROR_UNSUPPORTED,
                         "a uprobe could change what that instruction does: use the ptrace engine");
    if (!is_as_in_file(probe, reply.bytes))
        return error_new(ERROR_UNSUPPORTED, "a uprobe would undo a change that was made to that "
                                            "instruction in memory: use the ptrace engine");
    return NULL;
}
