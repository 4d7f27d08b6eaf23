/* Helpers for names as people type them: demangling, matching paths, and "did you mean". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns a C++ or Rust name as the source spells it, without Rust's hash. NULL if `name` is not
 * mangled. The caller frees it. */
char *name_demangle(const char *name, bool with_parameters);

/* Whether the byte can be part of an identifier. */
bool name_is_word_byte(char byte);

/* Whether glibc's headers turn a call of `typed` into a call of `actual`, which bypasses `typed`.
 * Examples are sscanf and __isoc99_sscanf, or printf and __printf_chk. */
bool name_is_redirected(const char *typed, const char *actual);

/* Whether `typed` means the Go symbol `name`, such as `net/http.(*Server).Close`. It may leave out
 * the package's path, the `(*` and `)`, and type arguments. With `is_loose`, it may also leave out
 * the package main and a method's type. */
bool name_matches_go(const char *typed, const char *name, bool is_loose);

/* Whether `typed` equals `path` or its last components. `path` may be NULL. */
bool path_ends_with(const char *path, const char *typed);

/* Whether `typed` is almost certainly a typo for `name`: it has at least five letters, and differs
 * only in case or by a letter or two. */
bool name_is_typo(const char *typed, const char *name);

enum { NEAR_MATCHES_MAX = 4 };

/* Collects the names that are closest to a wanted one. Initialise it as `{.wanted = name}`. */
struct near_matches {
    const char *wanted;
    size_t count;
    struct {
        const char *name;
        unsigned distance;
    } best[NEAR_MATCHES_MAX];
};

/* Considers one more candidate. `name` is not copied, so it must outlive `matches`. */
void near_matches_offer(struct near_matches *matches, const char *name);
/* "; did you mean a, b or c?", or "" if nothing came near. The caller frees it. */
char *near_matches_text(const struct near_matches *matches);
