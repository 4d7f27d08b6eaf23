/* Counts and logs the hits of breakpoints, and decides whether they stop the program. */
#include "client/dap/hits.h"

#include "base/text.h"
#include "client/dap/frame_refs.h"
#include "client/dap/hit_count.h"
#include "client/dap/program_output.h"
#include "client/dap/sources.h"
#include "client/lib/hit/hit_text.h"

static void append_place(UT_string *text, const char *lead, const struct source_frame *source)
{
    utstring_printf(text, "%s%s", lead, source->function ?: "unnamed code");
    if (source->file && source->line)
        utstring_printf(text, " at %s:%u", basename(source->file), source->line);
    else if (source->module)
        utstring_printf(text, " in %s", basename(source->module));
}

/* Finds the innermost frame whose source the editor can open. A stray write is often made by
 * memcpy, and the user wants to see its caller. */
static const struct source_frame *first_with_source(const struct adapter *adapter,
                                                    const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct source_frame *source = &stack->frames[i]->source;

        if (source->file && source->line && sources_can_open(adapter, source->file))
            return source;
    }
    return &stack->origin->source;
}

static char *describe_access(const struct hit *hit, const struct source_frame *user_frame)
{
    const struct source_frame *source = &hit->stack->origin->source;
    AUTO_TEXT(text);

    hit_describe(hit, &(struct hit_style){.is_sentence = true}, &text);
    append_place(&text, hit->has_pc || hit->is_by_kernel ? " in " : " just before ", source);
    if (user_frame->line != source->line || user_frame->function != source->function)
        append_place(&text, ", called from ", user_frame);
    return text_printable(utstring_body(&text));
}

/* Prints a console line that links to the source. `group` may start a foldable group of lines. */
static void log_line(struct adapter *adapter, const char *text, const struct source_frame *source,
                     const char *group)
{
    json_t *details = json_pack("{ss*}", "group", group);
    AUTO_FREE char *printable = text_printable(text);

    sources_add_place(adapter, details, "source", source->file, source->line);
    adapter_say_with(adapter, details, printable);
}

static void log_access(struct adapter *adapter, const struct hit *hit, const char *description,
                       const struct source_frame *user_frame)
{
    AUTO_FREE char *heading = xasprintf("%s, thread %d", description, hit->tid);

    log_line(adapter, heading, user_frame, "startCollapsed");
    for (size_t i = 1; i < hit->stack->count; i++) {
        AUTO_TEXT(caller);

        append_place(&caller, "    from ", &hit->stack->frames[i]->source);
        log_line(adapter, utstring_body(&caller), &hit->stack->frames[i]->source, NULL);
    }
    if (!hit->stack->is_complete)
        adapter_say(adapter, "    ...");
    adapter_event(adapter, "output",
                  json_pack("{ssssss}", "category", "console", "output", "", "group", "end"));
}

void hits_take(void *context, const struct hit *hit)
{
    struct breakpoint *breakpoint = hit->watch->data;

    if (!breakpoint)
        return;
    if (hit->condition_failed && hit->access == ACCESS_EXECUTE)
        adapter_say(context,
                    "The condition %s read bad memory or divided by zero, so the hit counts.",
                    hit->watch->settings.condition);
    const struct source_frame *user_frame =
        breakpoint->kind >= BREAK_DATA ? first_with_source(context, hit->stack) : NULL;
    AUTO_FREE char *description = user_frame ? describe_access(hit, user_frame) : NULL;
    if (user_frame && breakpoint->kind == BREAK_CONSOLE_LOG)
        log_access(context, hit, description, user_frame);
    else
        array_push(breakpoint->arrivals, &(struct arrival){hit->tid, TAKE(description)});
}

static struct inspection *innermost_inspection(struct adapter *adapter, pid_t tid)
{
    struct backtrace *backtrace = frame_refs_backtrace(adapter, tid);

    return frame_refs_inspection(adapter, backtrace ? backtrace_frame(backtrace, 0) : NULL);
}

static struct error *append_value(struct inspection *inspection, const char *text, UT_string *out)
{
    const struct variable *variable;

    TRY(inspection_evaluate(inspection, text, &variable));
    return variable_format(variable, false, out);
}

static void log_message(struct adapter *adapter, pid_t tid, const char *message)
{
    AUTO_TEXT(text);

    for (const char *open, *close; (open = strchr(message, '{')) && (close = strchr(open, '}'));
         message = close + 1) {
        AUTO_FREE char *expression = xstrndup(open + 1, close - open - 1);

        utstring_bincpy(&text, message, open - message);
        AUTO(error_free)
        struct error *error = append_value(innermost_inspection(adapter, tid), expression, &text);
        if (error)
            utstring_printf(&text, "<%s>", error->message);
    }
    program_output_drain(adapter);
    adapter_say(adapter, "%s%s", utstring_body(&text), message);
}

/* A condition that cannot be evaluated counts as true, as it does in the daemon. */
static bool condition_holds(struct adapter *adapter, const struct breakpoint *breakpoint, pid_t tid)
{
    const char *condition = breakpoint_text(breakpoint, "condition");
    bool holds = true;
    struct error *error =
        condition ? inspection_test(innermost_inspection(adapter, tid), condition, &holds) : NULL;

    if (breakpoint->has_local_condition)
        adapter_say_error(adapter, error);
    else
        error_free(error);
    return holds;
}

static bool stops(struct adapter *adapter, struct breakpoint *breakpoint, pid_t tid)
{
    const char *message = breakpoint_text(breakpoint, "logMessage");
    bool counts = true;

    if (breakpoint->kind == BREAK_SOURCE || breakpoint->kind == BREAK_FUNCTION)
        frame_refs_hide_calls(adapter, tid, breakpoint_text(breakpoint, "name"), breakpoint->line);
    if (breakpoint->has_local_condition && !condition_holds(adapter, breakpoint, tid))
        return false;
    error_free(hit_condition_test(breakpoint_text(breakpoint, "hitCondition"), ++breakpoint->hits,
                                  &counts));
    if (counts && message)
        log_message(adapter, tid, message);
    if (breakpoint->skipping_tid != tid)
        return counts && !message;
    breakpoint->skipping_tid = 0;
    return false;
}

bool hits_should_stop(struct adapter *adapter, pid_t tid, const char **reason, json_t **details)
{
    static const char *const reasons[] = {"breakpoint", "function breakpoint",
                                          "instruction breakpoint", "data breakpoint"};
    AUTO(json_decref) json_t *ids = json_array();
    AUTO_TEXT(description);

    for (struct breakpoint *breakpoint = adapter->breakpoints; breakpoint;
         breakpoint = breakpoint->next)
        for (size_t i = 0; i < utarray_len(breakpoint->arrivals);) {
            const struct arrival arrival = ARRAY_DATA(struct arrival, breakpoint->arrivals)[i];

            if (arrival.tid != tid) {
                i++;
                continue;
            }
            AUTO_FREE char *text = arrival.description;
            array_erase(breakpoint->arrivals, i);
            if (!stops(adapter, breakpoint, tid))
                continue;
            if (text || (!json_array_size(ids) && !utstring_len(&description)))
                *reason = reasons[MIN(breakpoint->kind, BREAK_DATA)];
            if (breakpoint->kind < BREAK_CONSOLE_STOP)
                json_array_append_new(ids, json_integer(breakpoint->id));
            if (text)
                utstring_printf(&description, "%s%s", utstring_len(&description) ? "; " : "", text);
        }
    if (!json_array_size(ids) && !utstring_len(&description))
        return false;
    /* Not every editor shows a stop's description. */
    const char *text = utstring_len(&description) ? utstring_body(&description) : NULL;
    if (text)
        adapter_say(adapter, "%s", text);
    *details = json_pack("{sOss*}", "hitBreakpointIds", ids, "description", text);
    return true;
}

/* A step that ends on a breakpoint has not hit it yet. Without this, the thread would stop there
 * again as soon as it was resumed. */
void hits_skip_at_pc(struct adapter *adapter, pid_t tid)
{
    const bool has_hit = tid != adapter->stopped.tid || adapter->stopped.is_past_trap;
    struct backtrace *backtrace = has_hit ? NULL : frame_refs_backtrace(adapter, tid);

    for (struct breakpoint *breakpoint = adapter->breakpoints; backtrace && breakpoint;
         breakpoint = breakpoint->next)
        ARRAY_FOREACH (const uint64_t, address, breakpoint->addresses)
            if (*address == backtrace_frame(backtrace, 0)->pc &&
                condition_holds(adapter, breakpoint, tid))
                breakpoint->skipping_tid = tid;
}
