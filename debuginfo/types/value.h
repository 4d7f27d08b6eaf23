/* Formats values and type names as C spells them. Text is appended to `out`, and never contains
 * control characters. */
#pragma once

#include <utstring.h>

#include "debuginfo/types/object.h"

#define VALUE_OPTIMISED_OUT "<optimised out>"

void type_name(const struct type *type, UT_string *out);
uint64_t type_size(const struct type *type);

/* Formats `bytes`, the contents of `object`. If it has no type, 1, 2, 4 or 8 bytes are shown as
 * unsigned decimal, and other sizes as hex bytes in memory order. This runs for every hit, and
 * takes tens of nanoseconds for an integer or a pointer. */
void value_format(const struct arch *arch, const struct object *object, const uint8_t *bytes,
                  UT_string *out);

/* Sets `*part` to the innermost member or element of `whole` that holds the `size` bytes at
 * `offset`, and appends its path, such as ".slot[300]". `before` and `after` are the old and new
 * contents of those bytes, or NULL. If they differ in only one bit-field, the part is that
 * bit-field. */
void value_narrow(const struct arch *arch, const struct object *whole, uint64_t offset,
                  uint64_t size, const uint8_t *before, const uint8_t *after, struct object *part,
                  UT_string *path);
