/* Finds the stores that trap often, from samples of a probe's traps. */
#include "daemon/engine/inline/hot_sites.h"

#include "base/clock.h"
#include "base/hash.h"

/* A site is hot once it has trapped this often within a second. */
enum { HOT_TRAPS = 32, SITES_MAX = 4096 };

void hot_sites_clear(struct hot_sites *sites)
{
    HASH_FREE(sites->table, free);
    sites->traps = 0;
}

static void age(struct hot_sites *sites)
{
    struct site *site, *next;
    const uint64_t now = clock_now();

    if (now < sites->aged_at + SECOND)
        return;
    sites->aged_at = now;
    HASH_ITER (hh, sites->table, site, next)
        if (site->traps < HOT_TRAPS) {
            HASH_DEL(sites->table, site); // NOLINT(*NullDereference): it is in the table
            free(site);
        }
}

bool hot_sites_sample(struct hot_sites *sites, const struct probe *probe, uint64_t *seen)
{
    const struct probe_state *state = probe->state;
    const uint64_t traps = __atomic_load_n(&state->traps, __ATOMIC_RELAXED);
    const uint64_t count = traps - TAKE_AS(*seen, traps), samples = MIN(count, RECENT_PCS);

    if (!count)
        return false;
    age(sites);
    sites->traps += count;
    for (uint64_t i = 1; i <= samples; i++) {
        const uint64_t pc = state->recent_pcs[(traps - i) % RECENT_PCS];
        struct site *site;

        HASH_FIND(hh, sites->table, &pc, sizeof pc, site);
        if (!site && pc && HASH_COUNT(sites->table) < SITES_MAX) {
            site = NEW(struct site);
            site->pc = pc;
            HASH_ADD(hh, sites->table, pc, sizeof pc, site);
        }
        /* One sample must not make a site hot: it may be the one stray write. */
        if (site)
            site->traps += MIN(count / samples, site->traps + HOT_TRAPS / 4);
    }
    return true;
}

bool site_is_due(const struct site *site)
{
    return site->traps >= HOT_TRAPS && !site->is_planned && !site->refusal;
}
