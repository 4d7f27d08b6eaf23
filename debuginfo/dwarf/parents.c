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

struct child_list {
    const void *parent;
    UT_array *children; /* the `addr` of each */
    UT_hash_handle hh;
};

static void child_list_free(struct child_list *list)
{
    array_free(list->children);
    free(list);
}

static void child_lists_free(void *data)
{
    struct child_list *lists = data;

    HASH_FREE(lists, child_list_free);
}

static const UT_array *children_of(struct module *module, Dwarf_Die *parent)
{
    struct child_list *lists = module->parts[PART_PARENTS].data, *list;

    HASH_FIND_PTR(lists, &parent->addr, list);
    if (!list) {
        list = NEW(struct child_list);
        list->parent = parent->addr;
        list->children = ARRAY_NEW(void *);
        DIE_FOREACH_CHILD (child, parent)
            array_push(list->children, &child.addr);
        HASH_ADD_PTR(lists, parent, list);
        module->parts[PART_PARENTS] = (struct cached_part){lists, child_lists_free};
    }
    return list->children;
}

bool die_parent(struct module *module, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < MAX_NESTING && parent->addr != die->addr; depth++) {
        const UT_array *addresses = children_of(module, parent);
        void *const *children = ARRAY_DATA(void *, addresses);
        size_t low = 0;

        for (size_t high = utarray_len(addresses); low < high;) {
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
