/* Tells from a hit's stack whether a container's own code made the write. For the library's own
 * use. */
#pragma once

#include "client/lib/target/process.h"

struct writer {
    bool is_container; /* a method of a standard string or container, or something that it called */
    bool is_destructor;      /* that of a std::string */
    bool relocates;          /* libc++, while it moves a vector's elements to new storage */
    bool frees;              /* the allocator, while it frees a block */
    bool precedes_container; /* the next instruction is in such a method */
    bool is_mid_line;        /* the next instruction belongs to the same line of the source */
};

/* The record must carry at least this much of the stack. */
enum { WRITER_STACK_BYTES = 8 << 10 };

struct writer writer_of(const struct process *process, const struct hit_event *record);
