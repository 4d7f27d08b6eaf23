/* Acts on the alarms that the BPF program or the RISC-V module has raised for a probe. */
#include "daemon/engine/bpf/alarms.h"

#include "arch/arm64/exclusive.h"
#include "daemon/engine/bpf/open_files.h"
#include "daemon/engine/unmapped.h"
#include "daemon/ipc/shared_maps.h"

void probe_notice_unseen_change(const struct probe *probe)
{
    probe_notice(probe, "the bytes were changed in a way that no slot sees, such as by another "
                        "process, by DMA, or by giving their page back to the kernel");
}

void probe_check_other_writers(struct probe *probe)
{
    probe_examine_open_files(probe);
    probe_check_sharing(probe);
}

/* The kernel has switched the slot off already, or will at each CPU's next trap. */
static void end_blocked_watch(struct probe *probe, uint32_t alarms)
{
    if (probe->end_reason)
        return;
    add_count(&probe->state->drops.lost, 1);
    probe_abort(probe, alarms & ALARM_32_BIT
                           ? "a 32-bit program has used the address, and its atomic sequences "
                             "could not get past the slot"
                           : "an atomic sequence could not get past the slot, so that was switched "
                             "off. The module " ARM64_EXCLUSIVE_MODULE " lets most sequences "
                             "through, and a watch on one process lets all through");
}

void probe_handle_alarms(struct probe *probe, uint32_t index, struct renewal_timer **renewal)
{
    struct bpf_probe *shared = (struct bpf_probe *)probe->state;
    const uint32_t alarms =
        __atomic_fetch_and(&shared->alarms, ALARM_REFUSED | ALARM_EXCLUSIVE, __ATOMIC_SEQ_CST);

    if (alarms & ALARM_REFUSED)
        target_forbid(probe->target);
    if ((alarms & ALARM_EXCLUSIVE) && probe->target->pid == WHOLE_MACHINE)
        end_blocked_watch(probe, alarms);
    else if (alarms & ALARM_EXCLUSIVE)
        probe_move(probe, probe->engine_id == BY_BPF
                              ? "atomic sequences cannot get past a slot of the bpf engine"
                              : "an atomic sequence is too unusual for the Sdtrig module to run");
    if (alarms & ALARM_CANNOT_PASS)
        probe_abort(probe, "an instruction or an atomic sequence has reached it that the Sdtrig "
                           "module cannot run, and that could never get past the trigger");
    if (alarms & ALARM_IN_TRAP_PATH)
        probe_abort(probe, "the kernel keeps a thread's state in these bytes, where a trap could "
                           "crash the machine");
    if (probe->end_reason)
        probe->target->host->callbacks->wake(probe->target->host->context);
    if (alarms & ALARM_MISSED_WRITE)
        probe_notice_unseen_change(probe);
    if (alarms & ALARM_FORKED) {
        *renewal = *renewal ?: renewal_timer_new(probe, index);
        renewal_timer_start(*renewal);
    }
    if (alarms & ALARM_REMAPPED)
        probe_check_other_writers(probe);
    if (alarms & ALARM_STEP_CANCELLED) {
        add_count(&probe->state->drops.lost, 1);
        probe_notice(probe, "another tracer resumed a thread in the middle of an access, and Linux "
                            "then leaves that thread's slots off: its later accesses are neither "
                            "seen nor counted");
    }
}
