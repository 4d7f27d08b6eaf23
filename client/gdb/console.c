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
        link_send(server->link, utstring_body(&packet), utstring_len(&packet));
    }
    utstring_clear(&server->console);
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
    struct watch_label *label = watch_label(change->watch);

    if (change->object && (change->state == WATCH_ARMED || change->state == WATCH_MOVED))
        snprintf(label->state, sizeof label->state, "%" PRIu64 " bytes at %#" PRIx64 ", %s, %s",
                 change->object->size, change->addresses[0], change->reply->how,
                 engine_names[change->reply->engine]);
    else
        snprintf(label->state, sizeof label->state, "%s: %s",
                 change->state == WATCH_PENDING ? "pending" : "ended",
                 change->reason ?: "libraries are still being loaded");
    if (!change->is_with_process)
        console_print(context, "debugd %u: %s (%s)", label->number, change->watch->what,
                      label->state);
}

void console_notice(void *context, const struct watch *watch, const char *message)
{
    if (watch)
        console_print(context, "debugd %u: %s", watch_number(watch), message);
}
