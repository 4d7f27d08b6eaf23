/* Names as people write them: demangling, and guesses at what a misspelt one meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A C++ or Rust name as in source, without its hash. NULL if `name` is not mangled. The caller
 * frees it. */
char *name_demangle(const char *name, bool with_parameters);

bool name_is_word_byte(char byte);

/* Whether glibc's headers send calls of `typed` to the function `actual`, which does not go through
 * `typed`: sscanf to __isoc99_sscanf, or printf to __printf_chk. */
bool name_is_redirected(const char *typed, const char *actual);

/* Whether `typed` is `path`, or its last components. `path` may be NULL. */
bool path_ends_with(const char *path, const char *typed);

/* Whether `typed` is surely `name`, misspelt: it is long, and differs in case or by a letter. */
bool name_is_slip(const char *typed, const char *name);

enum { NEAR_MATCHES_MAX = 4 };

/* Start it as `{.wanted = name}`. */
struct near_matches {
    const char *wanted;
    size_t count;
    struct {
        const char *name;
        unsigned distance;
    } best[NEAR_MATCHES_MAX];
};

/* Keeps the pointer if `name` is among the nearest so far. */
void near_matches_offer(struct near_matches *matches, const char *name);
/* "; did you mean a, b or c?", or "" if nothing came near. The caller frees it. */
char *near_matches_text(const struct near_matches *matches);
