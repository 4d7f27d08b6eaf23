/* Choosing an unwinder for each pc, and caching its row. */
#include "debuginfo/unwind/sites.h"

#include "debuginfo/space/state.h"
#include "debuginfo/symbols.h"
#include "debuginfo/unwind/cfi.h"

static void sites_free(void *data)
{
    struct site *table = data, *site = table;

    HASH_CLEAR(hh, table);
    while (site) {
        AUTO_FREE struct site *done = site;

        site = done->hh.next;
    }
}

static bool find_row(struct space *space, const struct site_key *key, struct row *row)
{
    const uint64_t pc = key->pc - key->is_return_address;
    struct loaded_module loaded;
    uint64_t start;

    return space_module_at(space, pc, &loaded) &&
           cfi_row(space->arch, loaded.module, pc - loaded.bias, row, &start);
}

static struct site *site_new(const struct arch *arch, const struct row *row)
{
    struct rule rules[ARCH_MAX_REGISTERS];
    uint64_t kept = 0;
    size_t count = 0;

    for (int i = 0; i < arch->register_count; i++) {
        const struct rule *rule = &row->registers[i];

        if (rule->kind == RULE_DEFAULT && arch->registers[i].preserved)
            kept |= REGISTER_BIT(i);
        if (rule->kind >= RULE_VALUE && i != arch->pc) {
            rules[count] = *rule;
            rules[count++].target = (int8_t)i;
        }
    }
    struct site *site = xcalloc(1, sizeof(*site) + count * sizeof(rules[0]));
    *site = (struct site){.is_signal_frame = row->is_signal_frame,
                          .is_inferred = row->is_inferred,
                          .is_after_call = -1,
                          .rule_count = count,
                          .kept = kept,
                          .cfa = row->cfa,
                          .return_address = row->return_address};
    memcpy(site->rules, rules, count * sizeof(rules[0]));
    return site;
}

struct site *site_find(struct space *space, const struct site_key *key)
{
    struct site *table = space->parts[PART_ROWS].data, *site;
    const unsigned hash = key->pc * UINT64_C(0x9e3779b97f4a7c15) >> 32; /* Fibonacci hashing */

    HASH_FIND_BYHASHVALUE(hh, table, key, sizeof(*key), hash, site);
    if (site)
        return site;
    struct row row = {0};
    const bool has_row = find_row(space, key, &row);
    site = site_new(space->arch, &row);
    site->key = *key;
    site->has_row = has_row;
    HASH_ADD_BYHASHVALUE(hh, table, key, sizeof(*key), hash, site);
    space->parts[PART_ROWS] = (struct module_slot){table, sites_free};
    return site;
}

bool space_instruction_boundary(struct space *space, uint64_t pc, uint64_t *start)
{
    struct loaded_module loaded;
    struct symbol symbol;
    struct row row;

    if (space_module_at(space, pc, &loaded) &&
        cfi_row(space->arch, loaded.module, pc - loaded.bias, &row, start)) {
        *start += loaded.bias;
        return true;
    }
    if (!symbols_at(space, pc, &symbol) || !symbol.is_function)
        return false;
    *start = symbol.address;
    return true;
}
