/* Choosing among the engines, and passing each stop to those in use. */
#include "daemon/engine/engine.h"

#include <inttypes.h>
#include <utlist.h>

#include "arch/slots.h"
#include "base/text.h"
#include "proto/json.h"

static const struct engine *const engines[MECHANISM_COUNT] = {
    [BY_BPF] = &bpf_engine,       [BY_SLOTS] = &slot_engine,
    [BY_SDTRIG] = &sdtrig_engine, [BY_BREAKPOINTS] = &breakpoint_engine,
    [BY_STEPPING] = &step_engine,
};

#define ENGINES_IN_USE(engine, target, method)                                                     \
    for (const struct engine *const *(engine) = engines; (engine) < engines + MECHANISM_COUNT;     \
         (engine)++)                                                                               \
        if ((target)->uses[(engine) - engines].probes && (*(engine))->method)

enum engine_kind engine_of(const struct probe *probe)
{
    return engines[probe->mechanism]->kind;
}

/* `slots_are_full`: there are slots, but too few. Stepping is thousands of times slower than what
 * the user then expects, so it is not chosen silently. */
static bool suits(enum mechanism mechanism, const struct probe *probe, enum engine_kind kind,
                  bool slots_are_full)
{
    const bool is_code = probe->access == ACCESS_EXECUTE;

    if (kind != ENGINE_AUTO && kind != engines[mechanism]->kind)
        return false;
    if (mechanism == BY_SDTRIG && !probe->target->arch->slots.has_module)
        return false;
    if (mechanism == BY_BREAKPOINTS)
        return is_code && probe->placement != PLACEMENT_HARDWARE;
    if (mechanism == BY_STEPPING)
        return kind == ENGINE_STEP || (!is_code && !slots_are_full);
    return !slots_are_full && probe->placement != PLACEMENT_SOFTWARE;
}

static struct error *explain_full_slots(const struct probe *probe)
{
    const struct probe_state *state = probe->state;
    struct slot_range ranges[SLOTS_MAX];
    const uint64_t needed = slots_cover(probe->target->arch, state->address, state->size, ranges);
    unsigned own = 0;

    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        PROBES_FOREACH (other, probe->target, mechanism)
            own += !other->tid || other->tid == probe->tid ? other->slots : 0;
    return error_new(
        ERROR_NO_SLOT,
        "it takes %" PRIu64 " hardware slot%s, and the CPU has too few left (your other "
        "watches hold %u; a debugger or perf may hold more): watch fewer bytes, or use "
        "--engine step, which is far slower",
        needed, needed == 1 ? "" : "s", own);
}

struct error *engines_arm(struct probe *probe, enum engine_kind kind)
{
    AUTO_TEXT(refusals);
    AUTO(error_free) struct error *last = NULL;
    bool slots_are_full = false;

    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        if (!suits(mechanism, probe, kind, slots_are_full))
            continue;
        probe->state = &probe->own_state;
        probe->mechanism = mechanism;
        probe->slots = 0;
        probe->needs_tracing = mechanism != BY_BPF || (probe->state->flags & PROBE_STOPS);

        struct error *error = engines[mechanism]->arm(probe);
        if (!error) {
            DL_APPEND(probe->target->uses[mechanism].probes, probe);
            return NULL;
        }
        if (error->code == ERROR_GONE)
            return error;
        slots_are_full |= error->code == ERROR_NO_SLOT;
        if (!last || strcmp(last->message, error->message))
            utstring_printf(&refusals, "%s%s: %s", last ? "; " : "",
                            engine_names[engines[mechanism]->kind], error->message);
        error_free(TAKE_AS(last, error));
    }
    if (!last)
        return error_new(ERROR_INVALID, "the %s engine has no such placement", engine_names[kind]);
    if (last->code == ERROR_NO_SLOT)
        return explain_full_slots(probe);
    return error_new(last->code, "%s", utstring_body(&refusals));
}

void engines_disarm(struct probe *probe)
{
    engines[probe->mechanism]->disarm(probe);
    DL_DELETE(probe->target->uses[probe->mechanism].probes, probe);
}

void engines_flush(struct target *target)
{
    ENGINES_IN_USE (engine, target, flush)
        (*engine)->flush(target);
}

void engines_on_stop(struct target *target, struct thread *thread)
{
    ENGINES_IN_USE (engine, target, on_stop)
        (*engine)->on_stop(target, thread);
}

void engines_on_step(struct target *target, struct thread *thread)
{
    ENGINES_IN_USE (engine, target, on_step)
        (*engine)->on_step(target, thread);
}

unsigned engines_prepare(struct target *target, struct thread *thread)
{
    unsigned needs = 0;

    ENGINES_IN_USE (engine, target, prepare)
        needs |= (*engine)->prepare(target, thread);
    return needs;
}

bool engines_need_tracing(const struct target *target)
{
    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        PROBES_FOREACH (probe, target, mechanism)
            if (probe->needs_tracing)
                return true;
    return false;
}
