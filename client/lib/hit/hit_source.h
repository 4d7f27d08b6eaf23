/* What is known of a watch when one of its hits is read. For the library's own use. */
#pragma once

#include "client/lib/target/process.h"
#include "debuginfo/expr/expr.h"

struct watch;

/* Everything that it points to is borrowed for the one call that it is passed to. */
struct hit_source {
    const struct watch *watch; /* only passed on, in the hit */
    const char *what;          /* as the user typed it */
    uint32_t id;               /* of the daemon's watch */
    enum access access;        /* the kind that the user asked for */
    enum engine_name engine;
    /* The watched one; for a system-wide watch, not the one that made the hit. */
    const struct process *process;
    const struct object *object; /* for a breakpoint, only its address is set */
    const char *name;            /* of the object, or NULL */
    unsigned inline_depth;       /* of a breakpoint: see lines_location_depth */
};
