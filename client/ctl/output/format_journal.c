/* The --journal format. Each event is rendered as both JSON and text. The JSON keys become the
 * fields of a journal entry, and the text becomes its message. */
#include <ctype.h>
#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "client/ctl/output/format.h"
#include "client/ctl/output/text.h"
#include "client/lib/hit/hit_text.h"

#define JOURNAL_SOCKET "/run/systemd/journal/socket"

struct journal_format {
    struct format format;
    struct output *output; /* used only to record a failure */
    struct output lines, message;
    struct format *json, *text;
};

struct error *journal_check(void)
{
    return access(JOURNAL_SOCKET, W_OK) ? error_errno("--journal needs systemd-journald, so use "
                                                      "--json -o FILE here; " JOURNAL_SOCKET)
                                        : NULL;
}

/* Adds the field PREFIXKEY=VALUE, unless the value is null. */
static void add_field(UT_array *fields, const char *prefix, const char *key, const json_t *value)
{
    if (!value || json_is_null(value))
        return;

    AUTO_FREE char *encoded = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    char *field = xasprintf("%s%s=%s", prefix, key, json_string_value(value) ?: encoded);
    for (char *letter = field; *letter != '='; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    array_push(fields, &(struct iovec){field, strlen(field)});
}

static int priority_of(const char *event)
{
    if (!strcmp(event, "crash"))
        return LOG_ERR;
    return !strcmp(event, "lost") || !strcmp(event, "notice") ? LOG_WARNING : LOG_INFO;
}

static void send_entry(struct journal_format *journal, json_t *line)
{
    AUTO(array_free) UT_array *fields = ARRAY_NEW(struct iovec);
    const json_t *top = json_array_get(json_object_get(line, "stack"), 0);
    const char *event = json_string_value(json_object_get(line, "event")), *key;
    UT_string *message = &journal->message.buffer;
    json_t *value;

    while (message->i && isspace((unsigned char)message->d[message->i - 1]))
        message->i--;
    AUTO(json_decref)
    json_t *standard = json_pack(
        "{sosssisO*sO*sO*}", "message",
        message->i ? json_stringn(message->d, message->i)
                 : json_incref(json_object_get(line, "message") ?: json_object_get(line, "reason") ?: json_object_get(line, "event")),
        "syslog_identifier", "debugdctl", "priority", priority_of(event), "code_func",
        json_object_get(top, "function"), "code_file", json_object_get(top, "file"), "code_line",
        json_object_get(top, "line"));
    json_object_foreach (standard, key, value)
        add_field(fields, "", key, value);
    json_object_foreach (line, key, value)
        add_field(fields, "debugd_", key, value);

    const int result = sd_journal_sendv(ARRAY_DATA(struct iovec, fields), utarray_len(fields));
    if (result < 0)
        journal->output->failure = -result;
    ARRAY_FOREACH (const struct iovec, field, fields)
        free(field->iov_base);
}

static void send_written(struct journal_format *journal)
{
    const UT_string *lines = &journal->lines.buffer;
    AUTO(json_decref) json_t *line = json_loadb(lines->d, lines->i, 0, NULL);

    if (line)
        send_entry(journal, line);
    utstring_clear(&journal->lines.buffer);
    utstring_clear(&journal->message.buffer);
}

#define WRITE(format, method, ...)                                                                 \
    do {                                                                                           \
        struct journal_format *journal = (struct journal_format *)(format);                        \
                                                                                                   \
        journal->json->method(journal->json, __VA_ARGS__);                                         \
        journal->text->method(journal->text, __VA_ARGS__);                                         \
        send_written(journal);                                                                     \
    } while (0)

static void write_change(struct format *format, const struct watch_change *change)
{
    WRITE(format, change, change);
}

static void write_notice(struct format *format, const struct watch *watch, const char *message)
{
    struct journal_format *journal = (struct journal_format *)format;

    journal->json->notice(journal->json, watch, message);
    send_written(journal);
}

static void write_lost(struct format *format, const struct watch *watch, uint64_t count)
{
    WRITE(format, lost, watch, count);
}

/* Ends the message with the innermost frame and the thread, and sends it. The whole stack is in a
 * field of its own. */
static void send_with_origin(struct journal_format *journal, const struct hit *hit)
{
    put(&journal->message, " in ");
    put_frame(&journal->message, hit->stack->origin);
    put(&journal->message, ", thread ");
    put_task(&journal->message, hit->tid, hit->thread);
    send_written(journal);
}

static void write_hit(struct format *format, const struct hit *hit, uint64_t seq, uint64_t same_as)
{
    struct journal_format *journal = (struct journal_format *)format;

    journal->json->hit(journal->json, hit, seq, same_as);
    hit_describe(hit, &(struct hit_style){0}, &journal->message.buffer);
    send_with_origin(journal, hit);
}

static void write_group(struct format *format, const struct hit_group *group, uint64_t all_hits)
{
    struct journal_format *journal = (struct journal_format *)format;

    journal->json->group(journal->json, group, all_hits);
    put_count(&journal->message, group->count, "hit of ", "hits of ");
    put_printable(&journal->message, group->first->watch->what);
    send_with_origin(journal, group->first);
}

static void write_crash(struct format *format, const struct crash *crash)
{
    WRITE(format, crash, crash);
}

static void write_exit(struct format *format, const struct process *process, int status)
{
    WRITE(format, exit, process, status);
}

static void write_summary(struct format *format, const struct totals *totals)
{
    WRITE(format, summary, totals);
}

static void free_format(struct format *format)
{
    struct journal_format *journal = (struct journal_format *)format;

    journal->json->free(journal->json);
    journal->text->free(journal->text);
    utstring_done(&journal->lines.buffer);
    utstring_done(&journal->message.buffer);
    free(journal);
}

struct format *format_journal(struct output *output, const struct format_settings *settings)
{
    struct journal_format *journal = NEW(struct journal_format);

    *journal = (struct journal_format){.format = {write_change, write_notice, write_lost, write_hit,
                                                  write_group, write_crash, write_exit,
                                                  write_summary, free_format, false},
                                       .output = output,
                                       .lines.fd = -1,
                                       .message.fd = -1};
    utstring_init(&journal->lines.buffer);
    utstring_init(&journal->message.buffer);
    journal->json = format_json(&journal->lines, settings);
    journal->text = format_text(&journal->message, settings);
    return &journal->format;
}
