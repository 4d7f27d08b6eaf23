/* From code addresses to source, and back. */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* What is unknown is NULL or 0. Strings are raw bytes, and live as long as the module cache. */
struct source_frame {
    const char *function; /* demangled */
    const char *file;     /* absolute where the debug info allows */
    const char *module;   /* its path, as the target sees it */
    unsigned line;
    bool inlined;
};

/* The frames at `pc`, innermost first: at least one. Valid until the space next changes.
 * For a return address, pass one less. */
size_t lines_at(struct address_space *space, uint64_t pc, const struct source_frame **frames);

/* Appends (as uint64_t) each address of `function`, `file.c:LINE` or an address, inlined copies
 * included. For a function it is where the parameters can first be read. Errors as symbols_find. */
MUST_USE struct error *linespec_find(struct address_space *space, const char *location,
                                     UT_array *addresses);

/* Whether `pc` is in `function`, or in a copy of it, under any of its names: frames call malloc
 * `__GI___libc_malloc`. It is slow, so cache the answer. */
bool lines_frame_is(struct address_space *space, uint64_t pc, const char *function);

/* How many of the frames at `pc`, an address of `location`, are calls that were inlined into it: a
 * function or a line may begin with another function's code. */
unsigned lines_location_depth(struct address_space *space, uint64_t pc, const char *location);
