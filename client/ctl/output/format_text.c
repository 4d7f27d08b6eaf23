/* The default format of `watch` and `break`: text for people. */
#include <sys/wait.h>

#include "client/ctl/output/crash_view.h"
#include "client/ctl/output/format.h"
#include "client/ctl/output/text.h"
#include "client/lib/hit/hit_text.h"
#include "debuginfo/types/value.h"

struct text_format {
    struct format format;
    struct output *output;
    struct format_settings settings;
    struct hit_style hit_style;
};

static void put_object(struct output *output, const struct watch_change *change)
{
    const struct object *object = change->object;
    AUTO_TEXT(type);

    put(output, " (");
    if (change->name && strcmp(change->name, change->watch->what) != 0) {
        put_printable(output, change->name);
        put(output, ", ");
    }
    if (object->type) {
        type_name(object->type, &type);
        put_format(output, "%s, ", utstring_body(&type));
    }
    if (change->library) {
        put(output, "from ");
        put_printable(output, basename(change->library));
        put(output, ", ");
    }
    if (object->bit_size)
        put_count(output, object->bit_size, "bit of ", "bits of ");
    put_count(output, object->size, "byte", "bytes");
    if (object->is_thread_local || object->is_allocated) {
        put(output, " in each thread's own storage)");
    } else {
        put(output, " at ");
        put_hex(output, object->address);
        put(output, ")");
    }
}

static void put_armed(struct output *output, const struct watch_change *change)
{
    put(output, change->object ? "watching " : "reporting arrivals at ");
    put_styled(output, STYLE_STRONG, change->watch->what);
    if (change->is_for_one_arrival)
        put(output, " anew at each arrival, first");
    if (change->object) {
        put_object(output, change);
    } else {
        put(output, " (");
        if (change->address_count == 1)
            put_hex(output, change->addresses[0]);
        else
            put_count(output, change->address_count, "place", "places");
        put(output, ")");
    }
    if (change->process->pid) {
        put(output, " in ");
        put_task(output, change->process->pid, change->process->name);
        put(output, ", ");
        put_count(output, change->reply->threads, "thread", "threads");
    } else {
        put(output, " on every CPU");
    }
    /* With several addresses, each may be armed in a different way. */
    if (change->address_count <= 1) {
        put(output, ", ");
        put_printable(output, change->reply->how);
    }
}

/* Pending and failed watches are not written here. watch.c explains them on standard error. */
static void write_change(struct format *format, const struct watch_change *change)
{
    const struct text_format *text = (struct text_format *)format;
    struct output *output = text->output;

    if (change->state == WATCH_ARMED) {
        put_armed(output, change);
    } else if (change->state == WATCH_MOVED) {
        put_styled(output, STYLE_STRONG, change->watch->what);
        put(output, " has moved to ");
        put_hex(output, change->addresses[0]);
    } else if (change->state == WATCH_ENDED && !change->is_with_process) {
        put(output, "no longer watching ");
        put_styled(output, STYLE_STRONG, change->watch->what);
        if (text->settings.names_processes && change->process->pid) {
            put(output, " in ");
            put_task(output, change->process->pid, change->process->name);
        }
        put(output, ": ");
        put_printable(output, change->reason);
    } else {
        return;
    }
    put(output, "\n");
    output_end_record(output);
}

static void write_notice(struct format *format, const struct watch *watch, const char *message)
{
    output_flush(((struct text_format *)format)->output);
    say("%s%s%s", watch ? watch->what : "", watch ? ": " : "", message);
}

static void write_lost(struct format *format, const struct watch *watch, uint64_t count)
{
    struct output *output = ((struct text_format *)format)->output;

    put_style(output, STYLE_ALERT);
    put(output, "lost ");
    put_count(output, count, "hit of ", "hits of ");
    put_printable(output, watch->what);
    put(output, " here");
    put_style(output, STYLE_PLAIN);
    put(output, "\n");
}

static void put_instruction(struct output *output, const struct hit *hit, uint64_t registers)
{
    if (hit->is_by_kernel || (hit->has_pc && !hit->insn))
        return;
    put_style(output, STYLE_FAINT);
    put(output, INDENT);
    put(output,
        hit->insn ? hit->insn : "the instruction is not known; the stack is from just after it");
    if (registers) {
        put(output, "  ");
        put_registers(output, hit->arch, &hit->registers, registers);
    }
    put_style(output, STYLE_PLAIN);
    put(output, "\n");
}

static void write_hit(struct format *format, const struct hit *hit, uint64_t seq, uint64_t same_as)
{
    const struct text_format *text = (struct text_format *)format;
    const struct format_settings *settings = &text->settings;
    struct output *output = text->output;

    put_style(output, STYLE_STRONG);
    put(output, "#");
    put_decimal(output, seq);
    put_style(output, STYLE_PLAIN);
    put(output, " +");
    put_seconds(output, MAX(hit->time, settings->start) - settings->start, 3);
    put(output, "s  ");
    hit_describe(hit, &text->hit_style, &output->buffer);
    if (settings->names_processes) {
        put(output, "   process ");
        put_decimal(output, hit->pid);
    }
    put(output, "   thread ");
    put_task(output, hit->tid, hit->thread);
    if (same_as || !hit->stack->count) {
        put(output, "   in ");
        put_frame(output, hit->stack->origin);
        if (hit->stack->count) {
            put(output, ", as #");
            put_decimal(output, same_as);
        }
    }
    put(output, "\n");
    if (!same_as) {
        put_stack(output, hit->stack);
        if (hit->access != ACCESS_EXECUTE)
            put_instruction(output, hit, settings->all_registers ? 0 : hit->used_registers);
    }
    if (settings->all_registers)
        put_register_table(output, hit->arch, &hit->registers);
    output_end_record(output);
}

static void put_accesses(struct output *output, uint64_t count, enum access access)
{
    static const char *const nouns[ACCESS_COUNT][2] = {[ACCESS_WRITE] = {"write", "writes"},
                                                       [ACCESS_READ] = {"read", "reads"},
                                                       [ACCESS_ANY] = {"access", "accesses"},
                                                       [ACCESS_EXECUTE] = {"arrival", "arrivals"}};

    put_count(output, count, nouns[access][0], nouns[access][1]);
}

void put_group_values(struct output *output, const struct hit_group *group)
{
    const struct hit *first = group->first;

    if (group->count == 1 && first->access == ACCESS_WRITE && first->old && first->new) {
        hit_append_value(&output->buffer, first->brief_old ?: first->old);
        put(output, " -> ");
        hit_append_value(&output->buffer, first->brief_new ?: first->new);
        return;
    }
    for (size_t i = 0; i < group->value_count; i++) {
        put(output, i ? ", " : "");
        hit_append_value(&output->buffer, group->values[i]);
    }
    if (group->has_more_values) {
        put(output, ", ... last ");
        hit_append_value(&output->buffer, utstring_body(&group->last));
    }
}

static void write_group(struct format *format, const struct hit_group *group, uint64_t all_hits)
{
    const struct text_format *text = (struct text_format *)format;
    struct output *output = text->output;
    const struct hit *hit = group->first;

    put_style(output, STYLE_STRONG);
    put_accesses(output, group->count, hit->access);
    put_style(output, STYLE_PLAIN);
    put_format(output, " (%.1f%%)  ", 100.0 * (double)group->count / (double)all_hits);
    put_printable(output, hit->field && !group->has_more_fields ? hit->field : hit->watch->what);
    if (group->value_count) {
        put(output, ": ");
        put_group_values(output, group);
    }
    if (group->is_uncertain)
        put_styled(output, STYLE_ALERT, " (uncertain)");
    if (group->most_suspicious)
        hit_describe_accessed_as(group->most_suspicious, &text->hit_style, &output->buffer);
    hit_describe_kernel(hit, &text->hit_style, &output->buffer);
    if (!hit->stack->count) {
        put(output, "   in ");
        put_frame(output, hit->stack->origin);
    }
    put(output, "\n");
    put_stack(output, hit->stack);
    output_end_record(output);
}

static void write_crash(struct format *format, const struct crash *crash)
{
    const struct text_format *text = (struct text_format *)format;

    put(text->output, "crash: ");
    put_crash(text->output, crash);
    if (text->settings.all_registers)
        put_register_table(text->output, crash->arch, &crash->registers);
}

static void write_exit(struct format *format, const struct process *process, int status)
{
    struct output *output = ((struct text_format *)format)->output;

    put(output, "process ");
    put_task(output, process->pid, process->name);
    if (status < 0) {
        put(output, " has ended");
    } else if (WIFSIGNALED(status)) {
        put(output, " was killed by ");
        put_style(output, STYLE_ALERT);
        put_signal(output, WTERMSIG(status));
        put_style(output, STYLE_PLAIN);
    } else {
        put_format(output, " exited with status %d", WEXITSTATUS(status));
    }
    put(output, "\n");
}

void put_totals(struct output *output, const struct totals *totals)
{
    put_accesses(output, totals->hits, totals->access);
    if (totals->places) {
        put(output, totals->has_more_places ? " from over " : " from ");
        put_count(output, totals->places, "place", "places");
    }
    put(output, ", ");
    put_decimal(output, totals->drops.filtered);
    put(output, " filtered, ");
    if (totals->drops.lost)
        put_style(output, STYLE_ALERT);
    put_decimal(output, totals->drops.lost);
    put(output, " lost");
    if (totals->drops.lost)
        put_style(output, STYLE_PLAIN);
    if (totals->drops.neighbours) {
        put(output, "; ");
        put_count(output, totals->drops.neighbours, "fault on other bytes of a page",
                  "faults on other bytes of the pages");
    }
}

static void write_summary(struct format *format, const struct totals *totals)
{
    struct output *output = ((struct text_format *)format)->output;

    put_totals(output, totals);
    put(output, "\n");
}

static void free_format(struct format *format)
{
    free(format);
}

struct format *format_text(struct output *output, const struct format_settings *settings)
{
    struct text_format *text = NEW(struct text_format);

    text->format = (struct format){.change = write_change,
                                   .notice = write_notice,
                                   .lost = write_lost,
                                   .hit = write_hit,
                                   .group = write_group,
                                   .crash = write_crash,
                                   .exit = write_exit,
                                   .summary = write_summary,
                                   .free = free_format,
                                   .counts_places = true};
    text->output = output;
    text->settings = *settings;
    if (output->has_colour)
        text->hit_style = (struct hit_style){.value = style_code(STYLE_STRONG),
                                             .pointee = style_code(STYLE_FUNCTION),
                                             .alert = style_code(STYLE_ALERT),
                                             .plain = style_code(STYLE_PLAIN)};
    return &text->format;
}
