/* Comparing C++ and Rust names, which people shorten and space as they like. */
#pragma once

#include "debuginfo/expr/lexer.h"

/* Without spaces, parameter lists and anonymous namespaces. The caller frees it. */
char *scoped_name_plain(struct slice name);
/* What follows the last :: of a plain name. */
const char *scoped_name_last(const char *plain);
/* Whether `name` is `plain` but for spaces. */
bool scoped_name_equal(const char *name, const char *plain);
/* Whether `plain`, used in `function`, can mean `full`. The smaller `*distance`, the better. */
bool scoped_name_matches(const char *plain, const char *full, const char *function,
                         unsigned *distance);
