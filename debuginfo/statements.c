/* Rows of the line table, and inlined calls, around an address. */
#include "debuginfo/statements.h"

#include <dwarf.h>
#include <string.h>

#include "debuginfo/elf/entry.h"
#include "debuginfo/elf/state.h"
#include "debuginfo/elf/units.h"
#include "debuginfo/symbols.h"

struct table {
    Dwarf_Lines *rows;
    size_t count;
    uint64_t bias;
};

struct table_row {
    uint64_t address;
    const char *file;
    int line;
    unsigned discriminator;
    bool is_statement, is_end;
};

static struct table_row row_at(const struct table *table, size_t index)
{
    Dwarf_Line *line = dwarf_onesrcline(table->rows, index);
    struct table_row row = {.file = dwarf_linesrc(line, NULL, NULL) ?: ""};

    dwarf_lineaddr(line, &row.address);
    dwarf_lineno(line, &row.line);
    dwarf_linediscriminator(line, &row.discriminator);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineendsequence(line, &row.is_end);
    row.address += table->bias;
    return row;
}

/* Sets `*index` to the last row at or before `pc`. */
static bool find_row(struct space *space, uint64_t pc, struct table *table, size_t *index)
{
    struct loaded_module loaded;
    Dwarf_Die unit;
    size_t low = 0;

    if (!space_module_at(space, pc, &loaded) ||
        !module_line_unit_at(loaded.module, pc - loaded.bias, &unit) ||
        dwarf_getsrclines(&unit, &table->rows, &table->count))
        return false;
    table->bias = loaded.bias;
    for (size_t high = table->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (row_at(table, middle).address <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low - 1;
    return low && !row_at(table, *index).is_end;
}

static bool same_line(const struct table_row *a, const struct table_row *b)
{
    return a->line == b->line && !strcmp(a->file, b->file);
}

/* The row that speaks for an address: of those that start a statement there, the last. One that is
 * followed by another file's row belongs to inlined code that has just ended. */
static size_t leading_row(const struct table *table, size_t last)
{
    const struct table_row final = row_at(table, last);

    for (size_t i = last + 1; i-- > 0;) {
        const struct table_row row = row_at(table, i);

        if (row.address != final.address || row.is_end || strcmp(row.file, final.file) != 0)
            break;
        if (row.is_statement && row.line)
            return i;
    }
    return last;
}

/* Discriminators split a line into blocks for profilers, and start no statement. */
static bool continues_line(const struct table *table, size_t index)
{
    const struct table_row row = row_at(table, index);

    for (size_t i = index + 1; i-- > 0;) {
        const struct table_row earlier = row_at(table, i);

        if (earlier.is_end || !same_line(&earlier, &row))
            break;
        if (earlier.discriminator && index) {
            const struct table_row previous = row_at(table, index - 1);

            return previous.address < row.address && same_line(&previous, &row);
        }
    }
    return false;
}

bool statement_at(struct space *space, uint64_t pc, struct statement *statement)
{
    struct table table;
    size_t last;

    if (!find_row(space, pc, &table, &last))
        return false;
    /* Line 0 is code that clang cannot attribute. It counts with the line before it. */
    size_t index = leading_row(&table, last);
    while (index && !row_at(&table, index).line && !row_at(&table, index - 1).is_end)
        index--;
    const struct table_row row = row_at(&table, index);
    size_t first = index, next = last + 1;
    for (struct table_row other;
         first && !(other = row_at(&table, first - 1)).is_end && same_line(&other, &row);)
        first--;
    for (struct table_row other; next + 1 < table.count && !(other = row_at(&table, next)).is_end &&
                                 (!other.line || same_line(&other, &row));)
        next++;
    *statement = (struct statement){
        row_at(&table, first).address, next < table.count ? row_at(&table, next).address : pc + 1,
        row.file, row.line,
        row.address == pc && row.is_statement && !continues_line(&table, index)};
    return row.line > 0;
}

unsigned statement_line_from(struct space *space, uint64_t pc, const char *file, unsigned wanted)
{
    struct table table;
    unsigned best = 0;
    size_t last;

    if (!find_row(space, pc, &table, &last))
        return 0;
    for (size_t i = last + 1; i-- > 0;) {
        const struct table_row row = row_at(&table, i);

        if (row.address != pc || row.is_end)
            break;
        if (row.is_statement && (unsigned)row.line >= wanted &&
            (!best || (unsigned)row.line < best) && !strcmp(basename(row.file), basename(file)))
            best = row.line;
    }
    return best;
}

void nesting_at(struct space *space, uint64_t pc, struct nesting *nesting)
{
    struct loaded_module loaded = {0};
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    const size_t count = space_module_at(space, pc, &loaded)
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

uint64_t statement_past_prologue(struct space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return space_module_at(space, pc, &loaded)
               ? entry_past_prologue(loaded.module, pc - loaded.bias) + loaded.bias
               : pc;
}

bool statement_is_in_plt(struct space *space, uint64_t pc)
{
    struct loaded_module loaded;

    return space_module_at(space, pc, &loaded) && loaded.module->image &&
           image_is_stub(loaded.module->image, pc - loaded.bias);
}
