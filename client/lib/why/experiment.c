/* Arms the watches of one experiment, and explains each hit while its thread is stopped. The
 * question's own moment is found by watching once more what showed it in the earlier run. */
#include "client/lib/why/experiment.h"

#include <elf.h>

#include "client/lib/target/context.h"
#include "client/lib/why/conditions.h"
#include "client/lib/why/slice/slice.h"
#include "debuginfo/address_space/symbols.h"

enum {
    STOPS_BEFORE_HOT = 1000,
    STOPS_MAX = 100000,
    WATCHES_MAX = DEFINITIONS_MAX,
    RECORD_STACK_BYTES = 256,
};

/* The daemon's watches for one inquiry, or for the heap. */
struct monitor {
    struct inquiry inquiry;
    uint32_t ids[WATCHES_MAX];
    size_t id_count;
    size_t stops;     /* since it was last armed */
    bool is_filtered; /* only hits with the wanted value stop */
    bool has_failed;  /* it could not be armed */
    bool has_gap;
};

struct experiment {
    struct replay *replay;
    struct evidence *evidence;
    const struct question *question;
    struct plan *plan;
    struct subject *subject; /* NULL while there is no process to observe */
    struct heap_hooks *hooks;
    uint32_t entry_id, alarm_id;
    bool is_armed, needs_hooks;

    struct monitor monitors[QUESTION_LEADS_MAX];
    struct monitor own_anchor, *anchor; /* `anchor` shows the question's moment; it may be NULL */
    struct monitor heap;

    UT_array *records;      /* of struct hit_event *, whose stops are still to come */
    UT_array *observations; /* of struct observation */
    UT_array *heap_events;
    UT_array *marks; /* of struct observation, with only the times set */
    uint64_t order;
};

static bool is_same_word(const struct lead *a, const struct lead *b)
{
    return a->kind == LEAD_WORD && b->kind == LEAD_WORD && a->word.address == b->word.address &&
           a->word.size == b->word.size;
}

struct experiment *experiment_new(struct replay *replay, struct evidence *evidence,
                                  const struct question *question, struct plan *plan)
{
    struct experiment *experiment = NEW(struct experiment);

    *experiment = (struct experiment){replay,
                                      evidence,
                                      question,
                                      plan,
                                      .records = pool_new(),
                                      .observations = ARRAY_NEW(struct observation),
                                      .heap_events = ARRAY_NEW(struct heap_event),
                                      .marks = ARRAY_NEW(struct observation)};
    if (question->before) {
        experiment->own_anchor.inquiry = question->before->inquiry;
        experiment->anchor = &experiment->own_anchor;
    }
    for (size_t i = 0; i < question->count; i++) {
        experiment->monitors[i].inquiry = question->inquiries[i];
        if (question->before &&
            is_same_word(question->inquiries[i].lead, question->before->inquiry.lead))
            experiment->anchor = &experiment->monitors[i];
    }
    return experiment;
}

void experiment_free(struct experiment *experiment)
{
    heap_hooks_free(experiment->hooks);
    array_free(experiment->records);
    array_free(experiment->observations);
    array_free(experiment->heap_events);
    array_free(experiment->marks);
    free(experiment);
}

static void check(const struct experiment *experiment, struct error *error)
{
    if (error)
        replay_abandon(experiment->replay, error);
}

static bool has_clock(const struct experiment *experiment)
{
    return experiment->is_armed && heap_hooks_are_installed(experiment->hooks);
}

static struct error *add_watch(const struct experiment *experiment, struct watch_request request,
                               uint32_t *id)
{
    struct watch_reply reply;

    TRY(process_add_raw_watch(experiment->subject->process, &request, &reply));
    if (request.access == ACCESS_WRITE)
        experiment->subject->engine = reply.engine;
    *id = reply.id;
    return NULL;
}

/* Code that is not mapped yet, as in a library that is loaded later, can take only a hardware slot.
 */
static struct error *add_breakpoint(const struct experiment *experiment, uint64_t address,
                                    const struct condition *condition, uint32_t *id)
{
    const bool is_mapped =
        memory_read(&experiment->subject->process->memory, address, &(char){0}, 1);

    return add_watch(
        experiment,
        (struct watch_request){address, .access = ACCESS_EXECUTE,
                               .placement = is_mapped ? PLACEMENT_SOFTWARE : PLACEMENT_HARDWARE,
                               .awaits_mapping = !is_mapped,
                               .condition = condition && condition->length ? condition : NULL,
                               .stop = STOP_SCOPE_THREAD},
        id);
}

static struct error *add_watches(const struct experiment *experiment, struct monitor *monitor)
{
    const struct lead *lead = monitor->inquiry.lead;
    uint64_t addresses[HOOK_AREAS_MAX];
    struct condition condition;

    if (!lead) {
        const size_t count = heap_hooks_block_breakpoints(experiment->hooks, addresses);

        for (size_t i = 0; i < count; monitor->id_count = ++i)
            TRY(add_breakpoint(experiment, addresses[i], NULL, &monitor->ids[i]));
        return NULL;
    }
    for (size_t i = 0; lead->kind == LEAD_DOUBT && i < lead->site_count; monitor->id_count = ++i) {
        condition_for_site(experiment->subject, &lead->sites[i], &condition);
        TRY(add_breakpoint(experiment, lead->sites[i].pc, &condition, &monitor->ids[i]));
    }
    if (lead->kind == LEAD_DOUBT)
        return NULL;
    condition_for_word(&lead->word, &condition);
    TRY(add_watch(experiment,
                  (struct watch_request){
                      lead->word.address, lead->word.size, ACCESS_WRITE, .awaits_mapping = true,
                      .condition = monitor->is_filtered ? &condition : NULL,
                      .stack_bytes = RECORD_STACK_BYTES, .stop = STOP_SCOPE_THREAD},
                  monitor->ids));
    monitor->id_count = 1;
    return NULL;
}

static void disarm(const struct experiment *experiment, struct monitor *monitor)
{
    while (monitor->id_count)
        process_remove_raw_watch(experiment->subject->process, monitor->ids[--monitor->id_count]);
    monitor->stops = 0;
}

static void set_armed(struct experiment *experiment, struct monitor *monitor, bool is_wanted)
{
    if (!is_wanted)
        disarm(experiment, monitor);
    if (!is_wanted || monitor->id_count || monitor->has_failed)
        return;

    struct error *error = add_watches(experiment, monitor);
    const bool is_optional =
        monitor > experiment->monitors && monitor < experiment->monitors + QUESTION_LEADS_MAX;
    if (error && is_optional) {
        disarm(experiment, monitor);
        monitor->has_failed = true;
        error_free(TAKE(error));
    }
    check(experiment, error);
}

static void consider_alarm(uint64_t time, uint64_t now, uint64_t *alarm)
{
    if (time > now)
        *alarm = MIN(*alarm, time);
}

/* Makes the watches that are armed those that the plan wants at this time. */
static void follow_plan(struct experiment *experiment)
{
    const struct plan *plan = experiment->plan;
    const struct observation *before = experiment->question->before;
    const bool is_clocked = has_clock(experiment);
    const uint64_t now = is_clocked ? heap_hooks_clock(experiment->hooks) : 0;
    const bool is_in_window =
        !is_clocked || (plan->has_window && now >= plan->window_start && now < plan->window_end);
    const bool is_anchor_timed = before && before->is_timed && is_clocked;
    const bool is_over = is_anchor_timed && now > before->clock;
    const bool wants_anchor = before && (!is_anchor_timed || now == before->clock);
    uint64_t alarm = UINT64_MAX;

    if (experiment->anchor == &experiment->own_anchor)
        set_armed(experiment, experiment->anchor, wants_anchor);
    for (size_t i = 0; i < experiment->question->count; i++) {
        struct monitor *monitor = &experiment->monitors[i];
        const bool is_wanted = !plan->is_hot[i] || is_in_window;

        set_armed(experiment, monitor,
                  (is_wanted && !is_over) || (monitor == experiment->anchor && wants_anchor));
        monitor->has_gap |= !is_wanted && (!plan->has_window || now < plan->window_start);
    }
    if (!is_clocked)
        return;
    if (experiment->question->heap_address)
        set_armed(experiment, &experiment->heap, !is_over && (!plan->is_heap_hot || is_in_window));
    if (plan->has_window) {
        consider_alarm(plan->window_start, now, &alarm);
        consider_alarm(plan->window_end, now, &alarm);
    }
    if (is_anchor_timed) {
        consider_alarm(before->clock, now, &alarm);
        consider_alarm(before->clock + 1, now, &alarm);
    }
    check(experiment, heap_hooks_set_alarm(experiment->hooks, alarm));
    if (!experiment->alarm_id && alarm != UINT64_MAX)
        check(experiment, add_breakpoint(experiment, heap_hooks_alarm_breakpoint(experiment->hooks),
                                         NULL, &experiment->alarm_id));
}

static void arm(struct experiment *experiment)
{
    experiment->is_armed = true;
    follow_plan(experiment);
}

static void on_start(void *context, struct subject *subject)
{
    struct experiment *experiment = context;
    const struct process *process = subject->process;
    struct symbol main_function;
    /* A static program is at its entry point now, but has yet to set up its C library. */
    const uint64_t entry =
        process->interpreter ? proc_auxv(process->dir, process->arch->word_size, AT_ENTRY)
        : symbols_find_exact(process->space, "main", &main_function) ? main_function.address
                                                                     : 0;

    experiment->subject = subject;
    if (!entry) {
        arm(experiment);
        return;
    }
    check(experiment,
          add_watch(experiment,
                    (struct watch_request){entry, .access = ACCESS_EXECUTE, .engine = ENGINE_PTRACE,
                                           .placement = PLACEMENT_SOFTWARE},
                    &experiment->entry_id));
}

/* Called at the entry point, and then after each step that installing the hooks takes. */
static struct error *set_up(struct experiment *experiment, const struct stop_event *stop)
{
    struct process *process = experiment->subject->process;
    bool is_stepping = false;

    if (experiment->entry_id) {
        process_remove_raw_watch(process, TAKE_AS(experiment->entry_id, 0));
        address_space_reload(process->space);
        if (experiment->plan->uses_hooks)
            TRY(heap_hooks_new(experiment->subject, experiment->question->heap_address,
                               &experiment->hooks));
    }
    if (experiment->hooks)
        TRY(heap_hooks_install(experiment->hooks, stop, &is_stepping));
    if (is_stepping)
        return NULL;
    arm(experiment);
    return process_resume(process, NULL, 0, RESUME_ALL);
}

static void on_move(void *context, struct subject *child)
{
    struct experiment *experiment = context;

    for (size_t i = 0; i < experiment->question->count; i++)
        disarm(experiment, &experiment->monitors[i]);
    disarm(experiment, &experiment->own_anchor);
    disarm(experiment, &experiment->heap);
    if (experiment->alarm_id)
        process_remove_raw_watch(experiment->subject->process, TAKE_AS(experiment->alarm_id, 0));
    if (experiment->hooks)
        heap_hooks_move(experiment->hooks, child);
    experiment->subject = child;
    arm(experiment);
}

static void on_end(void *context)
{
    struct experiment *experiment = context;

    experiment->subject = NULL;
}

static void on_record(void *context, const struct event *event)
{
    const struct experiment *experiment = context;

    if (event->type == EVENT_HIT)
        pool_keep(experiment->records, xmemdup(event, event->size));
}

static struct observation observation_now(struct experiment *experiment)
{
    struct observation now = {.order = ++experiment->order, .has_clock = has_clock(experiment)};

    if (now.has_clock) {
        now.clock = heap_hooks_clock(experiment->hooks);
        now.recent_clock = heap_hooks_recent_clock(experiment->hooks);
    }
    return now;
}

/* Returns false if the site's instruction is handling some other value. */
static bool observe_site(const struct experiment *experiment, const struct site *site,
                         const struct hit_event *record, struct observation *seen)
{
    AUTO(snapshot_free)
    struct snapshot *snapshot = snapshot_new(experiment->subject, &record->registers);

    if (site->kind == SITE_COPY_CALL) {
        seen->store = store_complete(snapshot, seen->inquiry.store, seen->inquiry.word);
        return seen->store;
    }
    if (!slice_site(snapshot, site, &seen->leads))
        return false;
    if (site->kind == SITE_USE && site->location.kind == LOCATION_REGISTER) {
        seen->value = record->registers.value[site->location.number];
        seen->is_mapped = snapshot_is_mapped(snapshot, seen->value);
    } else if (seen->leads.count) {
        seen->value = seen->leads.items[0]->word.address;
    }
    return true;
}

static void observe(struct experiment *experiment, const struct monitor *monitor, size_t index,
                    const struct hit_event *record)
{
    const struct arch *arch = experiment->subject->process->arch;
    const struct lead *lead = monitor->inquiry.lead;
    struct observation seen = observation_now(experiment);
    struct heap_event event;

    if (!lead) {
        if (heap_hooks_read_event(experiment->hooks, &record->registers, &event)) {
            event.order = seen.order;
            array_push(experiment->heap_events, &event);
        }
        return;
    }
    seen.inquiry = monitor->inquiry;
    seen.pc = record->registers.value[arch->pc];
    seen.sp = record->registers.value[arch->sp];
    seen.is_timed = seen.has_clock &&
                    (monitor->has_gap ||
                     (experiment->question->before && experiment->question->before->is_timed));
    if (lead->kind == LEAD_WORD) {
        seen.store = store_explain(experiment->subject, record, lead);
        if (!seen.store)
            return;
        seen.value = seen.store->word.value;
    }
    if (lead->kind == LEAD_WORD || observe_site(experiment, &lead->sites[index], record, &seen))
        array_push(experiment->observations, &seen);
}

static void forget_observations(struct experiment *experiment, const struct monitor *monitor)
{
    for (size_t i = utarray_len(experiment->observations); i-- > 0;)
        if (ARRAY_DATA(struct observation, experiment->observations)[i].inquiry.lead ==
            monitor->inquiry.lead)
            array_erase(experiment->observations, i);
}

/* A monitor that stops the thread too often is disarmed until the allocation count reaches the
 * plan's window. Inside the window, or if allocations are not counted, the daemon filters its hits
 * by their value. */
static void limit_stops(struct experiment *experiment, struct monitor *monitor)
{
    struct plan *plan = experiment->plan;
    bool *is_hot = monitor == &experiment->heap ? &plan->is_heap_hot
                                                : &plan->is_hot[monitor - experiment->monitors];

    if (++monitor->stops > STOPS_MAX)
        check(experiment, error_new(ERROR_UNAVAILABLE, "the word is written too often"));
    if (monitor->stops != STOPS_BEFORE_HOT || monitor == experiment->anchor)
        return;
    if (!plan->uses_hooks && experiment->subject->process->arch->allocator_hooks && !*is_hot) {
        *is_hot = experiment->needs_hooks = true;
        replay_abandon(experiment->replay, NULL);
    } else if (has_clock(experiment) && !TAKE_AS(*is_hot, true)) {
        follow_plan(experiment);
        if (monitor == &experiment->heap && !monitor->id_count)
            utarray_clear(experiment->heap_events);
        else if (!monitor->id_count)
            forget_observations(experiment, monitor);
        monitor->stops = 0;
    } else if (monitor->inquiry.lead && monitor->inquiry.lead->kind == LEAD_WORD &&
               monitor->inquiry.lead->role != ROLE_HEAP_METADATA &&
               !TAKE_AS(monitor->is_filtered, true)) {
        disarm(experiment, monitor);
        follow_plan(experiment);
    }
}

static void take_record(struct experiment *experiment, const struct hit_event *record)
{
    struct monitor *const all[] = {&experiment->monitors[0], &experiment->monitors[1],
                                   &experiment->monitors[2], &experiment->own_anchor,
                                   &experiment->heap};

    if (record->event.watch == experiment->alarm_id)
        follow_plan(experiment);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        for (size_t j = 0; j < all[i]->id_count; j++)
            if (all[i]->ids[j] == record->event.watch) {
                observe(experiment, all[i], j, record);
                if (all[i] != &experiment->own_anchor)
                    limit_stops(experiment, all[i]);
                return;
            }
}

/* Handles the waiting hits of one thread that has stopped, or of all threads if `tid` is 0. */
static void take_records(struct experiment *experiment, pid_t tid)
{
    for (size_t i = 0; i < utarray_len(experiment->records);) {
        const struct hit_event *record = ARRAY_DATA(struct hit_event *, experiment->records)[i];

        if (tid && record->tid != tid) {
            i++;
            continue;
        }
        take_record(experiment, record);
        array_erase(experiment->records, i);
    }
}

static uint64_t on_mark(void *context)
{
    struct experiment *experiment = context;

    /* In a race, the thread that fails may stop before the one whose write made it fail. */
    take_records(experiment, 0);

    const struct observation now = observation_now(experiment);
    array_push(experiment->marks, &now);
    return now.order;
}

static void on_stop(void *context, const struct stop_event *stop)
{
    struct experiment *experiment = context;
    const struct process *process = experiment->subject->process;

    if (!experiment->is_armed) {
        check(experiment, set_up(experiment, stop));
        return;
    }
    take_records(experiment, stop->tid);
    check(experiment, rpc_release(process->session->rpc, process->handle, stop->tid));
}

struct observer experiment_observer(struct experiment *experiment)
{
    return (struct observer){on_start, on_move, on_stop, on_record, on_end, on_mark, experiment};
}

bool experiment_needs_hooks(const struct experiment *experiment)
{
    return experiment->needs_hooks;
}

static bool is_alike(const struct observation *a, const struct observation *b)
{
    return a->pc == b->pc && a->sp == b->sp &&
           (!a->is_timed || !b->has_clock || a->clock == b->clock);
}

/* Finds the question's moment among this run's observations. A word's value may differ from run to
 * run, as a random key does. */
static const struct observation *find_anchor(const struct experiment *experiment, uint64_t end)
{
    const struct observation *wanted = experiment->question->before, *by_place = NULL;
    const struct observation *all = ARRAY_DATA(struct observation, experiment->observations);
    size_t later = 0;

    for (size_t i = utarray_len(experiment->observations); i-- > 0;) {
        if (all[i].inquiry.lead != experiment->anchor->inquiry.lead || all[i].order > end ||
            !is_alike(wanted, &all[i]))
            continue;
        if (all[i].value == wanted->value && later++ == wanted->later)
            return &all[i];
        by_place = by_place ?: &all[i];
    }
    return later || wanted->inquiry.lead->kind != LEAD_WORD ? NULL : by_place;
}

/* Sets `later` in the latest observations, which are the only ones that get asked about. */
static void count_later(struct experiment *experiment, size_t kept, uint64_t end)
{
    struct observation *all = ARRAY_DATA(struct observation, experiment->observations);

    for (size_t i = kept - MIN(kept, 2 * STOPS_BEFORE_HOT); i < kept; i++)
        for (size_t j = i + 1; j < utarray_len(experiment->observations) && all[j].order < end; j++)
            all[i].later += all[j].inquiry.lead == all[i].inquiry.lead &&
                            all[j].value == all[i].value && is_alike(&all[i], &all[j]);
}

static const void *keep_copy(struct evidence *evidence, const UT_array *array, size_t count)
{
    return count ? pool_keep(evidence->pool, xmemdup(array->d, count * array->icd.sz)) : NULL;
}

struct answer *experiment_answer(struct experiment *experiment, const struct outcome *outcome)
{
    const struct question *question = experiment->question;
    const struct observation *moment = NULL;

    ARRAY_FOREACH (const struct observation, mark, experiment->marks)
        if (mark->order == outcome->mark)
            moment = mark;
    if (moment && question->before)
        moment = find_anchor(experiment, outcome->mark);
    if (!moment || !experiment->is_armed)
        return NULL;

    struct answer *answer =
        POOL_NEW(experiment->evidence->pool, struct answer, *question,
                 .values_vary = question->before && moment->value != question->before->value,
                 .has_heap = question->heap_address && moment->has_clock,
                 .is_heap_whole = !experiment->plan->is_heap_hot, .has_clock = moment->has_clock,
                 .clock = moment->clock, .recent_clock = moment->recent_clock);
    ARRAY_FOREACH (const struct observation, seen, experiment->observations)
        answer->observation_count += seen->order < moment->order;
    ARRAY_FOREACH (const struct heap_event, event, experiment->heap_events)
        answer->heap_event_count += event->order < moment->order;
    count_later(experiment, answer->observation_count, outcome->mark);
    answer->observations =
        keep_copy(experiment->evidence, experiment->observations, answer->observation_count);
    answer->heap_events =
        keep_copy(experiment->evidence, experiment->heap_events, answer->heap_event_count);
    for (size_t i = 0; i < question->count; i++) {
        answer->is_whole[i] =
            !experiment->monitors[i].has_failed && !experiment->monitors[i].has_gap;
        answer->is_filtered |= experiment->monitors[i].is_filtered;
        answer->values_vary &= !answer->is_filtered;
    }
    return answer;
}
