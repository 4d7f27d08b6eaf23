/* Maps code addresses to source positions, and source positions to code addresses. */
#pragma once

#include "debuginfo/address_space/address_space.h"

/* One frame as the source shows it. Unknown fields are NULL or 0. The strings are not escaped, and
 * live as long as the module cache. */
struct source_frame {
    const char *function; /* demangled */
    const char *file;     /* absolute where the debug info allows */
    const char *module;   /* the path of the ELF file, as the target sees it */
    unsigned line;
    bool inlined;
};

/* Sets `*frames` to the frames at `pc`, innermost first, and returns their count, which is at least
 * 1. They are valid until the address space next changes. For a return address, pass the address
 * minus 1. */
size_t lines_at(struct address_space *space, uint64_t pc, const struct source_frame **frames);

/* Appends (as uint64_t) every address of a location, including those in inlined copies. A location
 * is a function, `file.c:LINE` or an address. For a function, the address is the first at which its
 * parameters can be read. Fails in the same ways as symbols_find. */
MUST_USE struct error *linespec_find(struct address_space *space, const char *location,
                                     UT_array *addresses);

/* Whether `pc` is in `function` or in an inlined copy of it. Any alias of the function counts: for
 * example, the frame of malloc is called `__GI___libc_malloc`. This is slow, so cache the
 * answer. */
bool lines_frame_is(struct address_space *space, uint64_t pc, const char *function);

/* A function or a line may begin with code that was inlined from another function. Given `pc`, an
 * address of `location`, this returns how many of the innermost frames there are such inlined
 * calls. */
unsigned lines_location_depth(struct address_space *space, uint64_t pc, const char *location);
