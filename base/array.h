/* Gives typed access to utarray, a growable array, for elements that need no destructor. */
#pragma once

#include <stdbool.h>
#include <utarray.h>

#include "base/memory.h"

NEVER_NULL UT_array *array_new(size_t element_size);
/* Accepts NULL. */
void array_free(UT_array *array);
/* Appends a copy of the element. Returns the copy, which is valid until the array next changes. */
NEVER_NULL void *array_push(UT_array *array, const void *element);
/* Later elements move down by one. */
void array_erase(UT_array *array, size_t index);
DEFINE_CLEANUP(UT_array *, array_free)

#define ARRAY_NEW(type) array_new(sizeof(type))
#define ARRAY_DATA(type, array) ((__typeof__(type) *)(array)->d)
#define ARRAY_FOREACH(type, element, array)                                                        \
    for (__typeof__(type) *(element) = ARRAY_DATA(type, array);                                    \
         (element) && (element) < ARRAY_DATA(type, array) + utarray_len(array); (element)++)
