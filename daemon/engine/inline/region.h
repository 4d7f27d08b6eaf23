/* Maps the runtime and its memory into a target, swaps the watched pages, and undoes both. Every
 * step leaves the target able to run on if the worker is killed. */
#pragma once

#include "arch/x86/inline/layout.h"
#include "daemon/engine/inline/images.h"
#include "daemon/engine/inline/service.h"
#include "daemon/engine/probe.h"

struct region {
    struct target *target;
    uint64_t address;         /* of the struct inline_region in the target */
    uint64_t slack;           /* for services */
    struct inline_file *file; /* our mapping of it */
    uint64_t inode;
    int mem; /* it reads as empty once the process has ended or called exec */
    struct inline_config config;
    struct probe *probes[INLINE_WATCHES_MAX];
    struct inline_thread *threads; /* what we have written to the target's table */
};

#define REGION_FIELD(region, member) ((region)->address + offsetof(struct inline_region, member))

/* Maps a region for the probes. No page is shared yet. On failure nothing is left mapped. */
MUST_USE struct error *region_new(struct target *target, struct service *service,
                                  const struct images *images, struct probe *const *probes,
                                  size_t count, struct region **region);
/* Frees our side. */
void region_free(struct region *region);
bool region_is_gone(const struct region *region);
/* Whether this process has the region: the target does, and so does a child that it has forked. */
bool region_is_in(const struct region *region, const struct tracee *tracee);

/* Has the engine withdraw before the program remaps these bytes. False if there is no room. */
bool region_guard(struct region *region, uint64_t address, uint64_t size);
/* Writes `config` to the target. */
bool region_send_config(const struct region *region);

/* Replaces the watched pages by shared ones, so that patched stores can go through the aliases. */
MUST_USE struct error *region_share(struct region *region, struct service *service);
/* Whether every page still is, so that stores go through the aliases. */
bool region_is_shared(const struct region *region);
/* Gives the pages their own mappings back, in the service's process. */
bool region_restore(struct region *region, struct service *service);
void region_unmap(const struct region *region, struct service *service);
/* Whether the pages are still mapped as we have left them, as far as /proc tells. */
bool region_has_its_pages(const struct region *region);
/* Call before taking a thread out of the runtime, which may have been unsharing a page. */
void region_settle_pages(const struct region *region, const struct tracee *tracee);

/* Lets a stopped thread's stores be recorded, or stops that. */
void region_add_thread(struct region *region, struct thread *thread);
void region_remove_thread(struct region *region, pid_t tid);
