/* Splits an expression into tokens. */
#include "debuginfo/syntax/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>

#include "base/text.h"
#include "debuginfo/names/names.h"

#define SPACES " \t\r\n\f\v"
#define ANONYMOUS_NAMESPACE "(anonymous namespace)::"

struct slice slice_of(const char *text)
{
    return (struct slice){text, (int)strlen(text)};
}

bool slice_is(struct slice slice, const char *text)
{
    return (size_t)slice.length == strlen(text) && !memcmp(slice.start, text, slice.length);
}

static struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (int)(end - start)};
}

static char *printable_line(const char *text, size_t length)
{
    AUTO_FREE char *line = xstrndup(text, length);

    for (char *space = line; (space = strpbrk(space, SPACES)); space++)
        *space = ' ';
    return text_printable(line);
}

struct error *syntax_error(const char *text, const char *at, const char *format, ...)
{
    AUTO_FREE char *line = printable_line(text, strlen(text));
    AUTO_FREE char *before = printable_line(text, at - text);
    va_list arguments;
    int column = 0;

    for (const char *byte = before; *byte; byte++)
        column += (*byte & 0xc0) != 0x80; /* UTF-8's continuation bytes take no room */
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    return error_new(ERROR_INVALID, "syntax error: %s\n  %s\n  %*s^", message, line, column, "");
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, SPACES);
}

static bool starts_with(const char *at, const char *prefix)
{
    return !strncmp(at, prefix, strlen(prefix));
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_word(const char *at)
{
    while (name_is_word_byte(*at))
        at++;
    return at;
}

/* Returns the position after the bracket that closes the one at `at`. NULL if the text in between
 * cannot be the arguments of a template or a function. */
static const char *skip_brackets(const char *at, char open, char close)
{
    for (int depth = 0, parentheses = 0; *at && parentheses >= 0; at++) {
        if (starts_with(at, "->") || starts_with(at, "||") || strchr("?=", *at))
            return NULL;
        depth += (*at == open) - (*at == close);
        parentheses += (*at == '(') - (*at == ')');
        if (!depth)
            return parentheses ? NULL : at + 1;
    }
    return NULL;
}

/* Skips template arguments. `a<b>` could also start two comparisons, so it counts as a template
 * only if what follows cannot be an operand. */
static const char *skip_template_arguments(const char *at)
{
    const char *end = at[0] == '<' && at[1] != '<' ? skip_brackets(at, '<', '>') : NULL;

    if (!end || *end == '>' || (end[0] == '=' && end[1] != '='))
        return at;
    const char *next = skip_spaces(end);
    const char after_declarator = next[strspn(next, "*&" SPACES)];
    if (after_declarator == ')' || after_declarator == '>') /* the type in a cast */
        return end;
    if (starts_with(next, "->") || starts_with(next, "!=") || starts_with(next, "&&"))
        return end;
    return strchr(":)[]=<>|/?", *next) || (*next == '.' && !is_digit(next[1])) ? end : at;
}

/* Skips the parameters of a function that is used as a scope, as in `next(int)::count`. */
static const char *skip_parameters(const char *at)
{
    const char *end = *at == '(' ? skip_brackets(at, '(', ')') : NULL;

    if (end && starts_with(end, " const"))
        end += strlen(" const");
    return end && starts_with(end, "::") ? end : at;
}

static const char *skip_name(const char *at)
{
    const char *end = at;

    if (starts_with(at, "::"))
        at += 2;
    for (;;) {
        if (starts_with(at, ANONYMOUS_NAMESPACE))
            at += strlen(ANONYMOUS_NAMESPACE);
        if (!name_is_word_byte(*at) || is_digit(*at))
            return end;
        end = skip_parameters(skip_template_arguments(skip_word(at)));
        if (!starts_with(skip_spaces(end), "::"))
            return end;
        at = skip_spaces(skip_spaces(end) + 2);
    }
}

/* Skips what could be a file's name, such as "src/my pool-2.c" or "libstdc++.so.6". */
static const char *skip_path(const char *start)
{
    const char *at = start;

    if (starts_with(at, "sizeof ") || !(name_is_word_byte(*at) || *at == '.' || *at == '/'))
        return start;
    for (;; at++) {
        if (starts_with(at, "++"))
            at++;
        else if (!name_is_word_byte(*at) && !(*at && strchr("./-", *at)) &&
                 !(*at == ' ' && name_is_word_byte(at[-1]) && name_is_word_byte(at[1])))
            return at;
    }
}

/* Reads any `file:` or `'file':` before a name, and returns where the name starts. gdb's
 * `file::name` is accepted too, if the first part is quoted or ends in ".c". */
static const char *read_qualifier(const char *at, struct token *token)
{
    const char *quote = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
    const char *end = quote ? quote + 1 : skip_path(at), *colon = skip_spaces(end);
    const struct slice path = quote ? slice_between(at + 1, quote) : slice_between(at, end);

    if (*colon != ':' || !path.length)
        return at;
    const char *dot = memrchr(path.start, '.', path.length);
    if (colon[1] == ':' && !quote && !(dot && slice_is(slice_between(dot, end), ".c")))
        return at;
    token->qualifier = path;
    return skip_spaces(colon + 1 + (colon[1] == ':'));
}

static struct error *read_float(const char *text, const char **at, struct token *token)
{
    const locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    char *end;

    token->kind = TOKEN_FLOAT;
    token->real = strtod_l(*at, &end, plain);
    token->is_single = tolower((unsigned char)*end) == 'f';
    if (token->is_single)
        token->real = strtof_l(*at, &end, plain);
    freelocale(plain);
    *at = end + token->is_single;
    return name_is_word_byte(**at) ? syntax_error(text, *at, "malformed number") : NULL;
}

static struct error *read_number(const char *text, const char **at, struct token *token)
{
    const char *start = *at;
    const int prefix = start[0] == '0' ? tolower((unsigned char)start[1]) : 0;
    const char *after = prefix == 'x' ? start + 2 + strspn(start + 2, "0123456789abcdefABCDEF")
                                      : start + strspn(start, "0123456789");
    char *end;

    if (*after && strchr(prefix == 'x' ? ".pP" : ".eE", *after))
        return read_float(text, at, token);
    errno = 0;
    token->kind = TOKEN_INTEGER;
    token->is_decimal = start[0] != '0';
    token->integer = prefix == 'b' && (start[2] == '0' || start[2] == '1')
                         ? strtoull(start + 2, &end, 2)
                         : strtoull(start, &end, 0);
    if (errno == ERANGE)
        return syntax_error(text, start, "this number does not fit in 64 bits");
    for (; *end && strchr("uUlL", *end); end++)
        *(*end == 'u' || *end == 'U' ? &token->is_unsigned : &token->is_long) = true;
    *at = end;
    if (name_is_word_byte(*end))
        return syntax_error(
            text, end, "malformed number%s",
            prefix != 'x' && isxdigit((unsigned char)*end) ? "; hexadecimal starts with 0x" : "");
    return NULL;
}

/* `at` is just past the backslash. Returns the end of the escape, or NULL. */
static const char *read_escape(const char *at, uint64_t *value)
{
    static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    const bool is_hex = *at == 'x';
    char *end;

    if (letter) {
        *value = (uint8_t)meanings[letter - letters];
        return at + 1;
    }
    if (!isxdigit((unsigned char)at[is_hex]))
        return NULL;
    *value = strtoull(at + is_hex, &end, is_hex ? 16 : 8);
    return end > at && *value <= UINT8_MAX ? end : NULL;
}

/* Reads a character constant or, as in gdb, a quoted name. */
static struct error *read_quoted(const char *text, const char **at, struct token *token)
{
    const char *start = *at + 1, *end;

    token->integer = (uint8_t)*start;
    end = *start == '\\' ? read_escape(start + 1, &token->integer) : strchr(start, '\'');
    if (!end || *end != '\'' || end == start)
        return syntax_error(text, *at, "malformed character constant");
    token->kind = *start == '\\' || end == start + 1 ? TOKEN_CHARACTER : TOKEN_NAME;
    token->name = slice_between(start, end);
    *at = end + 1;
    return NULL;
}

static struct error *read_string(const char *text, const char **at, struct token *token)
{
    const char *end = *at + 1;

    while (end && *end && *end != '"')
        end = *end == '\\' ? read_escape(end + 1, &token->integer) : end + 1;
    if (!end || !*end)
        return syntax_error(text, *at, "malformed string");
    token->kind = TOKEN_STRING;
    token->name = slice_between(*at + 1, end);
    *at = end + 1;
    return NULL;
}

size_t lexer_string(struct slice name, uint8_t *bytes)
{
    size_t size = 0;

    for (const char *at = name.start; at && at < name.start + name.length;) {
        uint64_t value = (uint8_t)*at;

        at = *at == '\\' ? read_escape(at + 1, &value) : at + 1;
        bytes[size++] = value;
    }
    return size;
}

static struct error *read_symbol(const char *text, const char **at, struct token *token)
{
    static const char *const pairs[] = {"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

    token->kind = TOKEN_SYMBOL;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (starts_with(*at, pairs[i])) {
            *at += 2;
            return NULL;
        }
    if (**at == '=')
        return syntax_error(text, *at, "nothing can be assigned here; == compares");
    if (!strchr("+-*/%&|^~!<>?:.,()[]@", **at))
        return syntax_error(text, *at, "unexpected character");
    ++*at;
    return NULL;
}

static struct error *read_token(const char *text, const char **at, enum lexer_mode mode,
                                struct token *token)
{
    const char *start = mode == LEX_OPERAND ? read_qualifier(*at, token) : *at;
    /* A member's name may be a number, as in Rust's `pair.0` and in gcc's `count.0` for a
     * function's static. */
    const char *end = mode == LEX_MEMBER && is_digit(*start) ? skip_word(start) : skip_name(start);

    /* gcc's name for the pointer to a virtual table has a dot in it. */
    if (mode == LEX_MEMBER && starts_with(start, "_vptr."))
        end = skip_word(end + 1);
    if (end > start && starts_with(end, "@got") && !name_is_word_byte(end[strlen("@got")]))
        end += strlen(starts_with(end, "@got.plt") ? "@got.plt" : "@got");
    *at = start;
    if (end > start) {
        token->kind = *start == '$' && !token->qualifier.length ? TOKEN_REGISTER : TOKEN_NAME;
        token->name = slice_between(start + (token->kind == TOKEN_REGISTER), end);
        *at = end;
        return NULL;
    }
    if (*start == '\'')
        return read_quoted(text, at, token);
    if (token->qualifier.length)
        return syntax_error(text, start, "expected a variable's name");
    if (*start == '"')
        return read_string(text, at, token);
    if (is_digit(*start) || (mode != LEX_OPERATOR && *start == '.' && is_digit(start[1])))
        return read_number(text, at, token);
    return *start ? read_symbol(text, at, token) : NULL;
}

struct error *lexer_read(const char *text, const char *at, enum lexer_mode mode,
                         struct token *token)
{
    const char *start = at = skip_spaces(at);

    *token = (struct token){.kind = TOKEN_END};
    TRY(read_token(text, &at, mode, token));
    token->text = slice_between(start, at);
    return NULL;
}
