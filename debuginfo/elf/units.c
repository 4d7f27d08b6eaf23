/* From an address to its unit, and to the functions and blocks around it. */
#include "debuginfo/elf/units.h"

#include <dwarf.h>
#include <string.h>
#include <uthash.h>

#include "base/text.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/state.h"
#include "debuginfo/names.h"

enum { MAX_NESTING = 256, MAX_ORIGINS = 16 };

/* The functions of one unit, as ranges whose values are DIE offsets. */
struct unit_functions {
    const Dwarf_CU *unit;
    UT_array *ranges;
    UT_hash_handle hh;
};

struct units {
    UT_array *listed;  /* from .debug_aranges */
    UT_array *scanned; /* from every unit's own DIE, since clang lists none */
    struct unit_functions *functions;
};

static void units_free(void *data)
{
    struct units *units = data;
    struct unit_functions *functions = units->functions;

    HASH_CLEAR(hh, units->functions);
    while (functions) {
        AUTO_FREE struct unit_functions *done = functions;

        functions = done->hh.next;
        array_free(done->ranges);
    }
    array_free(units->listed);
    array_free(units->scanned);
    free(units);
}

static struct units *units_of(struct module *module)
{
    struct module_slot *slot = &module->parts[PART_UNITS];

    if (!slot->data)
        *slot = (struct module_slot){NEW(struct units), units_free};
    return slot->data;
}

static void add_die_ranges(Dwarf_Die *die, void *ranges)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, dwarf_dieoffset(die));
}

static UT_array *read_listed_ranges(Dwarf *dwarf)
{
    UT_array *ranges = ARRAY_NEW(struct range);
    Dwarf_Aranges *list;
    size_t count = 0;

    if (dwarf_getaranges(dwarf, &list, &count))
        return ranges;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;

        if (!dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &size, &unit))
            ranges_add(ranges, start, start + size, unit);
    }
    ranges_sort(ranges);
    return ranges;
}

static UT_array *scan_unit_ranges(Dwarf *dwarf)
{
    UT_array *ranges = ARRAY_NEW(struct range);
    Dwarf_Die unit;

    for (Dwarf_CU *cursor = NULL;
         !dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, &unit, NULL);)
        if (unit.addr)
            add_die_ranges(&unit, ranges);
    ranges_sort(ranges);
    return ranges;
}

bool module_line_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit)
{
    Dwarf *dwarf = module_dwarf(module);
    struct units *units = units_of(module);

    if (!dwarf)
        return false;
    if (!units->listed)
        units->listed = read_listed_ranges(dwarf);
    const struct range *range = ranges_find(units->listed, address);
    if (!range) {
        if (!units->scanned)
            units->scanned = scan_unit_ranges(dwarf);
        range = ranges_find(units->scanned, address);
    }
    return range && dwarf_offdie(dwarf, range->value, unit);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

uint64_t unit_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, attribute, &found), &number) ? 0 : number;
}

char *unit_file_path(Dwarf_Die *unit, const char *file)
{
    const char *directory = string_of(unit, DW_AT_comp_dir);

    if (file[0] == '/' || !directory || directory[0] != '/')
        return xstrdup(file);
    while (!strncmp(file, "./", 2))
        file += 2;
    return xasprintf("%s/%s", directory, file);
}

static bool is_special_file(const char *path)
{
    struct stat status;

    return !stat(path, &status) && !S_ISREG(status.st_mode);
}

/* libdw opens a .dwo itself, beside the module or where it was compiled, and would block on a
 * FIFO. */
static bool may_open_dwo(const struct module *module, Dwarf_Die *skeleton)
{
    const char *name =
        string_of(skeleton, DW_AT_dwo_name) ?: string_of(skeleton, DW_AT_GNU_dwo_name);

    if (!name)
        return false;
    AUTO_FREE char *compiled = unit_file_path(skeleton, name);
    AUTO_FREE char *beside =
        xasprintf("%.*s%s", (int)(basename(module->path) - module->path), module->path, name);
    return !is_special_file(compiled) && !is_special_file(beside);
}

static void resolve_skeleton(const struct module *module, Dwarf_Die *unit)
{
    Dwarf_Die split;
    uint8_t type;

    if (!dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) &&
        type == DW_UT_skeleton && may_open_dwo(module, unit) &&
        !dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr)
        *unit = split;
}

bool module_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit)
{
    if (!module_line_unit_at(module, address, unit))
        return false;
    resolve_skeleton(module, unit);
    return true;
}

bool module_next_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    do {
        if (dwarf_get_units(module_dwarf(module), *cursor, cursor, NULL, NULL, unit, NULL))
            return false;
    } while (!unit->addr); /* of a version that libdw does not know */
    resolve_skeleton(module, unit);
    return true;
}

static bool names_a_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type;
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

struct function_visitor {
    bool inlined;
    void (*visit)(Dwarf_Die *function, void *context);
    void *context;
};

static void visit_children(Dwarf_Die *parent, const struct function_visitor *visitor, int depth)
{
    Dwarf_Die die;

    if (depth > MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        const int tag = dwarf_tag(&die);
        const bool is_function =
            tag == DW_TAG_subprogram || (visitor->inlined && tag == DW_TAG_inlined_subroutine);

        if (is_function)
            visitor->visit(&die, visitor->context);
        if (is_function || is_block(tag) || names_a_scope(tag) || tag == DW_TAG_module)
            visit_children(&die, visitor, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

void unit_visit_functions(Dwarf_Die *unit, bool inlined,
                          void (*visit)(Dwarf_Die *function, void *context), void *context)
{
    visit_children(unit, &(struct function_visitor){inlined, visit, context}, 0);
}

static bool function_at(struct module *module, Dwarf_Die *unit, uint64_t address,
                        Dwarf_Die *function)
{
    struct units *units = units_of(module);
    struct unit_functions *functions;

    HASH_FIND_PTR(units->functions, &unit->cu, functions);
    if (!functions) {
        functions = NEW(struct unit_functions);
        functions->unit = unit->cu;
        functions->ranges = ARRAY_NEW(struct range);
        unit_visit_functions(unit, false, add_die_ranges, functions->ranges);
        ranges_sort(functions->ranges);
        HASH_ADD_PTR(units->functions, unit, functions);
    }
    const struct range *range = ranges_find(functions->ranges, address);
    return range && dwarf_offdie(dwarf_cu_getdwarf(unit->cu), range->value, function);
}

static bool inner_scope(Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner, int depth)
{
    Dwarf_Die die;

    if (depth > MAX_NESTING || dwarf_child(outer, &die))
        return false;
    do {
        const int tag = dwarf_tag(&die);

        if (!is_block(tag) && tag != DW_TAG_inlined_subroutine)
            continue;
        if (dwarf_haspc(&die, address) > 0) {
            *inner = die;
            return true;
        }
        /* A block with no addresses of its own may still hold some that have. */
        if (is_block(tag) && !dwarf_hasattr(&die, DW_AT_low_pc) &&
            !dwarf_hasattr(&die, DW_AT_ranges) && inner_scope(&die, address, inner, depth + 1))
            return true;
    } while (!dwarf_siblingof(&die, &die));
    return false;
}

size_t module_scopes(struct module *module, uint64_t address, Dwarf_Die scopes[MODULE_MAX_SCOPES])
{
    Dwarf_Die inward[MODULE_MAX_SCOPES];
    size_t count = 1;

    if (!module_unit_at(module, address, &inward[0]))
        return 0;
    if (function_at(module, &inward[0], address, &inward[1]))
        for (count = 2; count < MODULE_MAX_SCOPES; count++)
            if (!inner_scope(&inward[count - 1], address, &inward[count], 0))
                break;
    for (size_t i = 0; i < count; i++)
        scopes[i] = inward[count - 1 - i];
    return count;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;

    for (int i = 0; i < MAX_ORIGINS; i++)
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
             !dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &die))
            break;
    return die;
}

/* DIEs have no link to their parents, so this descends from the unit, by position. */
static void append_qualifiers(Dwarf_Die *declaration, UT_string *out)
{
    Dwarf_Die scope, next;

    if (!dwarf_diecu(declaration, &scope, NULL, NULL))
        return;
    const int language = dwarf_srclang(&scope);
    if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
        return;
    while (!dwarf_child(&scope, &scope)) {
        while (!dwarf_siblingof(&scope, &next) && next.addr <= declaration->addr)
            scope = next;
        if (scope.addr == declaration->addr)
            return;
        const char *name = dwarf_diename(&scope);
        if (dwarf_tag(&scope) == DW_TAG_namespace && !name)
            name = "(anonymous namespace)";
        if (names_a_scope(dwarf_tag(&scope)) && name)
            utstring_printf(out, "%s::", name);
    }
}

char *unit_function_name(Dwarf_Die *function)
{
    const char *linkage =
        string_of(function, DW_AT_linkage_name) ?: string_of(function, DW_AT_MIPS_linkage_name);
    const char *name = dwarf_diename(function);

    if (linkage)
        return name_demangle(linkage) ?: xstrdup(linkage);
    if (!name)
        return NULL;
    AUTO_TEXT(qualifiers);
    Dwarf_Die declaration = declaration_of(*function);
    append_qualifiers(&declaration, &qualifiers);
    return xasprintf("%s%s", utstring_body(&qualifiers), name);
}
