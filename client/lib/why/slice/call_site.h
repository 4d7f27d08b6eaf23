/* Finds the call of a well-known library function that a stopped thread is in, and its arguments.
 */
#pragma once

#include "client/lib/why/slice/walk.h"

struct call_site {
    struct library_call callee;
    struct cursor cursor;
    size_t frame; /* of the function that it called */
};

/* Finds the outermost such call. Returns false if there is none. */
bool call_site_find(struct snapshot *snapshot, struct call_site *call);

/* The value that the call passed as an argument. */
struct estimate call_site_argument(struct snapshot *snapshot, const struct call_site *call,
                                   size_t position);
struct location location_of_argument(const struct arch *arch, size_t position);
