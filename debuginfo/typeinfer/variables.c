/* Reads the locations of a function's variables, as far as they are a register or an offset from
 * one. */
#include "debuginfo/typeinfer/variables.h"

#include <dwarf.h>

#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"

enum { MAX_NESTING = 256 };

struct reader {
    const struct arch *arch;
    struct name_index *name_index;
    int frame_base; /* a register, the CFA, or REGISTER_NONE */
    int64_t frame_offset;
    UT_array *locations;
    bool is_untracked;
};

/* Reads an operation that names a register, or an offset from one. */
static bool read_base(const struct reader *reader, const Dwarf_Op *op,
                      struct variable_location *location)
{
    const struct arch *arch = reader->arch;

    location->kind = LOCATION_MEMORY;
    location->offset = 0;
    if (op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)) {
        location->kind = LOCATION_VALUE;
        location->base = arch_register_by_dwarf(
            arch, op->atom == DW_OP_regx ? op->number : (unsigned)op->atom - DW_OP_reg0);
    } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        location->base = arch_register_by_dwarf(arch, op->atom - DW_OP_breg0);
        location->offset = op->number;
    } else if (op->atom == DW_OP_fbreg) {
        location->base = reader->frame_base;
        location->offset = reader->frame_offset + op->number;
    } else {
        location->base = op->atom == DW_OP_call_frame_cfa ? LOCATION_CFA : REGISTER_NONE;
    }
    return location->base != REGISTER_NONE;
}

static bool read_piece(const struct reader *reader, const Dwarf_Op *ops, size_t count,
                       struct variable_location *location)
{
    if (!count || !read_base(reader, ops, location))
        return false;
    if (count == 2 && ops[1].atom == DW_OP_stack_value && location->base != LOCATION_CFA) {
        location->kind = LOCATION_VALUE;
        return true;
    }
    return count == 1;
}

static void add_location(const struct reader *reader, struct variable_location *location)
{
    if (reader->is_untracked && location->kind == LOCATION_VALUE) {
        if (!location->is_outermost)
            return;
        location->kind = LOCATION_HOME;
    }
    array_push(reader->locations, location);
}

static void add_pieces(const struct reader *reader, const Dwarf_Op *ops, size_t count,
                       struct variable_location location)
{
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && ops[end].atom != DW_OP_piece; end++)
            if (ops[end].atom == DW_OP_bit_piece)
                return;
        location.piece_size = end < count ? ops[end].number : location.type->size;
        if (read_piece(reader, ops + first, end - first, &location))
            add_location(reader, &location);
        location.piece_offset += location.piece_size;
    }
}

static void add_variable(const struct reader *reader, Dwarf_Die *variable, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(variable, DW_AT_location, &attribute))
        return;
    struct variable_location location = {.type = type_of(reader->name_index, variable),
                                         .name = dwarf_diename(variable),
                                         .is_outermost = dwarf_tag(scope) == DW_TAG_subprogram};
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
        location.has_fixed_place = end == UINT64_MAX;
        if (location.has_fixed_place) {
            for (ptrdiff_t next = 0;
                 (next = dwarf_ranges(scope, next, &base, &location.start, &location.end)) > 0;)
                add_pieces(reader, ops, count, location);
            return;
        }
        /* gcc gives an empty range to a location that holds only between two instructions. */
        location.start = start;
        location.end = MAX(end, start + 1);
        add_pieces(reader, ops, count, location);
    }
}

/* `scope` is the innermost enclosing DIE that has addresses. */
static void read_children(const struct reader *reader, Dwarf_Die *parent, Dwarf_Die *scope,
                          int nesting)
{
    DIE_FOREACH_CHILD (child, parent) {
        const int tag = dwarf_tag(&child);

        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
            add_variable(reader, &child, scope);
        } else if (nesting < MAX_NESTING &&
                   (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                    tag == DW_TAG_GNU_formal_parameter_pack)) {
            read_children(reader, &child, die_has_code(&child) ? &child : scope, nesting + 1);
        }
    }
}

size_t variables_word_parameters(const struct arch *arch, struct name_index *name_index,
                                 Dwarf_Die *function, const struct type **types, size_t most)
{
    size_t count = 0;

    /* The positions are unknown for a clone, which may have dropped parameters, and for a function
     * that returns a struct through a hidden one. */
    if (dwarf_hasattr(function, DW_AT_abstract_origin) ||
        type_of(name_index, function)->kind == TYPE_STRUCT)
        return 0;
    DIE_FOREACH_CHILD (child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;

        const struct type *type = type_of(name_index, &child);
        if (count == most || type->kind < TYPE_INTEGER || type->kind > TYPE_REFERENCE ||
            type->size > arch->word_size)
            break;
        types[count++] = type;
    }
    return count;
}

/* Adds the registers in which the calling convention passes the parameters. */
static void add_arguments(const struct reader *reader, Dwarf_Die *function)
{
    const struct arch *arch = reader->arch;
    const struct type *types[ARCH_MAX_REGISTERS];
    uint64_t entry;
    const size_t count =
        function_entry(function, &entry)
            ? variables_word_parameters(arch, reader->name_index, function, types, COUNT_OF(types))
            : 0;

    for (size_t i = 0; i < count && arch->arguments[i] != REGISTER_NONE; i++)
        array_push(reader->locations,
                   &(struct variable_location){entry, entry + 1, LOCATION_VALUE, arch->arguments[i],
                                               .type = types[i], .piece_size = types[i]->size});
}

void variables_read(const struct arch *arch, struct module *module, Dwarf_Die *function,
                    UT_array *locations)
{
    struct reader reader = {arch,          name_index_of(module),
                            REGISTER_NONE, 0,
                            locations,     function_is_untracked(arch, function)};
    Dwarf_Attribute attribute;
    struct variable_location base;
    Dwarf_Op *ops;
    size_t count;

    module_load_locations(module);
    if (dwarf_attr(function, DW_AT_frame_base, &attribute) &&
        !dwarf_getlocation(&attribute, &ops, &count) && count == 1 &&
        read_base(&reader, ops, &base)) {
        reader.frame_base = base.base;
        reader.frame_offset = base.offset;
    }
    read_children(&reader, function, function, 0);
    if (reader.is_untracked)
        add_arguments(&reader, function);
}
