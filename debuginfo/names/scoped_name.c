/* Parses and compares qualified names of C++, Rust and Fortran. */
#include "debuginfo/names/scoped_name.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "debuginfo/names/names.h"

static bool starts_with(const char *at, const char *prefix)
{
    return !strncmp(at, prefix, strlen(prefix));
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

/* Returns the position after the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *at)
{
    int depth = 0;

    do {
        if (starts_with(at, "->"))
            at++;
        else
            depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
    } while (*++at && depth > 0);
    return at;
}

static const char *skip_word(const char *at)
{
    const char *symbol = starts_with(at, "operator") ? at + strlen("operator") : NULL;

    if (*at == '{' || *at == '<') /* as in {lambda()#1} and <impl Trait for Type> */
        return skip_brackets(at);
    if (symbol && !name_is_word_byte(*symbol)) {
        symbol = skip_spaces(symbol);
        if (starts_with(symbol, "()") || starts_with(symbol, "[]"))
            return symbol + 2;
        return symbol + (strspn(symbol, "+-*/%^&|~!=<>,") ?: strcspn(symbol, "("));
    }
    while (*at && !strchr("<>([ ", *at) && !starts_with(at, "::"))
        at++;
    return at;
}

/* Reads one component of a name, and returns the position after it. */
static const char *read_part(const char *at, struct name_part *part)
{
    *part = (struct name_part){.word = {at, skip_word(at)}};
    for (at = part->word.end; *at && !starts_with(at, " as ");) {
        /* Rust puts :: before a function's generic arguments, as in parse::<u8>. */
        if (starts_with(at, "::<") && !starts_with(at, "::<impl "))
            at += 2;
        if (starts_with(at, "::") || *at == '>')
            break;

        const char *end = strchr("<([", *at) ? skip_brackets(at) : at + 1;
        if (*at == '<' || *at == '(')
            *(*at == '<' ? &part->arguments : &part->parameters) = (struct name_piece){at, end};
        at = end;
    }
    return at;
}

void scoped_name_parse(const char *text, struct scoped_name *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *at = skip_spaces(text);

    name->is_rooted = starts_with(at, "::");
    name->count = 0;
    /* Rust's <Type as Trait>::method is taken to be in the scopes of both the type and the
     * trait. */
    at += name->is_rooted ? 2 : strspn(at, "<");
    do {
        while (starts_with(at = skip_spaces(at), anonymous))
            at += strlen(anonymous);
        name->count -= name->count == NAME_MAX_SCOPES;
        at = read_part(at, &name->parts[name->count++]);
        at += strspn(at, ">");
        at += starts_with(at, " as ") ? strlen(" as ") : starts_with(at, "::") ? 2 : 0;
    } while (*at);
}

enum { MODIFIER_CONST, MODIFIER_VOLATILE, MODIFIER_INT, MODIFIER_FIRST_OF_INT, MODIFIER_COUNT = 6 };

static const char *const modifiers[MODIFIER_COUNT] = {"const",    "volatile", "int",
                                                      "unsigned", "short",    "long"};

/* Appends and resets the modifiers from `first` on. */
static void append_modifiers(unsigned counts[MODIFIER_COUNT], size_t first, UT_string *out)
{
    for (size_t i = MODIFIER_FIRST_OF_INT; i < MODIFIER_COUNT; i++)
        counts[MODIFIER_INT] *= !counts[i];
    for (size_t i = first; i < MODIFIER_COUNT; i++)
        for (; counts[i]; counts[i]--)
            utstring_printf(out, " %s", modifiers[i]);
}

/* Appends a list of types in one canonical spelling. gcc, clang and the demangler each have their
 * own: `long unsigned int` or `unsigned long`, `char const*` or `const char *`, `3ul` or `3`. */
static void append_uniform(struct name_piece list, UT_string *out)
{
    unsigned counts[MODIFIER_COUNT] = {0};

    for (const char *at = list.start, *end; at < list.end; at = end) {
        size_t modifier = 0;

        for (end = at + 1; end < list.end && name_is_word_byte(*at) && name_is_word_byte(*end);)
            end++;
        int length = (int)(end - at);
        while (modifier < MODIFIER_COUNT &&
               (strncmp(at, modifiers[modifier], length) != 0 || modifiers[modifier][length]))
            modifier++;
        while (isdigit((unsigned char)*at) && strchr("uUlL", at[length - 1]))
            length--;
        if (strchr(",*&", *at) || end == list.end)
            append_modifiers(counts, MODIFIER_CONST, out);
        else if (*at == '>') /* a const may be that of the whole template */
            append_modifiers(counts, MODIFIER_INT, out);
        if (modifier < MODIFIER_COUNT)
            counts[modifier]++;
        else if (*at != ' ')
            utstring_bincpy(out, at, length);
    }
}

static void replace_all(char *text, const char *longer, const char *shorter)
{
    for (char *at = text; (at = strstr(at, longer));)
        memmove(mempcpy(at, shorter, strlen(shorter)), at + strlen(longer),
                strlen(at + strlen(longer)) + 1);
}

/* Shortens a canonical list to what people write: no inline namespaces, no default arguments of the
 * standard containers, and std::string. */
static const char *shortened(char *list)
{
    static const char *const defaults[] = {",std::allocator<", ",std::char_traits<",
                                           ",std::equal_to<",  ",std::hash<",
                                           ",std::less<",      ",std::default_delete<"};

    replace_all(list, "::__cxx11::", "::");
    replace_all(list, "::__1::", "::");
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        for (char *at = list; (at = strstr(at, defaults[i]));) {
            const char *end = skip_brackets(strchr(at, '<'));

            memmove(at, end, strlen(end) + 1);
        }
    replace_all(list, "std::basic_string<char>", "std::string");
    replace_all(list, "std::basic_string_view<char>", "std::string_view");
    return list;
}

static bool same_list(struct name_piece a, struct name_piece b)
{
    if (!a.start || !b.start)
        return true;

    AUTO_TEXT(first);
    AUTO_TEXT(second);
    append_uniform(a, &first);
    append_uniform(b, &second);
    return !strcmp(shortened(utstring_body(&first)), shortened(utstring_body(&second)));
}

static bool same_word(struct name_piece a, struct name_piece b)
{
    while (a.start < a.end && b.start < b.end && *a.start == *b.start) {
        a.start = MIN(skip_spaces(a.start + 1), a.end);
        b.start = MIN(skip_spaces(b.start + 1), b.end);
    }
    return a.start == a.end && b.start == b.end;
}

static bool same_part(const struct name_part *a, const struct name_part *b)
{
    return same_word(a->word, b->word) && same_list(a->arguments, b->arguments) &&
           same_list(a->parameters, b->parameters);
}

bool scoped_name_may_end_in(const struct scoped_name *typed, const char *own)
{
    const struct name_piece word = scoped_name_last(typed)->word;

    return *own == *word.start && same_word(word, (struct name_piece){own, skip_word(own)});
}

enum name_fit scoped_name_fit(const struct scoped_name *typed, const char *full)
{
    struct scoped_name name;
    size_t matched = 0;

    scoped_name_parse(full, &name);
    if (!same_part(scoped_name_last(typed), scoped_name_last(&name)))
        return FIT_NONE;
    for (size_t i = 0; i + 1 < name.count && matched + 1 < typed->count; i++)
        matched += same_part(&typed->parts[matched], &name.parts[i]);
    if (matched + 1 < typed->count)
        return FIT_NONE;
    return typed->count == name.count ? FIT_WHOLE : typed->is_rooted ? FIT_NONE : FIT_LOOSE;
}

int scoped_name_depth_in(const struct scoped_name *typed, const char *full, const char *function)
{
    struct scoped_name name, outer;

    scoped_name_parse(full, &name);
    scoped_name_parse(function, &outer);

    const size_t depth = name.count - typed->count;
    if (typed->count > name.count || depth > outer.count)
        return -1;
    for (size_t i = 0; i < name.count; i++)
        if (!same_part(&name.parts[i], i < depth ? &outer.parts[i] : &typed->parts[i - depth]))
            return -1;
    return (int)depth;
}
