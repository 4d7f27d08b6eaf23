/* Expands macros in the text of an expression, as the preprocessor does (C17, 6.10.3). */
#include "debuginfo/expr/macro.h"

#include <ctype.h>

#include "base/text.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/dwarf/macros.h"
#include "debuginfo/names/names.h"
#include "debuginfo/operand/frame.h"

enum { MAX_ARGUMENTS = 32, MAX_EXPANSIONS = 4096 };

struct expander {
    struct context *context;
    struct macro_table *table;
    int expansions;
};

/* The macros that are being expanded, which are not expanded again inside themselves. */
struct active_macro {
    struct slice name;
    const struct active_macro *outer;
};

static struct error *expand(struct expander *expander, const char *text,
                            const struct active_macro *active, int depth, UT_string *out);

static bool slices_equal(struct slice a, struct slice b)
{
    return a.length == b.length && !memcmp(a.start, b.start, a.length);
}

/* The word, quoted text or other character at `at`. */
static struct slice token_at(const char *at)
{
    const char *end = at + 1;

    if (*at == '"' || *at == '\'') {
        while (*end && *end != *at)
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end != '\0';
    }
    while (name_is_word_byte(*at) && name_is_word_byte(*end))
        end++;
    return (struct slice){at, (int)(end - at)};
}

static struct slice trimmed(const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    return (struct slice){start, (int)(end - start)};
}

struct list {
    struct slice items[MAX_ARGUMENTS];
    size_t count;
    const char *end; /* past the closing parenthesis */
};

/* Splits "(a, b)" at its commas. False if it is not closed, or has too many items. */
static bool split_list(const char *at, struct list *list)
{
    const char *start = ++at;

    list->count = 0;
    for (int depth = 0; *at && list->count < MAX_ARGUMENTS; at += token_at(at).length) {
        if (!depth && strchr(",)", *at)) {
            list->items[list->count++] = trimmed(start, at);
            list->end = start = at + 1;
            if (*at == ')')
                return true;
        }
        depth += (*at == '(') - (*at == ')');
    }
    return false;
}

/* Appends a macro's body with the arguments in place of the parameters. They are expanded first,
 * except next to ##. */
static struct error *substitute(struct expander *expander, const struct list *parameters,
                                const struct list *arguments, const struct active_macro *active,
                                int depth, UT_string *out)
{
    bool is_pasted = false;

    for (const char *at = parameters->end; *at;) {
        const struct slice token = token_at(at);
        const char *next = at + token.length + strspn(at + token.length, " ");
        size_t i = 0;

        if (!strncmp(at + strspn(at, " "), "##", 2)) {
            at += strspn(at, " #");
            is_pasted = true;
            continue;
        }
        while (i < parameters->count && !slices_equal(token, parameters->items[i]))
            i++;

        AUTO_FREE char *text =
            xasprintf("%.*s", SLICE(*(i < parameters->count ? &arguments->items[i] : &token)));
        if (i < parameters->count && !is_pasted && strncmp(next, "##", 2) != 0)
            TRY(expand(expander, text, active, depth + 1, out));
        else
            text_append(out, text);
        is_pasted = false;
        at += token.length;
    }
    return NULL;
}

/* These names keep their meaning, although headers define macros for them. `errno` is a variable,
 * where its macro is a call. The name of any other variable with a symbol does too. */
static bool is_reserved(const struct expander *expander, const char *name)
{
    static const char *const names[] = {"errno", "h_errno", "old",  "new",   "tid",      "NULL",
                                        "true",  "false",   "bool", "isnan", "isfinite", "isinf"};
    struct symbol symbol;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return symbols_find_exact(expander->context->scope->space, name, &symbol) &&
           !symbol.is_function;
}

/* Sets `*definition` to what follows the macro's name in its #define, or to NULL. */
static struct error *find_macro(const struct expander *expander, struct slice token,
                                const struct active_macro *active, const char **definition)
{
    AUTO_FREE char *name = xasprintf("%.*s", SLICE(token));
    bool is_ambiguous;

    while (active && !slices_equal(active->name, token))
        active = active->outer;
    *definition = active || !name_is_word_byte(*name) || is_reserved(expander, name)
                      ? NULL
                      : macro_table_find(expander->table, name, &is_ambiguous);
    if (*definition && is_ambiguous)
        return error_new(ERROR_INVALID,
                         "the macro %s differs from place to place; choose one with --at LOCATION",
                         name);
    return NULL;
}

static struct error *expand(struct expander *expander, const char *text,
                            const struct active_macro *active, int depth, UT_string *out)
{
    for (const char *at = text; *at;) {
        const struct slice token = token_at(at);
        struct list parameters, arguments;
        const char *definition;
        AUTO_TEXT(body);

        if (depth > EXPR_MAX_DEPTH || utstring_len(out) > EXPR_MAX_LENGTH ||
            expander->expansions > MAX_EXPANSIONS)
            return error_new(ERROR_INVALID, "its macros make the expression too long");
        /* The parts of a file's name, as in `config.c:limit`, are not names of C. */
        const char *colon = depth || at > text ? NULL : strchr(at, ':');
        if (colon && colon[1] != ':' && memchr(at, '.', colon - at) &&
            !memchr(at, '?', colon - at)) {
            text_append_bytes(out, at, colon + 1 - at);
            at = colon + 1;
            continue;
        }
        TRY(find_macro(expander, token, active, &definition));
        at += token.length;

        const char *next = at + strspn(at, " \t");
        if (!definition || (*definition == '(' && (*next != '(' || !split_list(next, &arguments) ||
                                                   !split_list(definition, &parameters)))) {
            text_append_bytes(out, token.start, token.length);
            continue;
        }
        if (*definition != '(') {
            text_append(&body, definition + strspn(definition, " "));
        } else if (arguments.count != parameters.count) {
            return error_new(ERROR_INVALID, "the macro %.*s takes %zu argument%s", SLICE(token),
                             parameters.count, parameters.count == 1 ? "" : "s");
        } else {
            TRY(substitute(expander, &parameters, &arguments, active, depth, &body));
            at = arguments.end;
        }
        expander->expansions++;
        TRY(expand(expander, utstring_body(&body), &(struct active_macro){token, active}, depth + 1,
                   out));
    }
    return NULL;
}

/* The macros at the context's line or, if its unit describes none, those of the whole program. */
static struct macro_table *table_for(struct context *context)
{
    struct frame *frame = context_frame(context);
    const struct loaded_module *program;
    struct macro_table *table =
        frame->count ? macro_table_at(frame->loaded.module, frame->pc) : NULL;

    if (table || !address_space_modules(context->scope->space, &program))
        return table;
    return macro_table_of(program->module);
}

struct error *macros_expand(struct context *context, const char *text, const char **expanded)
{
    struct expander expander = {context, .table = NULL};
    struct symbol symbol;
    AUTO_TEXT(out);

    /* An address or a plain variable needs no debug info for this, which keeps start-up quick. */
    if (!isdigit((unsigned char)*text) || strpbrk(text, " ()+-*<>=&|"))
        if (!symbols_find_exact(context->scope->space, text, &symbol) || symbol.is_function)
            expander.table = table_for(context);
    if (expander.table && strnlen(text, EXPR_MAX_LENGTH + 1) <= EXPR_MAX_LENGTH)
        TRY(expand(&expander, text, NULL, 0, &out));
    *expanded = pool_keep(context->pool, xstrdup(expander.expansions ? utstring_body(&out) : text));
    return NULL;
}
