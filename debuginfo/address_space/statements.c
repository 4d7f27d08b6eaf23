/* Finds the source statement and the inlined calls at an address, for stepping by line. */
#include "debuginfo/address_space/statements.h"

#include <dwarf.h>
#include <string.h>

#include "debuginfo/address_space/symbols.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"

/* A position in a line table. */
struct place {
    struct line_table *table;
    /* The table's first row, and the last one at or before the address. */
    const struct line_row *first, *last;
    uint64_t bias;
};

static bool find_place(struct address_space *space, uint64_t pc, struct place *place)
{
    struct loaded_module loaded;

    if (!address_space_module_at(space, pc, &loaded) ||
        !(place->table = line_table_at(loaded.module, pc - loaded.bias)))
        return false;
    line_table_rows(place->table, &place->first);
    place->bias = loaded.bias;
    place->last = line_table_find(place->table, pc - loaded.bias);
    return place->last;
}

/* The previous row, or NULL at the start of a sequence. */
static const struct line_row *row_before(const struct place *place, const struct line_row *row)
{
    return row > place->first && !row[-1].is_end ? row - 1 : NULL;
}

static const char *file_of(const struct place *place, const struct line_row *row)
{
    return line_table_file_path(place->table, row->file) ?: "";
}

static bool same_file(const struct place *place, const struct line_row *a, const struct line_row *b)
{
    return !strcmp(file_of(place, a), file_of(place, b));
}

/* `a` may be NULL. */
static bool same_line(const struct place *place, const struct line_row *a, const struct line_row *b)
{
    return a && a->line == b->line && same_file(place, a, b);
}

/* Several rows can share an address. This chooses the last of them that starts a statement. A row
 * that is followed by one of another file is skipped, since it belongs to inlined code that has
 * just ended. */
static const struct line_row *leading_row(const struct place *place)
{
    for (const struct line_row *row = place->last;
         row && row->address == place->last->address && same_file(place, row, place->last);
         row = row_before(place, row))
        if (row->is_statement && row->line)
            return row;
    return place->last;
}

/* Whether the row only continues the line before it. Discriminators split a line into blocks for
 * profilers, and such a block starts no new statement. */
static bool continues_line(const struct place *place, const struct line_row *row)
{
    const struct line_row *previous = row_before(place, row);

    for (const struct line_row *earlier = row; same_line(place, earlier, row);
         earlier = row_before(place, earlier))
        if (earlier->has_discriminator)
            return same_line(place, previous, row) && previous->address < row->address;
    return false;
}

bool statement_at(struct address_space *space, uint64_t pc, struct statement *statement)
{
    struct place place;

    if (!find_place(space, pc, &place))
        return false;

    /* clang gives line 0 to code that it cannot attribute to a line. That code counts as part of
     * the line before it. */
    const struct line_row *row = leading_row(&place), *next = place.last + 1;
    while (!row->line && row_before(&place, row))
        row--;

    const struct line_row *first = row;
    while (same_line(&place, row_before(&place, first), row))
        first--;
    while (!next->is_end && (!next->line || same_line(&place, next, row)))
        next++;
    *statement = (struct statement){
        first->address + place.bias, next->address + place.bias, file_of(&place, row), row->line,
        row->address + place.bias == pc && row->is_statement && !continues_line(&place, row)};
    return row->line;
}

unsigned statement_line_from(struct address_space *space, uint64_t pc, const char *file,
                             unsigned wanted)
{
    struct place place;
    unsigned best = 0;

    if (!find_place(space, pc, &place))
        return 0;
    for (const struct line_row *row = place.last; row && row->address + place.bias == pc;
         row = row_before(&place, row))
        if (row->is_statement && row->line >= wanted && (!best || row->line < best) &&
            !strcmp(line_table_file_name(place.table, row->file), basename(file)))
            best = row->line;
    return best;
}

void nesting_at(struct address_space *space, uint64_t pc, struct nesting *nesting)
{
    struct loaded_module loaded = {0};
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    const size_t count = address_space_module_at(space, pc, &loaded)
                             ? module_scopes(loaded.module, pc - loaded.bias, scopes)
                             : 0;
    struct symbol symbol;
    uint64_t entry;

    nesting->count = 1;
    nesting->entered = 0;
    if (count < 2) {
        nesting->calls[0] = symbols_at(space, pc, &symbol) ? symbol.name : NULL;
        return;
    }
    nesting->calls[0] = scopes[count - 2].addr;
    for (size_t i = count - 2; i-- > 0;)
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) {
            Dwarf_Addr base, start, end;
            const bool starts =
                (function_entry(&scopes[i], &entry) && entry + loaded.bias == pc) ||
                (dwarf_ranges(&scopes[i], 0, &base, &start, &end) > 0 && start + loaded.bias == pc);

            nesting->entered = starts ? nesting->entered + 1 : 0;
            nesting->calls[nesting->count++] = scopes[i].addr;
        }
}

size_t nesting_shared(const struct nesting *a, const struct nesting *b)
{
    size_t shared = 0;

    while (shared < MIN(a->count, b->count) && a->calls[shared] == b->calls[shared])
        shared++;
    return shared;
}

uint64_t statement_past_prologue(struct address_space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return address_space_module_at(space, pc, &loaded)
               ? entry_past_prologue(loaded.module, pc - loaded.bias) + loaded.bias
               : pc;
}

bool statement_is_in_plt(struct address_space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return address_space_module_at(space, pc, &loaded) && loaded.module->image &&
           image_is_stub(loaded.module->image, pc - loaded.bias);
}
