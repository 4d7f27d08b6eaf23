/* Patches a target, and restores it.
 *
 * The order of the steps matters, since the worker may be killed between any two: a page is shared
 * only while the hooks before fork are in place, and code is unmapped only once nothing leads
 * there.
 */
#include "daemon/engine/inline/inliner.h"

#include <sys/mman.h>

#include "arch/x86/inline/calls.h"
#include "arch/x86/inline/condition.h"
#include "arch/x86/x86.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/inline/checks.h"
#include "daemon/engine/inline/evacuate.h"
#include "daemon/engine/shared_address_space.h"

static struct error *refuse(const char *reason)
{
    return reason ? error_new(ERROR_UNSUPPORTED, "%s", reason) : NULL;
}

static struct error *postpone(void)
{
    return error_new(ERROR_AGAIN, "it is a bad moment");
}

void inliner_add_thread(struct inliner *inliner, struct thread *thread)
{
    ring_reader_add_thread(inliner->reader, thread->tid);
    region_add_thread(inliner->region, thread);
}

/* If the pages cannot be restored, the hooks stay, and the runtime looks after itself. */
static void restore_process(struct inliner *inliner, struct tracee *tracee)
{
    AUTO(service_end) struct service service;

    service_begin(&service, tracee, inliner->region->slack);
    const bool is_restored =
        !service.injection.has_failed && region_restore(inliner->region, &service);
    areas_unpatch(inliner->areas, tracee, is_restored);
    if (!is_restored)
        return;
    areas_unmap(inliner->areas, &service);
    region_unmap(inliner->region, &service);
}

void inliner_clean_child(struct inliner *inliner, const struct thread *parent)
{
    struct tracee *child = tracee_find(parent->tracee->tracer, parent->stop.detail);

    if (child && child->breakpoints != parent->tracee->breakpoints &&
        region_is_in(inliner->region, child))
        restore_process(inliner, child);
}

/* Call once every thread is stopped. Afterwards no thread, no child and no record depends on where
 * the trampolines are. */
static void settle(struct inliner *inliner)
{
    MEMORY_THREADS_FOREACH (thread, inliner->target->tracee) {
        if (thread->state == THREAD_STOPPED && thread->waiting && thread->stop.kind == STOP_FORK)
            inliner_clean_child(inliner, thread);
        inliner->has_faulted |= !evacuate(inliner->region, inliner->areas, thread);
    }
    ring_reader_drain(inliner->reader, false);
}

/* A thread that waits on a futex in a page is woken only through the same kind of mapping.
 * Interrupting its call makes it wait again, on the page that is there now. */
void inliner_take_unsharing(struct inliner *inliner)
{
    struct tracee *tracee = inliner->target->tracee;
    const uint64_t lock = REGION_FIELD(inliner->region, own.lock);

    inliner->is_shared = false;
    inliner->sites.traps = 0;
    /* If a thread is still at it, we come back later. */
    if (tracee_read_word(tracee, lock, 0))
        return;
    if (tracee->threads && tracee->threads->next)
        tracee_freeze(tracee, FREEZE_ALL);
    __atomic_fetch_and(&inliner->region->file->shared.requests, ~REQUEST_UNSHARED,
                       __ATOMIC_SEQ_CST);
    tracee_poke(tracee, REGION_FIELD(inliner->region, own.needs_wake), &(uint32_t){0},
                sizeof(uint32_t));
}

/* From here on the slots see every store, and `old` is theirs alone again. A change that is not
 * accounted for belongs to a trap that is yet to be handled. */
static void hand_back(const struct inliner *inliner, uint64_t index)
{
    const struct region *region = inliner->region;
    const struct inline_progress *progress = &region->file->shared.progress[index];
    struct probe_state *state = region->probes[index]->state;

    if (progress->counts.gap_at > (int64_t)state->position || state->may_lag ||
        (state->has_overlapped && progress->counts.version / 2 == state->position + 1))
        __atomic_fetch_or(&state->pending_flags, HIT_UNCERTAIN, __ATOMIC_SEQ_CST);
    if (progress->counts.version / 2 != state->position)
        memcpy(state->old.bytes, (const uint8_t *)progress->last + state->address % 8, state->size);
    state->progress = state->position = state->has_overlapped = state->may_lag = 0;
}

static void forget_plans(struct inliner *inliner)
{
    areas_clear(inliner->areas);
    for (struct site *site = inliner->sites.table; site; site = site->hh.next)
        site->is_planned = false;
}

void inliner_remove(struct inliner *inliner)
{
    struct region *region = inliner->region;
    struct tracee *tracee = inliner->target->tracee;

    if (!region_is_gone(region)) {
        tracee_freeze(tracee, FREEZE_ALL);
        tracee_freeze(tracee, FREEZE_CODE);
        /* A device may be writing to the page for such a thread. */
        tracee_await_uninterruptible(tracee);
    }

    const bool is_alive = !region_is_gone(region) && tracee->stopped;
    if (is_alive)
        settle(inliner);
    finish_last_store(region);
    ring_reader_drain(inliner->reader, true);
    for (uint64_t i = 0; i < region->config.watch_count; i++) {
        hand_back(inliner, i);
        if (ring_reader_is_damaged(inliner->reader))
            probe_remember(region->probes[i]);
    }
    if (is_alive)
        restore_process(inliner, tracee);
    ring_reader_free(TAKE(inliner->reader));
    region_free(TAKE(inliner->region));
    forget_plans(inliner);
    inliner->is_shared = false;
}

/* Whether the thread has passed the hook of a call that needs the pages private, or would have. */
static bool is_about_to_disturb(const struct inliner *inliner, struct thread *thread)
{
    enum { CALL_SIZE = 2 };
    const uint64_t *value = thread_registers(thread)->value;
    const bool is_in_call = thread_is_in_call(thread);
    uint64_t registers[INLINE_GENERAL];

    for (int number = 0; number < INLINE_GENERAL; number++)
        registers[number] = value[inline_register_indexes[number]];
    if (is_in_call)
        registers[INLINE_RAX] = value[X86_ORIG_RAX];
    return areas_have_hook(inliner->areas, value[X86_RIP] - (is_in_call ? CALL_SIZE : 0)) &&
           inline_call_effect(&inliner->region->config, registers) != CALL_IS_HARMLESS;
}

static struct error *check_threads(const struct inliner *inliner)
{
    for (struct thread *thread = inliner->target->tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_RUNNING ||
            (thread->state == THREAD_BLOCKED &&
             (thread->is_uninterruptible || thread->stop.kind == STOP_VFORK)) ||
            (thread->state == THREAD_STOPPED &&
             (thread->stop.kind == STOP_EXEC || thread->stop.kind == STOP_VFORK ||
              thread->in_job_stop)))
            return postpone();
    return NULL;
}

static bool is_code(const struct images *images, uint64_t address)
{
    const struct mapping *mapping = images_mapping_at(images, address);

    return mapping && (mapping->protection & PROT_EXEC);
}

/* Returns whether any site has got a plan. */
static bool plan_sites(struct inliner *inliner, const struct images *images)
{
    bool has_planned = false;

    for (struct site *site = inliner->sites.table; site; site = site->hh.next) {
        struct mark mark;

        /* Its library may have been unloaded since it trapped, and may come back. */
        if (site_is_due(site) && !is_code(images, site->pc - 1))
            site->traps = 0;
        if (!site_is_due(site))
            continue;
        /* A store may have been copied to make room for another, before it was hot itself. */
        const bool is_copy = areas_find_mark(inliner->areas, site->pc, &mark);
        site->refusal = areas_plan_store(inliner->areas, inliner->target, images,
                                         is_copy ? mark.original : site->pc);
        has_planned |= site->is_planned = !site->refusal;
        site->is_told |= is_copy;
    }
    return has_planned;
}

static struct error *check_running(const struct inliner *inliner)
{
    AUTO(images_done) struct images images;

    images_load(&images, inliner->target);
    for (size_t i = 0; i < inliner->probe_count; i++)
        TRY(refuse(check_place(inliner->probes[i], &images)));
    return refuse(check_process(inliner->target, inliner->probes, inliner->probe_count));
}

static struct error *map_region(struct inliner *inliner, struct service *service,
                                struct images *images)
{
    TRY(region_new(inliner->target, service, images, inliner->probes, inliner->probe_count,
                   &inliner->region));
    images_claim(images, inliner->region->address, sizeof(struct inline_region));
    inliner->reader = ring_reader_new(inliner->region);
    for (size_t i = 0; i < inliner->probe_count; i++)
        inliner->probes[i]->state->progress = REGION_FIELD(inliner->region, file.shared.progress) +
                                              i * sizeof(struct inline_progress);
    return NULL;
}

/* A page may have changed between the checks and the freeze. */
static bool has_writable_pages(const struct inliner *inliner, const struct images *images)
{
    for (size_t i = 0; i < inliner->probe_count; i++) {
        const uint64_t address = inliner->probes[i]->state->address;

        if (!images_segment_at(images, address, 1) ||
            images_mapping_at(images, address)->protection != (PROT_READ | PROT_WRITE))
            return false;
    }
    return true;
}

static struct error *change_frozen(struct inliner *inliner, struct images *images)
{
    struct tracee *tracee = inliner->target->tracee;
    const uint64_t slack =
        inliner->region ? inliner->region->slack : images_find_slack(images, SERVICE_CODE_SIZE);
    const bool is_first = !inliner->region;
    AUTO(service_end) struct service service = {0};

    if (!slack)
        return refuse("the program's code has no spare bytes");
    service_begin(&service, tracee, slack);
    if (service.injection.has_failed)
        return postpone();
    if (is_first)
        TRY(map_region(inliner, &service, images));
    inliner->region->config.stack_gap = inliner->target->stack_gap;
    TRY(areas_apply(inliner->areas, inliner->region, &service, images));
    service_end(&service);

    bool is_bad_moment = false;
    for (struct thread *thread = tracee->threads; thread; thread = thread->next)
        if (thread->state == THREAD_STOPPED) {
            inliner_add_thread(inliner, thread);
            is_bad_moment |= is_about_to_disturb(inliner, thread);
        }
    if (inliner->is_shared || is_bad_moment)
        return is_first ? postpone() : NULL;
    service_begin(&service, tracee, slack);
    TRY(region_share(inliner->region, &service));
    inliner->is_shared = true;
    return NULL;
}

static struct error *install(struct inliner *inliner, bool *is_final)
{
    struct target *target = inliner->target;
    const bool is_first = !inliner->region;
    AUTO(images_done) struct images images = {0};

    if (is_first)
        TRY(check_running(inliner));
    /* A thread in a system call has to stop too. The call may be a fork, or one of the runtime's
     * half-way through unsharing a page. */
    TRY(target_trace(target, FREEZE_ALL));
    /* That thread's call may change the mappings, so it has to come before we look at them. */
    service_choose_thread(target->tracee);
    if (!is_first && region_is_gone(inliner->region))
        return postpone();
    /* A running program could unload a library half-way, whose stores would then be refused. */
    images_load(&images, target);
    if (!plan_sites(inliner, &images) && (is_first || inliner->is_shared))
        return is_first ? postpone() : NULL;
    TRY(check_threads(inliner));
    /* This reads all of the code. If the program ran meanwhile, its traps could fill the ring. */
    if (is_first) {
        /* The stores have to make way for the hooks, so they are planned again. */
        forget_plans(inliner);
        if (!areas_plan_hooks(inliner->areas, target, &images))
            return refuse("a breakpoint or unusual code is in the way of a hook before a system "
                          "call such as fork");
        plan_sites(inliner, &images);
        TRY(refuse(check_frozen(target, inliner->probes[0], is_final)));
        engines_flush(target);
        TRY(has_writable_pages(inliner, &images) ? NULL : postpone());
    } else {
        settle(inliner);
        if (inliner->region->file->shared.requests & REQUEST_UNSHARED)
            inliner_take_unsharing(inliner);
        /* A fork's hook may have been cut short before it has said so. */
        inliner->is_shared &= region_is_shared(inliner->region);
        TRY(region_has_its_pages(inliner->region) ? NULL : postpone());
    }
    return change_frozen(inliner, &images);
}

struct error *inliner_install(struct inliner *inliner, bool *is_final)
{
    struct error *error = install(inliner, is_final);

    if (error && inliner->region)
        inliner_remove(inliner);
    else if (error)
        forget_plans(inliner);
    return error;
}
