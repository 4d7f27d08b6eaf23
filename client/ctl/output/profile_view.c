/* Prints the results of `profile`: the layout of each sampled type, with samples for each
 * member. */
#include "client/ctl/output/profile_view.h"

#include <inttypes.h>

#include "base/hash.h"
#include "debuginfo/typeinfer/profile_rows.h"

enum { CACHE_LINE = 64, SHOWN_WHOLE = 24 };

/* The samples of one type. Each compilation unit has its own copy of a type, so types are matched
 * by name and size. */
struct hot_type {
    char *key, *name;
    const struct type *type;
    uint64_t samples;
    UT_array *places;
    UT_hash_handle hh;
};

struct profile_view {
    struct hot_type *types;
};

struct printer {
    struct output *output;
    json_t *members;
    uint64_t total, line;
    size_t rows;
};

struct profile_view *profile_view_new(void)
{
    return NEW(struct profile_view);
}

static void hot_type_free(struct hot_type *hot)
{
    free(hot->key);
    free(hot->name);
    array_free(hot->places);
    free(hot);
}

void profile_view_free(struct profile_view *profile_view)
{
    HASH_FREE(profile_view->types, hot_type_free);
    free(profile_view);
}

void profile_view_add(struct profile_view *profile_view, const struct typed_access *access,
                      uint64_t samples)
{
    struct hot_type *hot;
    AUTO_TEXT(name);

    type_name(access->type, &name);
    /* Anonymous types all have the same name, so their address is part of the key. */
    AUTO_FREE char *key =
        xasprintf("%s %" PRIu64 " %p", utstring_body(&name), type_size(access->type),
                  strchr(utstring_body(&name), '{') ? access->type : NULL);
    HASH_FIND_STR(profile_view->types, key, hot);
    if (!hot) {
        hot = NEW(struct hot_type);
        *hot = (struct hot_type){TAKE(key), xstrdup(utstring_body(&name)), access->type,
                                 .places = ARRAY_NEW(struct sampled_place)};
        HASH_ADD_KEYPTR(hh, profile_view->types, hot->key, strlen(hot->key), hot);
    }
    hot->samples += samples;
    array_push(hot->places, &(struct sampled_place){*access, samples});
}

static double percent(const struct printer *printer, uint64_t samples)
{
    return 100.0 * (double)samples / (double)printer->total;
}

static void count_row(UNUSED const struct layout_row *row, void *context)
{
    ((struct printer *)context)->rows++;
}

static void put_faint_line(struct output *output, unsigned indent, const char *text)
{
    put_format(output, "%*s", indent, "");
    put_styled(output, STYLE_FAINT, text);
    put(output, "\n");
}

static void put_row(const struct layout_row *row, void *context)
{
    struct printer *printer = context;
    struct output *output = printer->output;
    AUTO_TEXT(type);

    if (!row->samples && printer->rows > SHOWN_WHOLE)
        return;
    if (row->offset / CACHE_LINE != printer->line) {
        AUTO_FREE char *text =
            xasprintf("--- cache line %" PRIu64 " ---", row->offset / CACHE_LINE);

        printer->line = row->offset / CACHE_LINE;
        put_faint_line(output, 11, text);
    }
    type_name(row->type, &type);
    if (row->samples)
        put_format(output, "  %6.1f%%", percent(printer, row->samples));
    else
        put_format(output, "%9s", "");
    put_format(output, " %7" PRIu64 " %7" PRIu64 "%*s", row->offset, row->size, 2 * row->depth, "");
    put_styled(output, row->samples ? STYLE_STRONG : STYLE_PLAIN, row->name ?: "(no name)");
    if (row->bit_size)
        put_format(output, ":%u", row->bit_size);
    put(output, "  ");
    put_styled(output, STYLE_FAINT, utstring_body(&type));
    put(output, "\n");
}

static void put_type(struct printer printer, const struct hot_type *hot)
{
    struct output *output = printer.output;

    put_format(output, "%5.1f%%  ", percent(&printer, hot->samples));
    put_styled(output, STYLE_FUNCTION, hot->name);
    put(output, "  (");
    put_count(output, type_size(hot->type), "byte, ", "bytes, ");
    put_count(output, hot->samples, "sample)\n", "samples)\n");
    profile_rows_visit(hot->type, hot->places, count_row, &printer);
    if (printer.rows)
        put_faint_line(output, 2,
                       printer.rows > SHOWN_WHOLE
                           ? "percent  offset    size  member (only those with samples)"
                           : "percent  offset    size  member");
    profile_rows_visit(hot->type, hot->places, put_row, &printer);
    put(output, "\n");
}

static void add_member(const struct layout_row *row, void *context)
{
    const struct printer *printer = context;
    AUTO_TEXT(type);

    if (!row->name)
        return;
    type_name(row->type, &type);
    json_array_append_new(
        printer->members,
        json_pack("{so so sI sI sI sI sf}", "field", json_text(row->path), "type",
                  json_text(utstring_body(&type)), "offset", (json_int_t)row->offset, "size",
                  (json_int_t)row->size, "cache_line", (json_int_t)(row->offset / CACHE_LINE),
                  "samples", (json_int_t)row->samples, "percent", percent(printer, row->samples)));
}

static void line_type(struct printer printer, struct json_lines *lines, const struct hot_type *hot)
{
    printer.members = json_array();
    profile_rows_visit(hot->type, hot->places, add_member, &printer);
    line_open(lines, "type");
    line_text(lines, "type", hot->name);
    line_number(lines, "size", type_size(hot->type));
    line_number(lines, "samples", hot->samples);
    line_json(lines, "percent", json_real(percent(&printer, hot->samples)));
    line_json(lines, "members", printer.members);
    line_close(lines);
}

static int hotter_first(const struct hot_type *a, const struct hot_type *b)
{
    return a->samples != b->samples ? (a->samples < b->samples ? 1 : -1) : strcmp(a->name, b->name);
}

void profile_view_write(struct profile_view *profile_view, uint64_t total, size_t most,
                        struct output *output, struct json_lines *lines)
{
    const struct printer printer = {output, .total = total};
    uint64_t rest = 0;
    size_t count = 0;

    HASH_SORT(profile_view->types, hotter_first);
    for (const struct hot_type *hot = profile_view->types; hot; hot = hot->hh.next) {
        if (lines)
            line_type(printer, lines, hot);
        else if (++count <= most)
            put_type(printer, hot);
        else
            rest += hot->samples;
    }
    if (rest) {
        put_format(output, "%5.1f%%  ", percent(&printer, rest));
        put_count(output, count - most, "more type", "more types");
        put(output, "; --top N shows them\n\n");
    }
}
