/* Chooses an engine for each probe, and passes each stop to the engines in use. */
#include "daemon/engine/engine.h"

#include <inttypes.h>
#include <utlist.h>

#include "arch/decoder.h"
#include "arch/slots.h"
#include "base/text.h"
#include "daemon/engine/async_io.h"
#include "daemon/engine/ending_threads.h"
#include "daemon/engine/inline.h"
#include "daemon/engine/open_calls.h"
#include "daemon/engine/unmapped.h"
#include "proto/json.h"

static const struct engine *const engines[ENGINE_ID_COUNT] = {
    [BY_BPF] = &bpf_engine,
    [BY_SDTRIG] = &sdtrig_engine,
    [BY_SLOTS] = &slot_engine,
    [BY_TRACED_SDTRIG] = &traced_sdtrig_engine,
    [BY_BREAKPOINTS] = &breakpoint_engine,
    [BY_PAGES] = &pages_engine,
    [BY_STEPPING] = &step_engine,
};

#define PAGES_AND_THEIR_COST                                                                       \
    "--engine pages, which slows every system call of the process and every access to the same "   \
    "pages, and crashes it if the daemon's worker is killed with SIGKILL"

static bool is_in_use(const struct target *target, enum engine_id engine_id)
{
    return target->uses[engine_id].probes || target->uses[engine_id].serves_others;
}

#define ENGINES_IN_USE(engine, target, method)                                                     \
    for (const struct engine *const *(engine) = engines; (engine) < engines + ENGINE_ID_COUNT;     \
         (engine)++)                                                                               \
        if (is_in_use(target, (engine) - engines) && (*(engine))->method)

enum engine_name engine_of(const struct probe *probe)
{
    return probe->is_inlined ? ENGINE_INLINE : engines[probe->engine_id]->kind;
}

const char *engines_fallback_reason(const struct probe *probe)
{
    const struct error *refusal =
        probe->target->host->sdtrig_refusal ?: probe->target->host->bpf_refusal;

    return refusal && refusal->code == ERROR_UNAVAILABLE ? refusal->message : NULL;
}

/* Whether the kernel itself filters the engine's hits, and writes them to a ring. */
static bool has_ring(enum engine_id engine_id)
{
    return engine_id == BY_BPF || engine_id == BY_SDTRIG;
}

/* A breakpoint that always stops an already traced process gains too little from that to be worth
 * the time that setting it up takes. */
static bool gains_nothing_by_ring(const struct probe *probe)
{
    return probe->access == ACCESS_EXECUTE && (probe->state->flags & PROBE_STOPS) &&
           !probe->condition && probe->target->tracee && !probe->target->host->bpf;
}

/* Returns whether to try this engine. `slots_are_full` means that the CPU has slots, but too few
 * are free. Single-stepping is thousands of times slower than the user would then expect, so it is
 * not chosen silently. */
static bool suits(enum engine_id engine_id, const struct probe *probe, enum engine_name kind,
                  bool slots_are_full)
{
    const bool is_code = probe->access == ACCESS_EXECUTE;
    const bool has_module = probe->target->arch->slots.has_module;

    if (kind != ENGINE_AUTO && kind != engines[engine_id]->kind)
        return false;
    if (engine_id == BY_TRACED_SDTRIG && !has_module)
        return false;
    if (kind == ENGINE_AUTO && engine_id == (has_module ? BY_BPF : BY_SDTRIG))
        return false;
    if (probe->target->pid == WHOLE_MACHINE)
        return has_ring(engine_id);
    if (has_ring(engine_id) && kind == ENGINE_AUTO && gains_nothing_by_ring(probe))
        return false;
    if (engine_id == BY_BREAKPOINTS)
        return is_code && probe->placement != PLACEMENT_HARDWARE;
    if (engine_id == BY_PAGES)
        return !is_code && (kind == ENGINE_PAGES || probe->may_use_pages);
    if (engine_id == BY_STEPPING)
        return kind == ENGINE_STEP || (!is_code && !slots_are_full);
    return !slots_are_full && probe->placement != PLACEMENT_SOFTWARE;
}

static char *name_holders(const struct target *target, unsigned own)
{
    const struct broker_request request = {BROKER_HOLDERS, .pid = target->pid};
    struct broker_reply others = {0};
    AUTO_FREE char *yours = own ? xasprintf("your other watches hold %u; ", own) : xstrdup("");

    error_free(broker_query(target->host->broker, &request, &others));
    if (*others.text)
        return xasprintf("%sslots are held by %s: see `debugdctl slots`", yours, others.text);
    return xasprintf("%sanother tool, such as a debugger or perf, %s", yours,
                     own ? "may hold more" : "holds the rest, if the CPU has that many");
}

unsigned engines_count_slots(const struct target *target, pid_t tid, bool includes_code)
{
    unsigned count = 0;

    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if ((!probe->tid || probe->tid == tid) && (probe->state->size || includes_code))
                count += probe->slots * probe_slot_weight(probe);
    return count;
}

static uint64_t slots_needed(const struct probe *probe)
{
    const struct arch *arch = probe->target->arch;
    struct slot_range ranges[SLOTS_MAX];

    return arch->slots.max_size
               ? slots_cover(arch, probe->state->address, probe->state->size, ranges)
               : 1;
}

bool engines_try_only_pages(const struct probe *probe, enum engine_name kind)
{
    const uint64_t refused = probe->target->refused_slots;

    if (probe->target->pid == WHOLE_MACHINE)
        return false;
    if (!probe->state->size || kind != ENGINE_AUTO)
        return probe->state->size && kind == ENGINE_PAGES;
    return probe->may_use_pages &&
           (probe->state->size > VALUE_MAX || (refused && slots_needed(probe) >= refused));
}

/* `pages` is the pages engine's error, or NULL if that was not tried. */
static struct error *explain_full_slots(const struct probe *probe, const struct error *pages)
{
    const uint64_t needed = slots_needed(probe);
    unsigned own = 0;

    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (other, probe->target, engine_id)
            own += !other->tid || other->tid == probe->tid ? other->slots : 0;
    AUTO_FREE char *holders = name_holders(probe->target, own);
    const char *remedy = probe->target->pid == WHOLE_MACHINE
                             ? ": watch fewer bytes"
                             : ": watch fewer bytes, or use " PAGES_AND_THEIR_COST;
    return error_new(ERROR_NO_SLOT,
                     "it takes %" PRIu64 " hardware slot%s, and the CPU has too few left (%s)%s%s",
                     needed, needed == 1 ? "" : "s", holders,
                     pages ? "; page protection is no way out: " : "",
                     pages ? pages->message : remedy);
}

/* The address of the nearest instruction, in that direction, which opens or closes an atomic
 * sequence; 0 if there is none nearby. Instructions that can do so have a fixed length. */
static uint64_t find_atomic_insn(const struct target *target, uint64_t address, int64_t stride,
                                 struct insn *insn)
{
    enum { SEQUENCE_MAX = 16 };
    AUTO(decoder_free) struct decoder *decoder = decoder_new(target->arch);
    const struct memory code = target_memory(target);

    for (int i = 0; i < SEQUENCE_MAX; i++, address += stride)
        if (decoder_read(decoder, &code, address, insn, NULL) &&
            (insn->load_reserved || insn->store_conditional))
            return address;
    return 0;
}

/* Any trap between a load-reserved and its store-conditional makes the store fail, so the thread
 * would repeat the sequence for ever. */
static struct error *check_atomic_sequence(const struct probe *probe)
{
    enum { WORD = 4 };
    const uint64_t address = probe->state->address;
    struct insn before, after;

    if (probe->access != ACCESS_EXECUTE || probe->target->arch->breakpoint_size != WORD ||
        (probe->state->flags & PROBE_STOPS))
        return NULL;

    const uint64_t start = find_atomic_insn(probe->target, address - WORD, -WORD, &before);
    if (!start || !before.load_reserved ||
        !find_atomic_insn(probe->target, address, WORD, &after) || !after.store_conditional)
        return NULL;
    return error_new(ERROR_INVALID,
                     "%#" PRIx64 " is inside an atomic sequence, which could never complete under "
                     "a breakpoint: use its first instruction, at %#" PRIx64,
                     address, start);
}

struct error *engines_arm(struct probe *probe, enum engine_name kind)
{
    AUTO_TEXT(refusals);
    AUTO(error_free) struct error *last = NULL;
    struct target *target = probe->target;
    bool slots_are_full = false;

    probe->state = &probe->own_state;
    target->wants_inline |= probe->wants_inline;
    /* Patched stores and copied instructions would pass the new probe unseen. */
    inline_withdraw(target);
    TRY(check_atomic_sequence(probe));
    if (kind == ENGINE_AUTO && probe->state->size > VALUE_MAX && !probe->may_use_pages)
        return error_new(ERROR_NO_SLOT,
                         "its %" PRIu64 " bytes are too many for hardware slots: "
                         "watch fewer, or use " PAGES_AND_THEIR_COST,
                         probe->state->size);
    for (enum engine_id engine_id = engines_try_only_pages(probe, kind) ? BY_PAGES : 0;
         engine_id < ENGINE_ID_COUNT; engine_id++) {
        if (!suits(engine_id, probe, kind, slots_are_full))
            continue;
        probe->state = &probe->own_state;
        probe->engine_id = engine_id;
        probe->slots = 0;
        probe->sharing = SHARES_NOTHING;
        probe->needs_tracing = !has_ring(engine_id) || (probe->state->flags & PROBE_STOPS);

        struct error *error = engines[engine_id]->arm(probe);
        if (!error) {
            DL_APPEND(target->uses[engine_id].probes, probe);
            target->awaiting_probes += probe->awaits_mapping;
            if (engines[engine_id]->on_armed)
                engines[engine_id]->on_armed(probe);
            if (engine_id == BY_PAGES && last)
                target->refused_slots = slots_needed(probe);
            inline_on_armed(probe);
            return NULL;
        }
        if (error->code == ERROR_GONE || (engine_id == BY_PAGES && !last))
            return error;
        slots_are_full |= error->code == ERROR_NO_SLOT;
        if (!last || strcmp(last->message, error->message) != 0)
            utstring_printf(&refusals, "%s%s: %s", last ? "; " : "",
                            engine_names[engines[engine_id]->kind], error->message);
        error_free(TAKE_AS(last, error));
    }
    if (!last)
        return error_new(ERROR_INVALID, "the %s engine has no such placement", engine_names[kind]);
    if (slots_are_full)
        return explain_full_slots(probe, probe->engine_id == BY_PAGES ? last : NULL);
    return error_new(last->code, "%s", utstring_body(&refusals));
}

void engines_disarm(struct probe *probe)
{
    if (!probe->prev)
        return;
    if (probe->is_inlined)
        inline_drop(probe);
    engines[probe->engine_id]->disarm(probe);
    async_io_free(TAKE(probe->async_io));
    open_calls_free(TAKE(probe->open_calls));
    ending_threads_free(TAKE(probe->ending_threads));
    probe->target->awaiting_probes -= probe->awaits_mapping;
    if (probe->slots)
        probe->target->refused_slots = 0;
    DL_DELETE(probe->target->uses[probe->engine_id].probes, probe);
    probe->prev = NULL;
}

struct error *engines_move(struct probe *probe)
{
    const char *reason = probe->move_reason;
    const bool was_traced = engine_of(probe) == ENGINE_PTRACE;
    struct error *error = target_trace(probe->target, FREEZE_ALL);

    if (!error)
        tracee_finish_kernel_steps(probe->target->tracee);
    engines_disarm(probe);
    probe->move_reason = NULL;
    error = error ?: engines_arm(probe, ENGINE_PTRACE);
    if (error)
        return was_traced ? error
                          : error_wrap(error, "%s, and the ptrace engine cannot take over", reason);
    probe->has_moved = true;
    probe_notice(probe, "%s, so %s has taken over", reason,
                 was_traced ? "a software breakpoint" : "the slower ptrace engine");
    return NULL;
}

bool engines_take_traps(struct probe *probe)
{
    return engines[probe->engine_id]->take_traps && engines[probe->engine_id]->take_traps(probe);
}

void engines_count_coming_races(struct target *target, uint64_t since, bool may_stop)
{
    ENGINES_IN_USE (engine, target, count_coming_races)
        (*engine)->count_coming_races(target, since, may_stop);
}

void engines_flush(struct target *target)
{
    ENGINES_IN_USE (engine, target, flush)
        (*engine)->flush(target);
    inline_flush(target);
}

void engines_on_stop(struct target *target, struct thread *thread)
{
    inline_on_stop(target, thread);
    if (target->awaiting_probes && (thread->stop.kind == STOP_CALL_EXIT || thread->stop.ends_step))
        probes_find_new_mappings(target, thread);
    ENGINES_IN_USE (engine, target, on_stop)
        (*engine)->on_stop(target, thread);
}

void engines_on_step(struct target *target, struct thread *thread)
{
    ENGINES_IN_USE (engine, target, on_step)
        (*engine)->on_step(target, thread);
}

void engines_on_exiting(struct target *target, const struct thread *thread)
{
    inline_on_exiting(target, thread);
    ENGINES_IN_USE (engine, target, on_exiting)
        (*engine)->on_exiting(target, thread);
}

void engines_on_client_write(struct target *target, uint64_t address, uint64_t size)
{
    probes_accept_write(target, address, size);
    ENGINES_IN_USE (engine, target, on_client_write)
        (*engine)->on_client_write(target, address, size);
}

bool engines_intercept_resume(struct target *target, struct thread *thread,
                              const struct resume_request *how, enum step_result *result)
{
    ENGINES_IN_USE (engine, target, intercept_resume)
        if ((*engine)->intercept_resume(target, thread, how, result))
            return true;
    return false;
}

unsigned engines_prepare(struct target *target, struct thread *thread)
{
    unsigned needs = target->awaiting_probes ? NEED_CALLS : 0;

    ENGINES_IN_USE (engine, target, prepare)
        needs |= (*engine)->prepare(target, thread);
    return needs;
}

void engines_share_memory(struct target *target, struct target *sharer)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        if (engines[engine_id]->share)
            engines[engine_id]->share(target, sharer);
}

void engines_release(struct target *target)
{
    inline_withdraw(target);
    ENGINES_IN_USE (engine, target, release)
        (*engine)->release(target);
}

bool engines_need_tracing(const struct target *target)
{
    for (enum engine_id engine_id = 0; engine_id < ENGINE_ID_COUNT; engine_id++)
        PROBES_FOREACH (probe, target, engine_id)
            if (probe->needs_tracing || probe->awaits_mapping)
                return true;
    return inline_needs_tracing(target);
}
