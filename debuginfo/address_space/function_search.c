/* Finds a function and its inlined copies by name, in one module's DWARF. */
#include "debuginfo/address_space/function_search.h"

#include <dwarf.h>

#include "base/hash.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/names/names.h"

struct search {
    struct module *module;
    const struct symbol_query *query;
    UT_array *found;
    bool is_go;
};

struct cached_search {
    char *key;
    UT_array *found;
    UT_hash_handle hh;
};

static bool is_trampoline(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    bool flag = false;

    return !dwarf_formflag(dwarf_attr(function, DW_AT_trampoline, &attribute), &flag) && flag;
}

static bool is_wanted(const struct search *search, Dwarf_Die *function)
{
    const struct symbol_query *query = search->query;
    struct module *module = search->module;

    /* A trampoline is a wrapper that Go generates, and that calls the function of the same name. */
    if (search->is_go && die_language(function) == LANGUAGE_GO)
        return !is_trampoline(function) &&
               name_matches_go(query->name, dwarf_diename(function) ?: "",
                               query->least_fit == FIT_LOOSE);
    if (!scoped_name_may_end_in(&query->scoped, dwarf_diename(function) ?: "") ||
        (query->qualifier && !module_is_called(module, query->qualifier) &&
         !path_ends_with(die_file(function), query->qualifier)))
        return false;

    /* The declared name is tried too, since a C function may have another name for the linker. C
     * has no overloads, so typed parameters do not matter there. */
    AUTO_FREE char *shown = die_function_name(module, function);
    AUTO_FREE char *declared = die_qualified_name(module, function);
    return symbol_query_means(query, shown ?: "", die_linkage_name(function)) ||
           ((!scoped_name_last(&query->scoped)->parameters.start ||
             die_language(function) == LANGUAGE_C) &&
            scoped_name_fit(&query->scoped, declared) >= query->least_fit);
}

static void add_if_wanted(Dwarf_Die *function, void *context)
{
    const struct search *search = context;
    uint64_t entry;

    if (die_has_code(function) && is_wanted(search, function) && function_entry(function, &entry) &&
        !entry_continues_call(search->module, function, entry))
        array_push(search->found, &(uint64_t){dwarf_tag(function) == DW_TAG_subprogram
                                                  ? entry_past_prologue(search->module, entry)
                                                  : entry_for_all_callers(search->module, entry)});
}

static UT_array *search_all_units(struct module *module, const struct symbol_query *query)
{
    struct search search = {module, query, ARRAY_NEW(uint64_t), module_is_go(module)};
    Dwarf_Die unit;

    for (Dwarf_CU *cursor = NULL; module_next_unit(module, &cursor, &unit);)
        if (dwarf_tag(&unit) != DW_TAG_partial_unit && dwarf_tag(&unit) != DW_TAG_type_unit)
            unit_visit_functions(&unit, true, add_if_wanted, &search);
    return search.found;
}

static void cached_search_free(struct cached_search *cached)
{
    array_free(cached->found);
    free(cached->key);
    free(cached);
}

static void cache_free(void *data)
{
    struct cached_search *table = data;

    HASH_FREE(table, cached_search_free);
}

/* The search reads all of the debug info, and --forks repeats it for each child and each exec. */
const UT_array *module_find_function(struct module *module, const struct symbol_query *query)
{
    struct cached_search *table = module->parts[PART_FUNCTION_SEARCHES].data, *cached;
    const char *qualifier = query->qualifier ?: "";
    AUTO_FREE char *key =
        xasprintf("%d %zu %s%s", query->least_fit, strlen(qualifier), qualifier, query->name);

    HASH_FIND_STR(table, key, cached);
    if (cached)
        return cached->found;
    cached = NEW(struct cached_search);
    *cached = (struct cached_search){.key = TAKE(key), .found = search_all_units(module, query)};
    HASH_ADD_KEYPTR(hh, table, cached->key, strlen(cached->key), cached);
    module->parts[PART_FUNCTION_SEARCHES] = (struct cached_part){table, cache_free};
    return cached->found;
}
