/* Keeps a target's patches, and the trampolines that they jump to. */
#pragma once

#include "arch/x86/inline/trampolines.h"
#include "daemon/engine/inline/region.h"

/* The patches of one segment of code: either its stores, or its hooks before system calls. */
struct area {
    struct segment segment;
    bool has_hooks;
    struct plan plan;
    bool is_outdated; /* the plan has grown since it was applied */
    uint64_t address; /* of the trampolines in the target, or 0 if they are not mapped yet */
    struct trampolines trampolines;
};

/* `areas` is an array of struct area. */
void areas_clear(UT_array *areas);

/* Plans to patch the store that ends at `trap_pc`. Returns NULL, or why it cannot be patched. */
const char *areas_plan_store(UT_array *areas, const struct target *target,
                             const struct images *images, uint64_t trap_pc);
/* Call before planning any store. False if a hook that is needed cannot be made. */
bool areas_plan_hooks(UT_array *areas, const struct target *target, const struct images *images);

/* Applies the plans. No thread may be running, or be inside a trampoline. */
MUST_USE struct error *areas_apply(UT_array *areas, struct region *region, struct service *service,
                                   struct images *images);
/* These two restore the code, and unmap the trampolines. The process may be a forked child. */
void areas_unpatch(const UT_array *areas, const struct tracee *tracee, bool hooks_too);
void areas_unmap(const UT_array *areas, struct service *service);

/* Describes a pc in a trampoline or in a patch. False if it is in neither. */
bool areas_find_mark(const UT_array *areas, uint64_t pc, struct mark *mark);
void areas_hide_patches(const UT_array *areas, uint64_t address, uint8_t *bytes, size_t size);
/* Whether there is a hook before the system call instruction at this address. */
bool areas_have_hook(const UT_array *areas, uint64_t address);
