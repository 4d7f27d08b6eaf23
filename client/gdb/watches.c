/* Sets the watches of monitor commands, and reports their hits and changes of state. */
#include "client/gdb/watches.h"

#include <inttypes.h>
#include <utlist.h>

#include "client/gdb/console.h"
#include "client/lib/hit/hit_text.h"
#include "client/lib/watch/watch_spec.h"

static void named_watch_free(struct named_watch *named)
{
    watch_free(named->watch);
    saved_watch_done(&named->saved);
    free(named->spec);
    free(named->state);
    free(named);
}
DEFINE_CLEANUP(struct named_watch *, named_watch_free)

/* Takes ownership of `state`. */
static void set_state(struct named_watch *named, char *state, bool is_shown)
{
    free(named->state);
    named->state = state;
    if (is_shown)
        console_print(named->owner->console, "debugd %u: %s (%s)", named->number, named->what,
                      state);
}

struct error *watches_add(struct watches *watches, const char *spec, enum stop_scope stop,
                          struct process *process, const struct stopped_frame *frame)
{
    AUTO(named_watch_free) struct named_watch *named = NEW(struct named_watch);

    *named = (struct named_watch){watches, watches->last_number + 1, xstrdup(spec),
                                  .settings.stop = stop};
    TRY(watch_spec_parse(named->spec, &named->what, &named->settings));
    named->saved = saved_watch_make(frame, named->what, named->settings.at);

    struct watch_settings settings = named->settings;
    settings.frame = frame && !settings.at ? &frame->place : NULL;
    if (process)
        TRY(watch_add(process, named->what, &settings, named, &named->watch));
    else
        set_state(named, xstrdup("pending: no program runs yet"), true);
    watches->last_number++;
    DL_APPEND(watches->list, named);
    named = NULL;
    return NULL;
}

void watches_carry_over(struct watches *watches, struct process *process)
{
    for (struct named_watch *named = watches->list; named; named = named->next) {
        if (named->watch && named->watch->live_instances)
            continue;
        watch_free(TAKE(named->watch));

        AUTO(error_free)
        struct error *error =
            saved_watch_add(&named->saved, process, named->settings, false, named, &named->watch);
        if (error)
            set_state(named, xasprintf("not in this run: %s", error->message), true);
    }
}

void watches_remove(struct named_watch *named)
{
    DL_DELETE(named->owner->list, named);
    named_watch_free(named);
}

static void print_frame(UT_string *console, const struct frame *frame)
{
    const struct source_frame *source = &frame->source;

    if (source->file)
        console_print(console, "    %s at %s:%u", source->function ?: "??", basename(source->file),
                      source->line);
    else
        console_print(console, "    %s at %#" PRIx64 " in %s", source->function ?: "??", frame->pc,
                      basename(source->module ?: "??"));
}

/* At a stop, gdb can show the stack itself. The innermost frame is printed even so, because gdb's
 * pc is past the instruction and may be on the next line. */
void watches_on_hit(UNUSED void *context, const struct hit *hit)
{
    const struct named_watch *named = hit->watch->data;
    UT_string *console = named->owner->console;
    const bool stops = named->settings.stop != STOP_SCOPE_NONE;
    const size_t shown = stops ? MIN(hit->stack->count, 1) : hit->stack->count;
    AUTO_TEXT(line);

    if (stops)
        named->owner->stopping_tid = hit->tid;
    hit_describe(hit, &(struct hit_style){0}, &line);
    console_print(console, "debugd %s %u: %s   thread %d \"%s\"", stops ? "watch" : "log",
                  named->number, utstring_body(&line), hit->tid, hit->thread);
    for (size_t i = 0; i < shown; i++)
        print_frame(console, hit->stack->frames[i]);
    if (!stops && !hit->stack->is_complete)
        console_print(console, "    ...");
}

void watches_on_drops(UNUSED void *context, const struct watch *watch,
                      const struct drop_counts *drops)
{
    const struct named_watch *named = watch->data;

    if (drops->lost)
        console_print(named->owner->console, "debugd %u: %" PRIu64 " hits were lost here",
                      named->number, drops->lost);
}

static char *describe_state(const struct watch_change *change)
{
    const struct object *object = change->object;

    if (change->state == WATCH_WAITING)
        return xasprintf("waiting for %s", change->watch->settings.at);
    if (change->state != WATCH_ARMED && change->state != WATCH_MOVED)
        return xasprintf("%s: %s",
                         change->state == WATCH_PENDING ? "pending"
                         : change->state == WATCH_ENDED ? "ended"
                                                        : "failed",
                         change->reason ?: "libraries are still being loaded");

    AUTO_FREE char *place = object->is_thread_local || object->is_allocated
                                ? xstrdup("in each thread")
                                : xasprintf("at %#" PRIx64, change->addresses[0]);
    return xasprintf("%" PRIu64 " bytes %s, %s, %s", object->size, place, change->reply->how,
                     engine_names[change->reply->engine]);
}

void watches_on_change(UNUSED void *context, const struct watch_change *change)
{
    set_state(change->watch->data, describe_state(change), !change->is_with_process);
}

void watches_on_notice(UNUSED void *context, const struct watch *watch, const char *message)
{
    const struct named_watch *named = watch ? watch->data : NULL;

    if (named)
        console_print(named->owner->console, "debugd %u: %s", named->number, message);
}
