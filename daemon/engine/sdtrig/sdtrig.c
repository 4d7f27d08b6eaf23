/* Implements the sdtrig engine, RISC-V's fastest. Our kernel module filters and records each hit in
 * the target's thread, as the BPF program does elsewhere, so the target does not stop. */
#include "daemon/engine/bpf/reader.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/sdtrig/device.h"
#include "daemon/ipc/sdtrig/cover.h"

static struct error *open_reader(const struct target *target)
{
    struct engine_host *host = target->host;
    struct reader_memory memory = {host->sdtrig->fd, host->sdtrig->fd, .is_of_module = true};

    if (host->sdtrig_reader)
        return NULL;
    TRY(target_ask_broker(target, (struct broker_request){.operation = BROKER_LOAD_SDTRIG},
                          &memory.ring_size, NULL));
    memory.table_offset = DEBUGD_SDTRIG_TABLE_OFFSET(getpagesize(), memory.ring_size);
    return bpf_reader_new(host, &memory, &host->sdtrig_reader);
}

static struct error *arm_probe(struct probe *probe, uint32_t index)
{
    struct target *target = probe->target;

    if (probe->needs_tracing)
        TRY(target_trace(target, FREEZE_CODE));
    /* The module reads the old value at each hit. This one is for the system calls of a process. */
    if (target->pid != WHOLE_MACHINE)
        probe_remember(probe);
    TRY(target_ask_broker(
        target,
        (struct broker_request){BROKER_ARM_SDTRIG, .tid = probe->tid, .index = index,
                                .access = probe->access,
                                .flags = target->follows_forks ? ARM_THREADS_ONLY : 0,
                                .address = probe->state->address, .size = probe->state->size},
        NULL, NULL));
    sdtrig_notice_limits(target->host->sdtrig, probe);
    bpf_reader_start(probe);
    return NULL;
}

static struct error *arm(struct probe *probe)
{
    struct engine_host *host = probe->target->host;
    struct debugd_sdtrig_set set;
    uint32_t index;

    TRY(sdtrig_open(probe));
    TRY(sdtrig_cover(&host->sdtrig->trial, probe->state->address, probe->state->size, probe->access,
                     &set));
    TRY(open_reader(probe->target));
    TRY(bpf_reader_add(host->sdtrig_reader, probe, &index));

    struct error *error = arm_probe(probe, index);
    if (error) {
        bpf_reader_remove(host->sdtrig_reader, index, 0);
        return error;
    }
    probe->slots = set.count;
    probe->data = xmemdup(&index, sizeof index);
    return NULL;
}

static void disarm(struct probe *probe)
{
    AUTO_FREE const uint32_t *index = TAKE(probe->data);

    /* If the broker has gone, the worker is about to end, and that closes the module. */
    error_free(target_ask_broker(
        probe->target, (struct broker_request){BROKER_DISARM_SDTRIG, .index = *index}, NULL, NULL));
    bpf_reader_remove(probe->target->host->sdtrig_reader, *index, 0);
}

static void flush(struct target *target)
{
    bpf_reader_drain(target->host->sdtrig_reader, 0);
}

static void on_stop(struct target *target, struct thread *thread)
{
    bpf_reader_drain(target->host->sdtrig_reader, thread->tid);
}

const struct engine sdtrig_engine = {.kind = ENGINE_SDTRIG,
                                     .arm = arm,
                                     .disarm = disarm,
                                     .flush = flush,
                                     .on_stop = on_stop,
                                     .on_step = on_stop};
