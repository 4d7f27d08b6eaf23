/* The part of the Sdtrig engine that watches a user address in every process. No thread stops: the
 * module queues a sample of each hit, with its values, registers and stack. */
#include "daemon/engine/sdtrig/system_wide.h"

#include <fcntl.h>

#include "arch/riscv/sdtrig.h"
#include "daemon/engine/sdtrig/slots.h"
#include "proto/condition.h"

struct system_wide_watch {
    struct sdtrig_device *device;
    struct source *readable;
    struct debugd_sdtrig_sample sample;
};

static void describe(const struct debugd_sdtrig_sample *sample, const struct probe_hit *seen,
                     uint64_t stack_limit, struct hit_event *hit)
{
    const struct debugd_sdtrig_hit *taken = &sample->hit;
    const struct stack_piece stack = {taken->registers[SDTRIG_REG_SP],
                                      MIN(sample->stack_size, stack_limit)};

    *hit = (struct hit_event){
        .event = {event_padded(sizeof *hit + stack.size), .pid = taken->pid, .time = taken->time},
        .flags = seen->flags,
        .tid = taken->tid,
        .cpu = taken->cpu,
        .pc = taken->registers[0],
        .old = seen->old,
        .new = seen->new,
        .stacks = {stack},
    };
    memcpy(hit->thread, taken->comm, sizeof hit->thread);
    for (int i = 0; i < SDTRIG_REG_COUNT; i++)
        register_set(&hit->registers, i, taken->registers[i]);
    memcpy(hit->stack_bytes, sample->stack, stack.size);
}

static void report_hit(struct probe *probe, const struct system_wide_watch *watch)
{
    const struct debugd_sdtrig_sample *sample = &watch->sample;
    const struct engine_host *host = probe->target->host;
    const bool is_ours =
        sample->hit.pid == (uint32_t)getpid() || sample->hit.pid == (uint32_t)host->client;
    /* The thread has run on, so a condition can read only the copy of its stack. */
    const struct byte_range stack = {sample->hit.registers[SDTRIG_REG_SP], sample->stack_size,
                                     sample->stack};
    const struct memory memory = memory_of_range(&stack);
    struct probe_state *state = probe->state;
    struct hit_event *hit = host->scratch;
    struct probe_hit seen;

    /* The module could not step the access, so the triggers are off until the next context
     * switch. */
    if (sample->hit.flags & DEBUGD_SDTRIG_UNSTEPPED) {
        state->drops.lost++;
        return;
    }
    if (!sdtrig_read_hit(watch->device, probe, &sample->set, &sample->hit, &seen))
        return;
    describe(sample, &seen, state->stack_limit, hit);
    if (is_ours || !filter_change(state, hit) ||
        !filter_condition(hit, condition_run(probe->condition, hit, &memory))) {
        state->drops.filtered++;
        return;
    }
    drop_counts_take(state, &hit->drops);
    probe_deliver(probe, hit);
}

void sdtrig_system_wide_flush(struct target *target)
{
    struct system_wide_watch *watch = target->uses[BY_TRACED_SDTRIG].data;
    struct probe *first = target->uses[BY_TRACED_SDTRIG].probes;

    /* The loop is bounded, since the queue may fill as fast as we empty it. */
    for (int i = 0; i < DEBUGD_SDTRIG_QUEUE_LENGTH &&
                    read(watch->device->fd, &watch->sample, sizeof watch->sample) > 0;
         i++)
        PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
            report_hit(probe, watch);
    first->state->drops.lost += sdtrig_take_losses(watch->device);
    probe_report_losses(first);
}

static void on_readable(void *target)
{
    sdtrig_system_wide_flush(target);
}

static struct error *open_watch(struct target *target)
{
    AUTO_FREE struct system_wide_watch *watch = NEW(struct system_wide_watch);

    TRY(sdtrig_open(target, &watch->device));
    watch->readable = source_readable(
        target->host->loop, fcntl(watch->device->fd, F_DUPFD_CLOEXEC, 0), on_readable, target);
    target->uses[BY_TRACED_SDTRIG].data = TAKE(watch);
    return NULL;
}

static void close_watch(struct target *target)
{
    AUTO_FREE struct system_wide_watch *watch = TAKE(target->uses[BY_TRACED_SDTRIG].data);

    source_free(watch->readable);
    sdtrig_free(watch->device);
}

/* Gives every CPU the slots of the armed probes, plus those of `more`, less those of `less`. */
static struct error *load(const struct target *target, struct probe *more, const struct probe *less)
{
    const struct system_wide_watch *watch = target->uses[BY_TRACED_SDTRIG].data;
    struct debugd_sdtrig_set set = {0};

    PROBES_FOREACH (probe, target, BY_TRACED_SDTRIG)
        if (probe != less)
            TRY(sdtrig_add_slots(watch->device, probe, &set));
    if (more)
        TRY(sdtrig_add_slots(watch->device, more, &set));
    return sdtrig_set(watch->device, DEBUGD_SDTRIG_SET_MACHINE, &set);
}

struct error *sdtrig_system_wide_arm(struct probe *probe)
{
    struct target *target = probe->target;
    const bool is_first = !target->uses[BY_TRACED_SDTRIG].probes;

    if (is_kernel_address(probe->state->address))
        return error_new(ERROR_UNSUPPORTED, "Sdtrig triggers see only user addresses");
    if (probe->state->flags & PROBE_STOPS)
        return error_new(ERROR_INVALID, "the whole machine cannot be stopped: name a process");
    if (is_first)
        TRY(open_watch(target));

    const struct system_wide_watch *watch = target->uses[BY_TRACED_SDTRIG].data;
    struct error *error = load(target, probe, NULL);
    if (!error)
        sdtrig_notice_limits(watch->device, probe);
    else if (is_first)
        close_watch(target);
    probe->needs_tracing = false;
    return error;
}

void sdtrig_system_wide_disarm(struct probe *probe)
{
    struct target *target = probe->target;

    error_free(load(target, NULL, probe));
    sdtrig_system_wide_flush(target);
    if (target->uses[BY_TRACED_SDTRIG].probes == probe && !probe->next)
        close_watch(target);
}
