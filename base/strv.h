/* A list of strings that owns them, such as a command or an environment. */
#pragma once

#include "base/array.h"

/* Of `char *`. Clearing or freeing it frees each. */
static inline UT_array *strv_new(void)
{
    UT_array *words = ARRAY_NEW(char *);

    words->icd.dtor = cleanup_free;
    return words;
}

/* Appends a copy of `text`, or NULL. */
static inline void strv_add(UT_array *words, const char *text)
{
    array_push(words, &(char *){text ? xstrdup(text) : NULL});
}
