/* The state of one stopped thread: its frames with their registers, and the process's memory. It is
 * valid until the thread runs again. */
#pragma once

#include "client/lib/why/slice/evidence.h"
#include "client/lib/why/slice/flow_graph.h"

enum { SNAPSHOT_FRAMES_MAX = 128, HOOK_AREAS_MAX = 8 };

/* One program that runs in one process. */
struct subject {
    struct process *process;
    struct evidence *evidence;
    struct flow_graphs *graphs;
    enum engine_name engine; /* of the watches on it */
    bool is_go;              /* its functions keep to Go's calling convention */
    /* The code of the allocator hooks, whose frames are left out of every stack. */
    struct address_range hook_areas[HOOK_AREAS_MAX];
    size_t hook_area_count;
};

struct live_frame {
    struct registers registers;
    bool is_return_address;
    uint64_t cfa; /* 0 if unknown */
};

struct snapshot {
    const struct subject *subject;
    const struct arch *arch;
    struct address_space *space;
    UT_array *pool; /* for what lasts as long as the snapshot */

    /* This shows `overwritten` in place of what the process has there now. */
    struct memory memory;
    struct byte_range overwritten;
    bool has_other_threads; /* which may have written anywhere, at any time */

    struct live_frame *frames; /* innermost first; at least one */
    size_t frame_count;
    bool is_complete;
    /* These limit the work of the backward walks. */
    long steps_left, steps_reserved;
    unsigned evaluation_depth, slice_depth;
    struct cached_page *pages;
};

NEVER_NULL struct snapshot *snapshot_new(const struct subject *subject,
                                         const struct registers *registers);
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)

/* Reads an integer of at most 8 bytes. */
bool snapshot_load(const struct snapshot *snapshot, uint64_t address, size_t size, uint64_t *value);
bool snapshot_is_mapped(const struct snapshot *snapshot, uint64_t address);

/* Names a stack that starts with the `count` frames of `inner`, and goes on with the live frames
 * from `next` on. The evidence keeps it. */
struct stack *snapshot_stack(const struct snapshot *snapshot, const struct stack_frame *inner,
                             size_t count, size_t next);

static inline uint64_t snapshot_pc(const struct snapshot *snapshot, size_t frame)
{
    return snapshot->frames[frame].registers.value[snapshot->arch->pc];
}

static inline uint64_t snapshot_sp(const struct snapshot *snapshot, size_t frame)
{
    return snapshot->frames[frame].registers.value[snapshot->arch->sp];
}
