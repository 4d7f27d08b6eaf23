/* Reads the call sites that DWARF describes. */
#include "debuginfo/dwarf/calls.h"

#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/units.h"

enum { MAX_NESTING = 256 };

static Dwarf_Attribute *either(Dwarf_Die *die, unsigned standard, unsigned older,
                               Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, standard, attribute) ?: dwarf_attr(die, older, attribute);
}

static bool read_site(Dwarf_Die *die, struct call_site *site)
{
    Dwarf_Attribute attribute;

    if (dwarf_tag(die) != DW_TAG_call_site && dwarf_tag(die) != DW_TAG_GNU_call_site)
        return false;
    *site = (struct call_site){
        *die, .is_tail_call = either(die, DW_AT_call_tail_call, DW_AT_GNU_tail_call, &attribute)};
    if (!dwarf_formref_die(either(die, DW_AT_call_origin, DW_AT_abstract_origin, &attribute),
                           &site->callee))
        site->callee.addr = NULL;
    dwarf_formaddr(either(die, DW_AT_call_return_pc, DW_AT_low_pc, &attribute),
                   &site->return_address);
    dwarf_formaddr(dwarf_attr(die, DW_AT_call_pc, &attribute), &site->address);
    return true;
}

static void add_sites(Dwarf_Die *scope, int depth, UT_array *sites)
{
    struct call_site site;

    DIE_FOREACH_CHILD (child, scope)
        if (read_site(&child, &site))
            array_push(sites, &site);
        else if (depth < MAX_NESTING && dwarf_tag(&child) != DW_TAG_subprogram &&
                 !tag_is_struct(dwarf_tag(&child)))
            add_sites(&child, depth + 1, sites);
}

UT_array *calls_of(Dwarf_Die *function)
{
    UT_array *sites = ARRAY_NEW(struct call_site);

    add_sites(function, 0, sites);
    return sites;
}

bool calls_list_every_tail_call(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;

    return either(function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites, &attribute) ||
           either(function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites, &attribute);
}

bool call_before(struct module *module, uint64_t address, struct call_site *site)
{
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    const size_t count = module_scopes(module, address - 1, scopes);

    for (size_t i = 0; i + 1 < count; i++)
        DIE_FOREACH_CHILD (child, &scopes[i])
            if (read_site(&child, site) && site->return_address == address)
                return true;
    return false;
}

Dwarf_Attribute *call_argument_value(Dwarf_Die *argument, Dwarf_Attribute *attribute)
{
    return either(argument, DW_AT_call_value, DW_AT_GNU_call_site_value, attribute);
}

Dwarf_Attribute *call_target(struct call_site *site, Dwarf_Attribute *attribute)
{
    return either(&site->die, DW_AT_call_target, DW_AT_GNU_call_site_target, attribute);
}
