/* From a typed phrase to a watch of the session's, in this run and in the next. */
#include "client/gdb/watches.h"

#include <utlist.h>

#include "client/gdb/console.h"
#include "client/lib/control/backtrace.h"
#include "client/lib/watch/watch_spec.h"

static void named_watch_free(struct named_watch *named)
{
    watch_free(named->watch);
    free(named->phrase);
    free(named);
}

DEFINE_CLEANUP(struct named_watch *, named_watch_free)

/* One that is found nowhere yet waits for a library or for a pointer. */
static bool needs_frame(const struct held_frame *frame, const char *what)
{
    const struct scope framed = frame_scope(frame),
                       global = {framed.space, .memory = framed.memory};
    struct object with, without;
    AUTO(error_free) struct error *missing_with = expr_find_object(&framed, what, &with);
    AUTO(error_free) struct error *missing_without = expr_find_object(&global, what, &without);

    if (missing_with && missing_without)
        return missing_with->code != missing_without->code;
    if (!missing_with && with.is_thread_local)
        return false;
    return missing_with || missing_without || with.address != without.address;
}

static struct error *arm_in_frame(struct server *server, struct named_watch *named, pid_t tid,
                                  size_t level)
{
    struct thread_id id = {ID_ANY, tid};
    struct watch_settings settings = named->settings;
    struct backtrace *backtrace;
    struct inferior *inferior;

    TRY(tid ? server_choose(server, &id, &inferior) : server_current(server, &inferior, &id.tid));
    TRY(server_hold(server, inferior));
    if (!inferior->process)
        return error_new(ERROR_GONE, "the program has ended");
    /* Slots that gdb has given up are free for this. */
    server_settle_points(server);
    address_space_reload(inferior->process->space);
    TRY(backtrace_new(inferior->process, id.tid, 0, &backtrace));
    const struct held_frame *frame = settings.at ? NULL : backtrace_frame(backtrace, level);
    settings.frame = frame ? &frame->place : NULL;
    named->outlasts_run = !frame || !needs_frame(frame, named->what);
    struct error *error =
        watch_add(inferior->process, named->what, &settings, named, &named->watch);
    backtrace_free(backtrace);
    return error;
}

struct error *watches_add(struct server *server, const char *phrase, enum hold stop, pid_t tid,
                          size_t level)
{
    AUTO(named_watch_free) struct named_watch *named = NEW(struct named_watch);

    *named = (struct named_watch){server->watch_count + 1, xstrdup(phrase), .settings.stop = stop,
                                  .outlasts_run = true, .state = "pending: no program runs yet"};
    TRY(watch_spec_parse(named->phrase, &named->what, &named->settings));
    if (server->inferiors)
        TRY(arm_in_frame(server, named, tid, level));
    else
        console_state(server, named);
    server->watch_count++;
    DL_APPEND(server->watches, named);
    named = NULL;
    return NULL;
}

void watches_carry_over(struct server *server, const struct inferior *inferior)
{
    struct named_watch *named, *next;

    DL_FOREACH_SAFE (server->watches, named, next) {
        struct watch_settings settings = named->settings;

        if (named->watch && named->watch->live_instances)
            continue;
        if (!named->outlasts_run) {
            watches_remove(server, named);
            continue;
        }
        watch_free(TAKE(named->watch));
        /* The pointers on its way have yet to be set. */
        settings.follow |= !settings.at;
        AUTO(error_free)
        struct error *error =
            watch_add(inferior->process, named->what, &settings, named, &named->watch);
        if (error) {
            snprintf(named->state, sizeof named->state, "not in this run: %s", error->message);
            console_state(server, named);
        }
    }
}

void watches_remove(struct server *server, struct named_watch *named)
{
    DL_DELETE(server->watches, named);
    named_watch_free(named);
}
