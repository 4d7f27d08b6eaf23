/* Wraps utarray's larger macros in functions, so that each is expanded only once. */
#include "base/array.h"

UT_array *array_new(size_t element_size)
{
    const UT_icd plain = {.sz = element_size};
    UT_array *array = NEW(UT_array);

    utarray_init(array, &plain);
    return array;
}

void array_free(UT_array *array)
{
    if (array)
        utarray_free(array);
}

void *array_push(UT_array *array, const void *element)
{
    utarray_push_back(array, element);
    return _utarray_eltptr(array, utarray_len(array) - 1);
}

void array_erase(UT_array *array, size_t index)
{
    utarray_erase(array, index, 1);
}
