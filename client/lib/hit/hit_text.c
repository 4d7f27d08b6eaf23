/* Describes a hit as text. This runs for every hit that is shown, so it avoids printf. */
#include "client/lib/hit/hit_text.h"

enum { LONG_NUMBER_DIGITS = 9, VALUE_WIDTH_MAX = 240 };

void hit_append_value(UT_string *out, const char *value)
{
    const size_t length = text_clip(value, VALUE_WIDTH_MAX);

    text_append_bytes(out, value, length);
    if (value[length])
        text_append(out, "...");
}

static void append_escape(UT_string *out, const char *sequence)
{
    if (sequence)
        text_append(out, sequence);
}

static void append_gap(UT_string *out, const struct hit_style *style)
{
    text_append(out, style->is_sentence ? " " : "   ");
}

static void append_alert(UT_string *out, const struct hit_style *style, const char *text)
{
    append_escape(out, style->alert);
    text_append_printable(out, text);
    append_escape(out, style->plain);
}

static void append_value(UT_string *out, const struct hit_style *style, const char *value,
                         const char *pointee)
{
    append_escape(out, style->value);
    hit_append_value(out, value ?: "?");
    append_escape(out, style->plain);
    if (!pointee)
        return;
    text_append(out, " ");
    append_escape(out, style->pointee);
    hit_append_value(out, pointee);
    append_escape(out, style->plain);
}

static void describe_call(const struct hit *hit, const struct hit_style *style, UT_string *out)
{
    text_append_printable(out, hit->stack->origin->source.function ?: hit->what);
    for (size_t i = 0; i < hit->argument_count; i++) {
        const struct argument *argument = &hit->arguments[i];

        text_append(out, i ? ", " : "(");
        if (argument->name) {
            text_append_printable(out, argument->name);
            text_append(out, "=");
        }
        append_value(out, style, argument->value, argument->pointee);
    }
    if (hit->argument_count)
        text_append(out, ")");
}

/* A very large integer is often text, a pointer or a fill pattern, which is clearer in hex. */
static void append_hex_if_large(const struct hit *hit, UT_string *out)
{
    const char *digits = hit->new ? hit->new + (*hit->new == '-') : "";
    const size_t length = strspn(digits, "0123456789");

    if (length < LONG_NUMBER_DIGITS || digits[length] || !hit->integer_bits)
        return;
    text_append(out, " (");
    text_append_hex(out, strtoull(hit->new, NULL, 10) & UINT64_MAX >> (64 - hit->integer_bits));
    text_append(out, ")");
}

static void describe_access(const struct hit *hit, const struct hit_style *style, UT_string *out)
{
    static const char *const verbs[] = {[ACCESS_WRITE] = ", written",
                                        [ACCESS_READ] = ", read",
                                        [ACCESS_ANY] = ", read or rewritten"};

    text_append_printable(out, hit->field ?: hit->what);
    text_append(out, ": ");
    if (hit->access == ACCESS_WRITE) {
        append_value(out, style, hit->brief_old ?: hit->old, hit->old_pointee);
        text_append(out, " -> ");
    } else if (!style->is_sentence) {
        text_append(out, hit->access == ACCESS_READ ? "read " : "read or rewritten as ");
    }
    append_value(out, style, hit->brief_new ?: hit->new, hit->new_pointee);
    append_hex_if_large(hit, out);
    if (hit->is_uncertain)
        append_alert(out, style, " (uncertain)");
    if (style->is_sentence)
        text_append(out, verbs[hit->access]);
}

void hit_describe_accessed_as(const struct hit *hit, const struct hit_style *style, UT_string *out)
{
    if (hit->accessed_as) {
        append_gap(out, style);
        text_append(out, "as ");
        append_alert(out, style, hit->accessed_as);
    }
    if (hit->is_out_of_bounds)
        append_alert(out, style, " (out of bounds)");
}

void hit_describe_kernel(const struct hit *hit, const struct hit_style *style, UT_string *out)
{
    if (!hit->is_by_kernel)
        return;
    append_gap(out, style);
    text_append(out, "by the kernel");
    if (hit->syscall) {
        text_append(out, style->is_sentence ? " during " : ", in ");
        text_append(out, hit->syscall);
        text_append(out, "(2)");
    }
}

void hit_describe(const struct hit *hit, const struct hit_style *style, UT_string *out)
{
    if (hit->access == ACCESS_EXECUTE)
        describe_call(hit, style, out);
    else
        describe_access(hit, style, out);
    hit_describe_accessed_as(hit, style, out);
    hit_describe_kernel(hit, style, out);
    if (hit->condition_failed) {
        append_gap(out, style);
        append_alert(out, style, "(the condition read bad memory or divided by zero)");
    }
}
