/* Finds the compilation unit, the function and the blocks that hold an address. */
#include "debuginfo/dwarf/units.h"

#include <dwarf.h>
#include <string.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/split.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/reader.h"

enum { MAX_NESTING = 256, MAX_OPENED_ALONE = 64 };

/* The functions of one unit, as ranges whose values are DIE offsets. */
struct unit_functions {
    const Dwarf_CU *unit;
    UT_array *ranges;
    UT_hash_handle hh;
};

struct units {
    /* The values of both are the offsets of the units' headers. */
    UT_array *listed;  /* from .debug_aranges */
    UT_array *scanned; /* from each unit's own DIE, since clang writes no .debug_aranges */
    struct unit_functions *functions;
    bool is_all_inflated;
    uint64_t last_opened; /* the offset of the unit that was opened last, plus 1 */
    unsigned opened_count;
};

static void functions_free(struct unit_functions *functions)
{
    array_free(functions->ranges);
    free(functions);
}

static void units_free(void *data)
{
    struct units *units = data;

    HASH_FREE(units->functions, functions_free);
    array_free(units->listed);
    array_free(units->scanned);
    free(units);
}

static struct units *units_of(struct module *module)
{
    struct cached_part *slot = &module->parts[PART_UNITS];

    if (!slot->data)
        *slot = (struct cached_part){NEW(struct units), units_free};
    return slot->data;
}

static void add_ranges(UT_array *ranges, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, value);
}

static void add_function(Dwarf_Die *function, void *ranges)
{
    add_ranges(ranges, function, dwarf_dieoffset(function));
}

static void inflate_all(struct module *module)
{
    if (!TAKE_AS(units_of(module)->is_all_inflated, true))
        image_contents(module_debug_image(module), ".debug_info", NULL);
}

bool module_next_line_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    if (!module_dwarf(module))
        return false;
    inflate_all(module);
    do {
        if (dwarf_get_units(module_dwarf(module), *cursor, cursor, NULL, NULL, unit, NULL))
            return false;
    } while (!unit->addr); /* of a version that libdw does not know */
    return true;
}

/* Reads .debug_aranges (DWARF 5, 6.1.2). libdw's reader would also read every unit's header, and so
 * need all of .debug_info inflated. */
static UT_array *read_listed_ranges(struct image *image)
{
    struct reader sets =
        reader_of(image_contents(image, ".debug_aranges", NULL), image->big_endian);
    UT_array *ranges = ARRAY_NEW(struct range);
    const size_t word = image->word_size;
    uint8_t offset_size;

    while (reader_has_more(&sets)) {
        const uint8_t *start = sets.at;
        struct reader set = reader_unit(&sets, &offset_size);

        reader_take(&set, 2); /* its version */
        const uint64_t unit = reader_unsigned(&set, offset_size);
        reader_take(&set, 2); /* the sizes of an address and a segment */
        reader_take(&set, -((uintptr_t)set.at - (uintptr_t)start) % (2 * word));
        while (reader_has_more(&set)) {
            const uint64_t address = reader_unsigned(&set, word);

            ranges_add(ranges, address, address + reader_unsigned(&set, word), unit);
        }
    }
    ranges_sort(ranges);
    return ranges;
}

static UT_array *scan_unit_ranges(struct module *module)
{
    UT_array *ranges = ARRAY_NEW(struct range);
    Dwarf_Die unit;

    for (Dwarf_CU *cursor = NULL; module_next_line_unit(module, &cursor, &unit);)
        add_ranges(ranges, &unit, dwarf_dieoffset(&unit) - dwarf_cuoffset(&unit));
    ranges_sort(ranges);
    return ranges;
}

static bool refers_to_others(Dwarf_Die *unit)
{
    Dwarf_Abbrev *abbreviation;
    size_t length;
    unsigned form;

    for (Dwarf_Off at = 0;
         (abbreviation = dwarf_getabbrev(unit, at, &length)) && abbreviation != DWARF_END_ABBREV;
         at += length)
        for (size_t i = 0; !dwarf_getabbrevattr(abbreviation, i, NULL, &form, NULL); i++)
            if (form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_indirect)
                return true;
    return false;
}

/* Opens a unit, and inflates only as much of .debug_info as that takes. Nearly every stack ends in
 * one of the C library's first units, so this usually saves inflating the rest. */
static bool open_unit(struct module *module, uint64_t offset, Dwarf_Die *unit)
{
    enum { LONGEST_HEADER = 64 };
    struct units *units = units_of(module);
    const bool is_partial = !units->is_all_inflated && offset + 1 != units->last_opened;
    struct image *image = module_debug_image(module);
    Dwarf *dwarf = module_dwarf(module);
    size_t header_size;
    Dwarf_Off end;

    if (is_partial)
        image_prefix(image, ".debug_info", offset + LONGEST_HEADER);
    if (dwarf_next_unit(dwarf, offset, &end, &header_size, NULL, NULL, NULL, NULL, NULL, NULL))
        return false;
    if (is_partial)
        image_prefix(image, ".debug_info", end);
    if (!dwarf_offdie(dwarf, offset + header_size, unit))
        return false;
    if (is_partial && (refers_to_others(unit) || ++units->opened_count > MAX_OPENED_ALONE))
        inflate_all(module);
    units->last_opened = offset + 1;
    return true;
}

bool module_line_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit)
{
    struct units *units = units_of(module);

    if (!module_dwarf(module) || !image_is_code(module->image, address))
        return false;
    if (!units->listed)
        units->listed = read_listed_ranges(module_debug_image(module));

    const struct range *range = ranges_find(units->listed, address);
    if (!range) {
        if (!units->scanned)
            units->scanned = scan_unit_ranges(module);
        range = ranges_find(units->scanned, address);
    }
    return range && open_unit(module, range->value, unit);
}

char *unit_file_path(Dwarf_Die *unit, const char *file)
{
    const char *directory = die_string(unit, DW_AT_comp_dir);

    if (file[0] == '/' || !directory || directory[0] != '/')
        return xstrdup(file);
    while (!strncmp(file, "./", 2))
        file += 2;
    return xasprintf("%s/%s", directory, file);
}

/* With split DWARF, this gives the full unit and not its skeleton. */
static bool module_unit_at(struct module *module, uint64_t address, Dwarf_Die *unit)
{
    if (!module_line_unit_at(module, address, unit))
        return false;
    split_unit_resolve(module, unit);
    return true;
}

bool module_next_unit(struct module *module, Dwarf_CU **cursor, Dwarf_Die *unit)
{
    if (!module_next_line_unit(module, cursor, unit))
        return false;
    split_unit_resolve(module, unit);
    return true;
}

static bool is_block(int tag)
{
    return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

struct function_visitor {
    void (*visit)(Dwarf_Die *function, void *context);
    void *context;
};

/* Calls that are inlined into a discarded function have addresses counted from 0, which can overlap
 * real code, so they are skipped. The function's children are still visited, since the methods of a
 * local class may have been kept. */
static void visit_children(Dwarf_Die *parent, bool in_code, bool inlined,
                           const struct function_visitor *visitor, int depth)
{
    uint64_t entry;

    if (depth > MAX_NESTING)
        return;
    DIE_FOREACH_CHILD (die, parent) {
        const int tag = dwarf_tag(&die);
        const bool is_function = tag == DW_TAG_subprogram;
        const bool is_call = inlined && in_code && tag == DW_TAG_inlined_subroutine;

        if (is_function || is_call)
            visitor->visit(&die, visitor->context);
        if (is_function || is_call || is_block(tag) || tag_is_namespace(tag) || tag_is_struct(tag))
            visit_children(&die, inlined && is_function ? function_entry(&die, &entry) : in_code,
                           inlined, visitor, depth + 1);
    }
}

void unit_visit_functions(Dwarf_Die *unit, bool inlined,
                          void (*visit)(Dwarf_Die *function, void *context), void *context)
{
    visit_children(unit, false, inlined, &(struct function_visitor){visit, context}, 0);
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
        unit_visit_functions(unit, false, add_function, functions->ranges);
        ranges_sort(functions->ranges);
        HASH_ADD_PTR(units->functions, unit, functions);
    }
    const struct range *range = ranges_find(functions->ranges, address);
    return range && dwarf_offdie(dwarf_cu_getdwarf(unit->cu), range->value, function);
}

static bool inner_scope(Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner, int depth)
{
    if (depth > MAX_NESTING)
        return false;
    DIE_FOREACH_CHILD (die, outer) {
        const int tag = dwarf_tag(&die);

        if (!is_block(tag) && tag != DW_TAG_inlined_subroutine)
            continue;
        if (dwarf_haspc(&die, address) > 0) {
            *inner = die;
            return true;
        }
        /* A block without addresses of its own may still contain blocks that have some. */
        if (is_block(tag) && !die_has_code(&die) && inner_scope(&die, address, inner, depth + 1))
            return true;
    }
    return false;
}

bool module_function_at(struct module *module, uint64_t address, Dwarf_Die *function)
{
    Dwarf_Die unit;

    return module_unit_at(module, address, &unit) && function_at(module, &unit, address, function);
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

bool module_has_language(struct module *module, enum language language)
{
    Dwarf_Die unit;

    if (!TAKE_AS(module->languages, module->languages | 1u << LANGUAGE_UNSTATED))
        for (Dwarf_CU *cursor = NULL; module_next_unit(module, &cursor, &unit);)
            module->languages |= 1u << die_language(&unit);
    return module->languages & 1u << language;
}
