/* Finds the segments of the programs and libraries that a process has loaded, from the program
 * headers in its memory. */
#pragma once

#include "daemon/engine/target.h"

struct segment {
    uint64_t start, end;
    uint64_t inode;
    bool is_code, is_writable;
    bool makes_calls; /* it is code of the main program, or of a library that wraps system calls */
};

struct images {
    UT_array *mappings; /* without their paths */
    UT_array *segments;
    bool has_region;               /* of this engine, whichever worker has mapped it */
    uint64_t stack;                /* where the main stack's mapping starts */
    uint64_t vdso_end, vdso_zeros; /* and how many zero bytes come before that */
    const char *runtime;           /* why a language runtime in it rules out patches, or NULL */
};

void images_load(struct images *images, const struct target *target);
void images_done(struct images *images);
#define cleanup_images_done images_done

/* NULL if nothing is mapped there. */
const struct mapping *images_mapping_at(const struct images *images, uint64_t address);
/* The segment that holds all the bytes, if they are still mapped privately from it; or NULL. */
const struct segment *images_segment_at(const struct images *images, uint64_t address,
                                        uint64_t size);

/* Finds `size` executable bytes after the end of some code, which nothing uses. 0 if there are
 * none. */
uint64_t images_find_slack(const struct images *images, uint64_t size);
/* Notes a mapping that we have made. */
void images_claim(struct images *images, uint64_t address, uint64_t size);
/* Finds `size` unmapped bytes within a jump's reach of the segment, where neither the heap nor the
 * stack is about to grow, and notes them as taken. 0 if there are none. */
uint64_t images_claim_near(struct images *images, const struct segment *segment, uint64_t size);
/* A free address far from all mappings, where neither the heap nor new mappings will go. */
uint64_t images_find_remote(const struct images *images);
