/* The --json format of `watch` and `break`. docs/json.md describes the keys. */
#include <sys/wait.h>

#include "client/ctl/output/crash_view.h"
#include "client/ctl/output/format.h"
#include "client/ctl/output/json_lines.h"
#include "debuginfo/types/value.h"

struct json_format {
    struct format format;
    struct json_lines *lines;
    uint64_t start;
};

static struct json_lines *open_for(struct format *format, const char *event,
                                   const struct watch *watch)
{
    struct json_lines *lines = ((struct json_format *)format)->lines;

    line_open(lines, event);
    line_text(lines, "watch", watch ? watch->what : NULL);
    return lines;
}

static void add_size(struct json_lines *lines, uint64_t size)
{
    if (size)
        line_number(lines, "size", size);
    else
        line_text(lines, "size", NULL);
}

static void add_place(struct json_lines *lines, const struct watch_change *change)
{
    const struct object *object = change->object;
    AUTO_TEXT(type);

    if (object && object->is_allocated)
        line_text(lines, "address", NULL);
    else
        line_word(lines, "address", change->addresses[0]);
    add_size(lines, object ? object->size : 0);
    line_text(lines, "engine", engine_names[change->reply->engine]);
    line_text(lines, "how", change->reply->how);
    line_number(lines, "threads", change->reply->threads);
    if (!object) {
        json_t *addresses = json_array();

        for (size_t i = 0; i < change->address_count; i++)
            json_array_append_new(addresses, json_word(change->addresses[i]));
        line_json(lines, "addresses", addresses);
        return;
    }
    if (object->type)
        type_name(object->type, &type);
    line_text(lines, "name", change->name);
    line_text(lines, "library", change->library);
    line_text(lines, "type", object->type ? utstring_body(&type) : NULL);
    line_flag(lines, "thread_local", object->is_thread_local || object->is_allocated);
    line_flag(lines, "follow", change->watch->settings.follow && object->pointer_count);
}

static void write_change(struct format *format, const struct watch_change *change)
{
    static const char *const states[] = {[WATCH_PENDING] = "pending",
                                         [WATCH_MOVED] = "moved",
                                         [WATCH_ENDED] = "ended",
                                         [WATCH_FAILED] = "ended"};

    /* No line is written for a watch that waits for --at, or that ends with its process. */
    if (change->state == WATCH_WAITING || change->is_with_process)
        return;

    const bool is_armed = change->state == WATCH_ARMED;
    struct json_lines *lines = open_for(format, is_armed ? "armed" : "state", change->watch);
    if (!is_armed)
        line_text(lines, "state", states[change->state]);
    line_number(lines, "pid", change->process->pid);
    if (is_armed || change->state == WATCH_MOVED)
        add_place(lines, change);
    else
        line_text(lines, "reason", change->reason ? change->reason : "the program is starting");
    line_close(lines);
}

static void write_notice(struct format *format, const struct watch *watch, const char *message)
{
    struct json_lines *lines = open_for(format, "notice", watch);

    line_text(lines, "message", message);
    line_close(lines);
}

static void write_lost(struct format *format, const struct watch *watch, uint64_t count)
{
    struct json_lines *lines = open_for(format, "lost", watch);

    line_number(lines, "count", count);
    line_close(lines);
}

static void add_instruction(struct json_lines *lines, const struct hit *hit)
{
    line_text(lines, "access", hit->access == ACCESS_ANY ? NULL : access_names[hit->access]);
    if (hit->has_pc)
        line_word(lines, "pc", hit->pc);
    else
        line_text(lines, "pc", NULL);
    line_text(lines, "insn", hit->insn);
    line_text(lines, "syscall", hit->syscall);
}

static void add_accessed_as(struct json_lines *lines, const struct hit *hit)
{
    if (hit->accessed_as)
        line_text(lines, "accessed_as", hit->accessed_as);
    if (hit->is_out_of_bounds)
        line_flag(lines, "out_of_bounds", true);
}

void line_hit_keys(struct json_lines *lines, const struct hit *hit, uint64_t seq, uint64_t start)
{
    line_number(lines, "seq", seq);
    line_seconds(lines, "time", MAX(hit->time, start) - start);
    line_text(lines, "engine", engine_names[hit->engine]);
    line_number(lines, "pid", hit->pid);
    line_number(lines, "tid", hit->tid);
    line_text(lines, "thread", hit->thread);
    if (hit->cpu >= 0)
        line_number(lines, "cpu", hit->cpu);
    else
        line_text(lines, "cpu", NULL);
    line_word(lines, "address", hit->address);
    add_size(lines, hit->size);
    line_text(lines, "field", hit->field);
    add_accessed_as(lines, hit);
    line_text(lines, "old", hit->old);
    line_text(lines, "new", hit->new);
    line_flag(lines, "uncertain", hit->is_uncertain);
    if (hit->condition_failed)
        line_flag(lines, "condition_failed", true);
    if (hit->is_by_kernel)
        line_flag(lines, "kernel", true);
    add_instruction(lines, hit);
    if (hit->access == ACCESS_EXECUTE) {
        line_open_object(lines, "arguments");
        for (size_t i = 0; i < hit->argument_count; i++)
            line_member(lines, hit->arguments[i].name, hit->arguments[i].value);
        line_close_object(lines);
    }
    line_registers(lines, hit->arch, &hit->registers, UINT64_MAX);
    line_stack(lines, hit->stack);
}

static void write_hit(struct format *format, const struct hit *hit, uint64_t seq,
                      UNUSED uint64_t same_as)
{
    struct json_lines *lines = open_for(format, "hit", hit->watch);

    line_hit_keys(lines, hit, seq, ((struct json_format *)format)->start);
    line_close(lines);
}

static void write_crash(struct format *format, const struct crash *crash)
{
    line_crash(((struct json_format *)format)->lines, crash);
}

static void write_group(struct format *format, const struct hit_group *group,
                        UNUSED uint64_t all_hits)
{
    struct json_lines *lines = open_for(format, "site", group->first->watch);
    json_t *values = json_array();

    for (size_t i = 0; i < group->value_count; i++)
        json_array_append_new(values, json_text(group->values[i]));
    line_number(lines, "count", group->count);
    line_json(lines, "values", values);
    line_flag(lines, "more_values", group->has_more_values);
    line_text(lines, "last", group->value_count ? utstring_body(&group->last) : NULL);
    line_flag(lines, "uncertain", group->is_uncertain);
    if (group->most_suspicious)
        add_accessed_as(lines, group->most_suspicious);
    add_instruction(lines, group->first);
    line_stack(lines, group->first->stack);
    line_close(lines);
}

static void write_exit(struct format *format, const struct process *process, int status)
{
    struct json_lines *lines = ((struct json_format *)format)->lines;

    /* Only a death by a signal gets a line. */
    if (status < 0 || !WIFSIGNALED(status))
        return;
    line_open(lines, "killed");
    line_number(lines, "pid", process->pid);
    line_number(lines, "signal", WTERMSIG(status));
    line_close(lines);
}

static void write_summary(struct format *format, const struct totals *totals)
{
    struct json_lines *lines = ((struct json_format *)format)->lines;

    line_open_summary(lines, totals->hits, &totals->drops);
    line_close(lines);
}

static void free_format(struct format *format)
{
    json_lines_free(((struct json_format *)format)->lines);
    free(format);
}

struct format *format_json(struct output *output, const struct format_settings *settings)
{
    struct json_format *json = NEW(struct json_format);

    json->format = (struct format){.change = write_change,
                                   .notice = write_notice,
                                   .lost = write_lost,
                                   .hit = write_hit,
                                   .group = write_group,
                                   .crash = write_crash,
                                   .exit = write_exit,
                                   .summary = write_summary,
                                   .free = free_format};
    json->lines = json_lines_new(output);
    json->start = settings->start;
    return &json->format;
}
