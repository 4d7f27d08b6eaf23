/* Computes the value that a watch reports, such as a vector's length or a string's text, from the
 * bytes that it watches. See enum view. */
#pragma once

#include "debuginfo/library/contents.h"
#include "debuginfo/operand/scope.h"

/* Narrows `object` to the bytes that `view` is
 * computed from, and sets its `view`. */
void view_select(const struct arch *arch, enum view view, struct object *object);

/* What `old` and `new` are in a condition on such a watch: a number, or a library_text_type. */
struct object view_result(const struct arch *arch, const struct object *object);

/* The value of any view but VIEW_TEXT, given the watched bytes. It reads no memory. */
uint64_t view_number(struct address_space *space, const struct object *object,
                     const uint8_t *bytes);

/* Whether the watched bytes, which were `before` when the value was last reported, look as if an
 * operation on the container has updated only some of its members so far. */
bool view_is_half_updated(const struct arch *arch, const struct object *object,
                          const uint8_t *before, const uint8_t *now);

/* Reads the text of a VIEW_TEXT from the scope's memory, as library_read_text does. */
MUST_USE struct error *view_read_text(const struct scope *scope, const struct object *object,
                                      UT_array *pool, size_t most, struct text_copy *text);

enum { STRING_POINTER = 1, STRING_LENGTH = 2 };

/* Which of STRING_POINTER and STRING_LENGTH a write to these bytes sets in a VIEW_TEXT. */
unsigned view_parts_written(const struct arch *arch, const struct object *object, uint64_t address,
                            uint64_t size);
