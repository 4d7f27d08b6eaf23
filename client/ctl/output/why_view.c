/* The output of `why`: the failure, the chain of writes with their heap blocks, and the verdict. */
#include "client/ctl/output/why_view.h"

#include <inttypes.h>

#include "client/ctl/output/crash_view.h"
#include "client/ctl/output/format.h"
#include "client/ctl/output/text.h"
#include "client/lib/analysis/standard_library.h"
#include "client/lib/hit/hit_text.h"

enum { BRIEF_FRAMES = 2 };

static void append_shell_word(UT_string *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    const bool needs_quotes = !*word || word[strspn(word, plain)];

    text_append(out, needs_quotes ? " '" : " ");
    for (; *word; word++)
        if (*word == '\'')
            text_append(out, "'\\''");
        else
            text_append_bytes(out, word, 1);
    text_append(out, needs_quotes ? "'" : "");
}

/* The `watch` command that goes on where `why` has stopped, or NULL. The caller frees it. */
static char *next_command(const struct verdict *verdict, char *const *command)
{
    AUTO_TEXT(text);

    if (!verdict->open_word)
        return NULL;
    utstring_printf(&text, "debugdctl watch 0x%" PRIx64 "/%u --no-aslr -f --",
                    verdict->open_word->word.address, verdict->open_word->word.size);
    for (; *command; command++)
        append_shell_word(&text, *command);
    return xstrdup(utstring_body(&text));
}

void put_why_failure(struct output *output, unsigned run, const struct outcome *outcome)
{
    AUTO_TEXT(arrival);

    put_format(output, "run %u: ", run);
    if (outcome->crash) {
        put_crash(output, outcome->crash);
        return;
    }
    hit_describe(outcome->arrival, &(struct hit_style){0}, &arrival);
    put_format(output, "reached %s\n", utstring_body(&arrival));
    put_stack(output, outcome->failure->stack);
}

/* Only the stack that the verdict blames is shown whole. */
static void put_link_stack(struct output *output, const struct stack *stack,
                           const struct verdict *verdict)
{
    struct stack brief = *stack;
    size_t own = 0;

    for (brief.count = 0; brief.count < stack->count && own < BRIEF_FRAMES; brief.count++)
        own += !frame_is_standard_library(&stack->frames[brief.count]->source);
    brief.is_complete = true;
    put_stack(output, stack == verdict->stack ? stack : &brief);
}

static void put_word(struct output *output, const struct lead *word)
{
    if (word->name) {
        put_styled(output, STYLE_STRONG, word->name);
        put_format(output, " (0x%" PRIx64 ")", word->word.address);
    } else {
        put_hex(output, word->word.address);
    }
}

static void put_block(struct output *output, const struct chain_link *link,
                      const struct verdict *verdict)
{
    const struct heap_block *block = link->block;
    const bool holds_word =
        link->word && (!block->size || link->word->word.address - block->address < block->size);

    put(output, holds_word ? "  in the " : link->word ? "  beside the " : "the ");
    if (block->size)
        put_format(output, "%" PRIu64 "-byte ", block->size);
    put_format(output, "block at 0x%" PRIx64 ", allocated by\n", block->address);
    put_link_stack(output, block->allocated, verdict);
    if (block->freed && verdict->kind != VERDICT_OVERFLOW) {
        put(output, "  and freed by\n");
        put_link_stack(output, block->freed, verdict);
    }
}

static void put_write(struct output *output, const struct chain_link *link,
                      const struct verdict *verdict)
{
    const struct hit *hit = link->store->hit;

    if (link->source) {
        put(output, "  copied from ");
        put_word(output, link->source);
    } else {
        put(output, link->is_history ? "  before that, set to " : "  set to ");
        put_printable(output, hit->new ?: "?");
    }
    if (hit->is_out_of_bounds) {
        put(output, " as ");
        put_printable(output, hit->accessed_as ?: hit->field);
        put_styled(output, STYLE_ALERT, " (out of bounds)");
    }
    if (hit->syscall)
        put_format(output, " in the system call %s", hit->syscall);
    put(output, " by\n");
    put_link_stack(output, link->store->stack, verdict);
}

static bool chain_shows_stack(const struct verdict *verdict)
{
    for (const struct chain_link *link = verdict->chain; link; link = link->next)
        if ((link->store && link->store->stack == verdict->stack) ||
            (link->block &&
             (link->block->allocated == verdict->stack || link->block->freed == verdict->stack)))
            return true;
    return false;
}

static void put_chain(struct output *output, const struct why_result *result)
{
    const struct verdict *verdict = &result->verdict;
    const struct chain_link *earlier = NULL;

    for (const struct chain_link *link = verdict->chain; link; earlier = link, link = link->next) {
        const bool is_announced = earlier && (link->is_history || earlier->source == link->word ||
                                              earlier->word == link->word);

        if (link->word && !is_announced) {
            put(output, earlier ? "  computed from " : result->subject);
            put(output, earlier ? "" : link->word->role == ROLE_DATA ? " came from " : " is at ");
            put_word(output, link->word);
            put(output, "\n");
        }
        if (link->block)
            put_block(output, link, verdict);
        if (link->store)
            put_write(output, link, verdict);
    }
    if (verdict->stack && !chain_shows_stack(verdict)) {
        put(output, "the code to look at:\n");
        put_stack(output, verdict->stack);
    }
}

void put_why_result(struct output *output, const struct why_result *result, char *const *command,
                    uint64_t duration)
{
    const struct verdict *verdict = &result->verdict;
    AUTO_FREE char *next = next_command(verdict, command);

    put_chain(output, result);
    put_style(output, STYLE_STRONG);
    if (verdict->kind == VERDICT_UNKNOWN)
        put(output, "no cause found: ");
    else
        put_format(output, "%s (%s): ", verdict->is_certain ? "cause" : "likeliest cause",
                   verdict_kind_names[verdict->kind]);
    put_printable(output, verdict->message);
    put(output, ".");
    put_style(output, STYLE_PLAIN);
    put(output, "   ");
    put_count(output, result->runs, "run, ", "runs, ");
    put_seconds(output, duration, 1);
    put(output, " s\n");
    if (next) {
        put(output, "try next: ");
        put_printable(output, next);
        put(output, "\n");
    }
}

void line_why_failure(struct json_lines *lines, const struct outcome *outcome, uint64_t start)
{
    if (outcome->crash) {
        line_crash(lines, outcome->crash);
        return;
    }
    line_open(lines, "hit");
    line_text(lines, "watch", outcome->arrival->what);
    line_hit_keys(lines, outcome->arrival, 1, start);
    line_close(lines);
}

static void add_stack(struct json_lines *lines, const char *key, const struct stack *stack)
{
    line_key(lines, key);
    if (stack)
        line_put_frames(lines, stack);
    else
        put(lines->output, "null");
}

static void line_block(struct json_lines *lines, const struct heap_block *block)
{
    line_open(lines, "block");
    line_word(lines, "address", block->address);
    if (block->size)
        line_number(lines, "size", block->size);
    else
        line_text(lines, "size", NULL);
    add_stack(lines, "allocated", block->allocated);
    add_stack(lines, "freed", block->freed);
    line_close(lines);
}

static void line_write(struct json_lines *lines, const struct chain_link *link, uint64_t depth,
                       uint64_t start)
{
    line_open(lines, "write");
    line_text(lines, "watch", link->store->hit->what);
    line_hit_keys(lines, link->store->hit, depth + 1, start);
    line_number(lines, "depth", depth);
    if (link->source)
        line_word(lines, "copied_from", link->source->word.address);
    else
        line_text(lines, "copied_from", NULL);
    line_close(lines);
}

void line_why_result(struct json_lines *lines, const struct why_result *result,
                     char *const *command, uint64_t start)
{
    const struct verdict *verdict = &result->verdict;
    AUTO_FREE char *next = next_command(verdict, command);
    AUTO_FREE char *message = xasprintf(
        "%s%s%s%s", verdict->is_certain || !verdict->stack ? "" : "probably: ", verdict->message,
        next ? "; try " : "", next ?: "");
    uint64_t depth = 0;

    for (const struct chain_link *link = verdict->chain; link; link = link->next) {
        if (link->store)
            line_write(lines, link, depth++, start);
        if (link->block)
            line_block(lines, link->block);
    }
    line_open(lines, "verdict");
    line_text(lines, "kind", verdict_kind_names[verdict->kind]);
    line_text(lines, "message", message);
    line_flag(lines, "certain", verdict->is_certain);
    line_number(lines, "runs", result->runs);
    line_text(lines, "next", next);
    add_stack(lines, "stack", verdict->stack);
    line_close(lines);
}
