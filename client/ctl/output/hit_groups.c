/* The table of hits by watch and stack. It serves --summary, the live table, and the "as #3" that
 * replaces a repeated stack. */
#include "client/ctl/output/hit_groups.h"

#include "base/hash.h"

enum { PLAIN_GROUPS_MAX = 100000 };

/* A stack's identity is already a hash, so it needs no more mixing. */
static unsigned hash_of(const struct hit_group_key *key)
{
    return (unsigned)(key->stack + (uintptr_t)key->watch / 16);
}

struct hit_group *hit_groups_find(const struct hit_groups *groups, const struct hit *hit)
{
    const struct hit_group_key key = {hit->watch, hit->stack->identity};
    struct hit_group *group;

    HASH_FIND_BYHASHVALUE(hh, groups->table, &key, sizeof key, hash_of(&key), group);
    return group;
}

static int suspicion_rank(const struct hit *hit)
{
    return hit ? hit->is_out_of_bounds << 1 | !!hit->accessed_as : 0;
}

static void add_details(struct hit_group *group, const struct hit *hit)
{
    size_t known = 0;

    if (!group->first) {
        group->first = hit_copy(hit);
        utstring_init(&group->last);
    }
    if (suspicion_rank(hit) > suspicion_rank(group->most_suspicious))
        hit_free(TAKE_AS(group->most_suspicious, hit_copy(hit)));
    group->is_uncertain |= hit->is_uncertain;
    group->has_more_fields |=
        hit->size != group->first->size ||
        (hit->field && group->first->field && strcmp(hit->field, group->first->field) != 0);
    if (!hit->new)
        return;
    utstring_clear(&group->last);
    utstring_bincpy(&group->last, hit->new, strlen(hit->new));
    if (group->has_more_values)
        return;
    while (known < group->value_count && strcmp(group->values[known], hit->new) != 0)
        known++;
    if (known == GROUP_VALUES_MAX)
        group->has_more_values = true;
    else if (known == group->value_count)
        group->values[group->value_count++] = xstrdup(hit->new);
}

struct hit_group *hit_groups_add(struct hit_groups *groups, const struct hit *hit)
{
    struct hit_group *group = hit_groups_find(groups, hit);

    if (!group) {
        groups->is_full = !groups->keeps_details && HASH_COUNT(groups->table) == PLAIN_GROUPS_MAX;
        if (groups->is_full)
            return NULL;
        group = NEW(struct hit_group);
        group->key = (struct hit_group_key){hit->watch, hit->stack->identity};
        HASH_ADD_BYHASHVALUE(hh, groups->table, key, sizeof group->key, hash_of(&group->key),
                             group);
    }
    group->count += 1 + hit->repeats;
    if (groups->keeps_details)
        add_details(group, hit);
    return group;
}

static int compare_groups(const void *a, const void *b)
{
    const struct hit_group *left = *(struct hit_group *const *)a,
                           *right = *(struct hit_group *const *)b;

    if (left->count != right->count)
        return left->count > right->count ? -1 : 1;
    return (left->first->time > right->first->time) - (left->first->time < right->first->time);
}

UT_array *hit_groups_ranked(const struct hit_groups *groups)
{
    UT_array *ranked = ARRAY_NEW(struct hit_group *);

    for (struct hit_group *group = groups->table; group; group = group->hh.next)
        array_push(ranked, &group);
    if (ranked->d)
        utarray_sort(ranked, compare_groups);
    return ranked;
}

static void group_free(struct hit_group *group)
{
    for (size_t i = 0; i < group->value_count; i++)
        free(group->values[i]);
    hit_free(group->first);
    hit_free(group->most_suspicious);
    utstring_done(&group->last);
    free(group);
}

void hit_groups_clear(struct hit_groups *groups)
{
    HASH_FREE(groups->table, group_free);
}
