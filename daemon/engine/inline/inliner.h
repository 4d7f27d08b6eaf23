/* The inline engine's state for one target, and the steps of patching and restoring it. */
#pragma once

#include "daemon/engine/inline/hot_sites.h"
#include "daemon/engine/inline/patches.h"
#include "daemon/engine/inline/ring.h"

struct inliner {
    struct target *target;
    struct probe *probes[INLINE_WATCHES_MAX];
    uint64_t seen_traps[INLINE_WATCHES_MAX];
    size_t probe_count;
    struct source *timer;
    unsigned quiet_polls;
    struct hot_sites sites;
    uint64_t due_traps;  /* so many traps take longer than the last change to the process did */
    uint64_t setup_time; /* what it took to patch the process the first time, in ns */
    uint64_t paused_until, pause, checked_at;
    char *told_refusal;
    unsigned told_sites;
    bool is_changing; /* it is being patched or restored */

    /* The rest is set while the process is patched. */
    struct region *region;
    struct ring_reader *reader;
    UT_array *areas;
    bool is_shared;   /* the pages are, as far as we know */
    bool has_faulted; /* our code in the target has */
};

/* Patches the sites that are due, and shares the pages. It leaves the threads stopped. On failure,
 * nothing is patched, and ERROR_AGAIN says that it is worth no notice. `*is_final` says that a
 * later attempt would fail too. */
MUST_USE struct error *inliner_install(struct inliner *inliner, bool *is_final);
void inliner_remove(struct inliner *inliner);
/* Restores the copy of the process that the thread has just forked. */
void inliner_clean_child(struct inliner *inliner, const struct thread *parent);
/* Call after the program has unshared the pages. */
void inliner_take_unsharing(struct inliner *inliner);
void inliner_add_thread(struct inliner *inliner, struct thread *thread);
