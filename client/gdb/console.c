/* Text for the debugger's user, which travels in O packets. */
#include "client/gdb/console.h"

#include <inttypes.h>

enum { CHUNK = 4096 };

void console_print(struct server *server, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    /* A syntax error takes several lines to point at its place. */
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *printable = text_printable(line);

        put_text(&server->console, printable);
        put_text(&server->console, "\n");
    }
}

void console_flush(struct server *server)
{
    const size_t size = utstring_len(&server->console);

    for (size_t at = 0; at < size; at += CHUNK) {
        AUTO_TEXT(packet);

        put_text(&packet, "O");
        put_hex(&packet, utstring_body(&server->console) + at, MIN(CHUNK, size - at));
        transport_send(server->transport, utstring_body(&packet), utstring_len(&packet));
    }
    utstring_clear(&server->console);
}

void console_divert(struct server *server)
{
    fputs(utstring_body(&server->console), stderr);
    utstring_clear(&server->console);
}

void console_state(struct server *server, const struct named_watch *named)
{
    console_print(server, "debugd %u: %s (%s)", named->number, named->what, named->state);
}

static unsigned watch_number(const struct watch *watch)
{
    const struct named_watch *named = watch->data;

    return named->number;
}

static void print_frame(struct server *server, const struct frame *frame)
{
    const struct source_frame *source = &frame->source;

    if (source->file)
        console_print(server, "    %s at %s:%u", source->function ?: "??", basename(source->file),
                      source->line);
    else
        console_print(server, "    %s at %#" PRIx64 " in %s", source->function ?: "??", frame->pc,
                      basename(source->module ?: "??"));
}

/* After a stop, gdb shows the stack itself; but its pc is past the instruction. */
void console_hit(void *context, const struct hit *hit)
{
    struct server *server = context;
    const bool stops = hit->watch->settings.stop != HOLD_NONE;
    const size_t shown = stops ? MIN(hit->stack->count, 1) : hit->stack->count;
    AUTO_TEXT(line);

    utstring_printf(&line, "debugd %s %u: %s: ", stops ? "watch" : "log", watch_number(hit->watch),
                    hit->field ?: hit->watch->what);
    if (hit->access == ACCESS_READ)
        utstring_printf(&line, "read %s", hit->new ?: "?");
    else
        utstring_printf(&line, "%s -> %s", hit->old ?: "?", hit->new ?: "?");
    if (hit->accessed_as)
        utstring_printf(&line, "   as %s", hit->accessed_as);
    console_print(server, "%s%s%s   thread %d \"%s\"%s%s", utstring_body(&line),
                  hit->is_uncertain ? " (uncertain)" : "",
                  hit->condition_failed ? " (the condition could not be worked out)" : "", hit->tid,
                  hit->thread, hit->syscall ? ", in the system call " : "", hit->syscall ?: "");
    for (size_t i = 0; i < shown; i++)
        print_frame(server, hit->stack->frames[i]);
    if (!stops && !hit->stack->is_complete)
        console_print(server, "    ...");
}

void console_tally(void *context, const struct watch *watch, const struct tally *tally)
{
    if (tally->lost)
        console_print(context, "debugd %u: %" PRIu64 " hits were lost here", watch_number(watch),
                      tally->lost);
}

void console_change(void *context, const struct watch_change *change)
{
    static const char *const idle_states[] = {[WATCH_WAITING] = "waiting",
                                              [WATCH_PENDING] = "pending",
                                              [WATCH_ENDED] = "ended",
                                              [WATCH_FAILED] = "failed"};
    struct named_watch *named = change->watch->data;
    const char *const idle = idle_states[change->state];

    if (!idle && (change->object->is_thread_local || change->object->is_allocated))
        snprintf(named->state, sizeof named->state, "%" PRIu64 " bytes in each thread, %s, %s",
                 change->object->size, change->reply->how, engine_names[change->reply->engine]);
    else if (!idle)
        snprintf(named->state, sizeof named->state, "%" PRIu64 " bytes at %#" PRIx64 ", %s, %s",
                 change->object->size, change->addresses[0], change->reply->how,
                 engine_names[change->reply->engine]);
    else if (change->state == WATCH_WAITING)
        snprintf(named->state, sizeof named->state, "%s for %s", idle, named->settings.at);
    else
        snprintf(named->state, sizeof named->state, "%s: %s", idle,
                 change->reason ?: "libraries are still being loaded");
    if (!change->is_with_process)
        console_state(context, named);
}

void console_notice(void *context, const struct watch *watch, const char *message)
{
    if (watch)
        console_print(context, "debugd %u: %s", watch_number(watch), message);
}
