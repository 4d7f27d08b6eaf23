/* Finds the stores that trap often, from samples of a probe's traps. */
#pragma once

#include "daemon/engine/probe.h"

struct site {
    uint64_t pc;    /* where it traps: at the next instruction */
    uint64_t traps; /* an estimate */
    bool is_planned;
    const char *refusal; /* why it cannot be patched, or NULL */
    bool is_told;
    UT_hash_handle hh;
};

struct hot_sites {
    struct site *table;
    uint64_t traps;   /* since the caller last set this to 0 */
    uint64_t aged_at; /* when the rare sites were last forgotten */
};

void hot_sites_clear(struct hot_sites *sites);
/* Counts the probe's traps since `*seen`, and updates that. Returns whether there were any. */
bool hot_sites_sample(struct hot_sites *sites, const struct probe *probe, uint64_t *seen);
/* Whether it is worth a patch, and has neither one nor a refusal. */
bool site_is_due(const struct site *site);
