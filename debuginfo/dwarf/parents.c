/* Finds the parent of a DIE, and builds qualified names from that. A DIE has no link to its parent,
 * but DIEs are stored in order. So the search goes down from the unit, each time through the last
 * child that does not start after the wanted DIE. Stepping over a child can mean reading all of its
 * contents, so each list of children is cached. */
#include "debuginfo/dwarf/parents.h"

#include <dwarf.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/names/names.h"

enum { MAX_NESTING = 64 };

struct family {
    const void *parent;
    UT_array *children; /* the `addr` of each */
    UT_hash_handle hh;
};

static void family_free(struct family *family)
{
    array_free(family->children);
    free(family);
}

static void families_free(void *data)
{
    struct family *families = data;

    HASH_FREE(families, family_free);
}

static const UT_array *children_of(struct module *module, Dwarf_Die *parent)
{
    struct family *families = module->parts[PART_PARENTS].data, *family;

    HASH_FIND_PTR(families, &parent->addr, family);
    if (!family) {
        family = NEW(struct family);
        family->parent = parent->addr;
        family->children = ARRAY_NEW(void *);
        DIE_FOREACH_CHILD (child, parent)
            array_push(family->children, &child.addr);
        HASH_ADD_PTR(families, parent, family);
        module->parts[PART_PARENTS] = (struct module_slot){families, families_free};
    }
    return family->children;
}

bool die_parent(struct module *module, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < MAX_NESTING && parent->addr != die->addr; depth++) {
        const UT_array *list = children_of(module, parent);
        void *const *children = ARRAY_DATA(void *, list);
        size_t low = 0;

        for (size_t high = utarray_len(list); low < high;) {
            const size_t middle = (low + high) / 2;

            if (children[middle] <= die->addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low || children[low - 1] == die->addr)
            return low;
        *parent = (Dwarf_Die){.addr = children[low - 1], .cu = die->cu};
    }
    return false;
}

bool die_is_c(struct module *module, Dwarf_Die *die)
{
    const enum language language = die_language(die);
    Dwarf_Die parent;

    /* The partial units that dwz makes state no language. A DIE there is taken for C unless it is a
     * class or is nested in something. */
    if (language == LANGUAGE_UNSTATED)
        return dwarf_tag(die) != DW_TAG_class_type &&
               (!die_parent(module, die, &parent) || dwarf_tag(&parent) == DW_TAG_partial_unit);
    return language == LANGUAGE_C;
}

/* Builds the qualified name. An anonymous namespace is written as `anonymous`, or left out if that
 * is NULL. */
static char *qualify(struct module *module, Dwarf_Die *die, const char *anonymous)
{
    Dwarf_Die inner = die_origin(die), scope;
    char *name = xstrdup(dwarf_diename(&inner) ?: "");

    for (int depth = 0; depth < MAX_NESTING && die_parent(module, &inner, &scope); depth++) {
        inner = die_origin(&scope);

        const int tag = dwarf_tag(&inner);
        const char *outer = dwarf_diename(&inner) ?: tag == DW_TAG_namespace ? anonymous : NULL;
        if (outer && (tag_is_namespace(tag) || tag_is_struct(tag) ||
                      tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram)) {
            AUTO_FREE char *rest = name;

            name = xasprintf("%s::%s", outer, rest);
        }
    }
    return name;
}

char *die_qualified_name(struct module *module, Dwarf_Die *die)
{
    return qualify(module, die, NULL);
}

char *die_function_name(struct module *module, Dwarf_Die *function)
{
    const char *linkage = die_linkage_name(function), *name = dwarf_diename(function);
    Dwarf_Die origin = die_origin(function);

    if (linkage && die_language(&origin) != LANGUAGE_FORTRAN)
        return name_demangle(linkage, false) ?: xstrdup(linkage);
    if (!name)
        return NULL;
    return die_is_c(module, &origin) ? xstrdup(name)
                                     : qualify(module, function, "(anonymous namespace)");
}
