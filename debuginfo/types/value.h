/* Values as C spells them. Text is appended to `out`; it holds no control characters. */
#pragma once

#include <utstring.h>

#include "debuginfo/expr/expr.h"

#define VALUE_OPTIMISED_OUT "<optimised out>"

void type_name(const struct type *type, UT_string *out);
uint64_t type_size(const struct type *type);

/* `bytes` are the object's. Without a type: unsigned decimal for 1, 2, 4 or 8 bytes, otherwise hex
 * bytes in memory order. On the path of every hit: an integer or pointer costs tens of ns. */
void value_format(const struct arch *arch, const struct object *object, const uint8_t *bytes,
                  UT_string *out);

/* Narrows `whole` to the innermost member or element that holds the bytes from `offset` to
 * `offset + size`, and appends its path, such as ".slot[300]". `before` and `after`, those
 * bytes, may be NULL; with them, a change inside one bit-field narrows to that. */
void value_narrow(const struct arch *arch, const struct object *whole, uint64_t offset,
                  uint64_t size, const uint8_t *before, const uint8_t *after, struct object *part,
                  UT_string *path);

struct parameter {
    const char *name;  /* NULL if it has none */
    const char *value; /* NULL where it is optimised out or unreadable */
    const struct type *type;
};

/* Calls `visit` for each parameter of the innermost function at the scope's pc, in order. What it
 * needs of DWARF is cached by pc. */
void value_parameters(const struct scope *scope,
                      void (*visit)(const struct parameter *parameter, void *context),
                      void *context);
