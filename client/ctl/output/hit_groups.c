/* The table behind --summary, the live view, and "the same stack as before". */
#include "client/ctl/output/hit_groups.h"

#include "base/hash.h"

enum { PLAIN_SITES_MAX = 100000 };

/* A stack's identity is a hash already. */
static unsigned hash_of(const struct site_key *key)
{
    return (unsigned)(key->stack + (uintptr_t)key->watch / 16);
}

struct site *sites_find(const struct sites *sites, const struct hit *hit)
{
    const struct site_key key = {hit->watch, hit->stack->identity};
    struct site *site;

    HASH_FIND_BYHASHVALUE(hh, sites->table, &key, sizeof key, hash_of(&key), site);
    return site;
}

static int suspicion(const struct hit *hit)
{
    return hit ? hit->is_out_of_bounds << 1 | !!hit->accessed_as : 0;
}

static void add_details(struct site *site, const struct hit *hit)
{
    size_t known = 0;

    if (!site->first) {
        site->first = hit_copy(hit);
        utstring_init(&site->last);
    }
    if (suspicion(hit) > suspicion(site->suspect))
        hit_free(TAKE_AS(site->suspect, hit_copy(hit)));
    site->is_uncertain |= hit->is_uncertain;
    site->has_more_fields |=
        hit->size != site->first->size ||
        (hit->field && site->first->field && strcmp(hit->field, site->first->field) != 0);
    if (!hit->new)
        return;
    utstring_clear(&site->last);
    utstring_bincpy(&site->last, hit->new, strlen(hit->new));
    if (site->has_more_values)
        return;
    while (known < site->value_count && strcmp(site->values[known], hit->new) != 0)
        known++;
    if (known == SITE_VALUES_MAX)
        site->has_more_values = true;
    else if (known == site->value_count)
        site->values[site->value_count++] = xstrdup(hit->new);
}

struct site *sites_add(struct sites *sites, const struct hit *hit)
{
    struct site *site = sites_find(sites, hit);

    if (!site) {
        sites->is_full = !sites->keeps_details && HASH_COUNT(sites->table) == PLAIN_SITES_MAX;
        if (sites->is_full)
            return NULL;
        site = NEW(struct site);
        site->key = (struct site_key){hit->watch, hit->stack->identity};
        HASH_ADD_BYHASHVALUE(hh, sites->table, key, sizeof site->key, hash_of(&site->key), site);
    }
    site->count++;
    if (sites->keeps_details)
        add_details(site, hit);
    return site;
}

static int compare_sites(const void *a, const void *b)
{
    const struct site *left = *(struct site *const *)a, *right = *(struct site *const *)b;

    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return (left->first->time > right->first->time) - (left->first->time < right->first->time);
}

UT_array *sites_ranked(const struct sites *sites)
{
    UT_array *ranked = ARRAY_NEW(struct site *);

    for (struct site *site = sites->table; site; site = site->hh.next)
        array_push(ranked, &site);
    if (ranked->d)
        utarray_sort(ranked, compare_sites);
    return ranked;
}

static void site_free(struct site *site)
{
    for (size_t i = 0; i < site->value_count; i++)
        free(site->values[i]);
    hit_free(site->first);
    hit_free(site->suspect);
    utstring_done(&site->last);
    free(site);
}

void sites_clear(struct sites *sites)
{
    HASH_FREE(sites->table, site_free);
}
