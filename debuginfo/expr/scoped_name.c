/* Comparing names that have scopes. */
#include "debuginfo/expr/scoped_name.h"

#include <string.h>

#include "base/memory.h"

enum { OUT_OF_SCOPE = 1 << 16 };

char *scoped_name_plain(struct slice name)
{
    char *plain = xcalloc(name.length + 1, 1), *out = plain;
    int angles = 0, parentheses = 0;

    for (const char *at = name.start, *end = at + name.length; at < end; at++) {
        angles += (*at == '<') - (*at == '>');
        parentheses += !angles && *at == '(';
        if (!parentheses && *at != ' ')
            *out++ = *at;
        if (angles || *at != ')' || --parentheses)
            continue;
        /* What is left of "f() const::" is "f::", and of "(anonymous namespace)::", nothing. */
        while (at + 1 < end && at[1] != ':')
            at++;
        if (out == plain || out[-1] == ':')
            at += MIN(2, end - at - 1);
    }
    return plain;
}

/* The length of the first scope, up to a :: that is not among template arguments. */
static size_t first_length(const char *plain)
{
    size_t length = 0;

    for (int angles = 0; plain[length] && (angles || strncmp(plain + length, "::", 2) != 0);
         length++)
        angles += (plain[length] == '<') - (plain[length] == '>');
    return length;
}

static const char *after_first(const char *plain)
{
    plain += first_length(plain);
    return *plain ? plain + 2 : plain;
}

const char *scoped_name_last(const char *plain)
{
    while (*after_first(plain))
        plain = after_first(plain);
    return plain;
}

bool scoped_name_equal(const char *name, const char *plain)
{
    for (; *name; name++)
        if (*name != ' ' && *name != *plain++)
            return false;
    return !*plain;
}

/* Inline namespaces, unscoped enums and Rust's impl blocks are not written, so any may be missing.
 */
static bool has_scopes_in_order(const char *plain, const char *full)
{
    for (; *full; full = after_first(full))
        if (first_length(full) == first_length(plain) && !strncmp(full, plain, first_length(plain)))
            plain = after_first(plain);
    return !*plain;
}

bool scoped_name_matches(const char *plain, const char *full_text, const char *function_text,
                         unsigned *distance)
{
    AUTO_FREE char *full = scoped_name_plain(slice_of(full_text));
    AUTO_FREE char *function = scoped_name_plain(slice_of(function_text));

    *distance = 0;
    if (!strncmp(plain, "::", 2))
        return !strcmp(plain + 2, full);
    if (!has_scopes_in_order(plain, full))
        return false;
    /* The compiler would try the function's own scopes, from the inside out. */
    const size_t prefix = strlen(full) - strlen(plain);
    const bool is_in_scope = !strcmp(full + prefix, plain) &&
                             (!prefix || (prefix > 2 && !strncmp(function, full, prefix - 2) &&
                                          (!function[prefix - 2] || function[prefix - 2] == ':')));
    *distance = OUT_OF_SCOPE - (is_in_scope ? MIN(prefix + 1, OUT_OF_SCOPE) : 0);
    return true;
}
