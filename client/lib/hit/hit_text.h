/* Describes a hit as one line of text. The command line, the journal, gdb and the IDE all use it,
 * and add only what is their own, such as the thread and the stack.
 *
 * Each function appends to `out`. What it appends is safe for a terminal. */
#pragma once

#include "base/text.h"
#include "client/lib/hit/hit.h"

/* All zero gives plain text. */
struct hit_style {
    /* Terminal escape sequences that start a value, a pointee and a warning, and that end each. */
    const char *value, *pointee, *alert, *plain;
    /* Write "x: 1 -> 2, written as y[4]", to which the caller can add " in main". The default
     * separates the parts with wide gaps: "x: 1 -> 2   as y[4]". */
    bool is_sentence;
};

/* For a data watch: the member, its values, and how it was accessed. For a breakpoint: the function
 * and its arguments. */
void hit_describe(const struct hit *hit, const struct hit_style *style, UT_string *out);

/* Parts of that line, for a summary of many hits. The first two append nothing for most hits. */
void hit_describe_accessed_as(const struct hit *hit, const struct hit_style *style, UT_string *out);
void hit_describe_kernel(const struct hit *hit, const struct hit_style *style, UT_string *out);
/* One of a hit's values. A very long one is cut, and ends in "...". */
void hit_append_value(UT_string *out, const char *value);
