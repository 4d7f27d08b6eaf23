/* Adds a way to free a whole uthash table, which uthash lacks. */
#pragma once

#include <uthash.h>

#include "base/memory.h"

/* Empties a table whose handle is `hh`, and gives each entry to `destructor`. The entries stay
 * chained once the buckets have gone, so none has to be unlinked. */
#define HASH_FREE(table, destructor)                                                               \
    do {                                                                                           \
        __typeof__(table) doomed = (table);                                                        \
        HASH_CLEAR(hh, table);                                                                     \
        while (doomed)                                                                             \
            destructor(TAKE_AS(doomed, doomed->hh.next));                                          \
    } while (0)
