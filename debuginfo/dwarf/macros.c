/* Builds tables of macros by replaying the #define and #undef lines of compilation units. */
#include "debuginfo/dwarf/macros.h"

#include <dwarf.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"

enum { MAX_IMPORT_DEPTH = 8 };

struct macro {
    const char *definition; /* NULL after an #undef */
    const void *unit;       /* the last one that defined it */
    bool is_ambiguous;
    UT_hash_handle hh;
};

struct imported {
    Dwarf_Word offset;
    UT_hash_handle hh;
};

struct macro_table {
    struct module *module;
    Dwarf_Die unit; /* its `addr` is NULL in the table of all units */
    uint64_t line;  /* the last line of the unit's own file that counts */
    bool is_read;
    struct macro *macros;
    struct imported *imports; /* units share the lists of their headers, which are read once */
};

struct macro_tables {
    bool has_macros;
    struct macro_table all, local;
};

struct reader {
    struct macro_table *table;
    Dwarf_Die *unit;
    int file_depth, import_depth;
};

static void table_clear(struct macro_table *table)
{
    HASH_FREE(table->macros, free);
    HASH_FREE(table->imports, free);
}

static void tables_free(void *data)
{
    struct macro_tables *tables = data;

    table_clear(&tables->all);
    table_clear(&tables->local);
    free(tables);
}

/* NULL if the module describes no macros. */
static struct macro_tables *tables_of(struct module *module)
{
    struct cached_part *part = &module->parts[PART_MACROS];
    struct image *image = module_dwarf(module) ? module_debug_image(module) : NULL;
    struct macro_tables *tables = part->data;

    if (!tables && image) {
        tables = NEW(struct macro_tables);
        tables->has_macros = image_contents(image, ".debug_macro", NULL).size ||
                             image_contents(image, ".debug_macinfo", NULL).size;
        *part = (struct cached_part){tables, tables_free};
    }
    return tables && tables->has_macros ? tables : NULL;
}

static bool has_macros(Dwarf_Die *unit)
{
    return dwarf_hasattr(unit, DW_AT_macros) || dwarf_hasattr(unit, DW_AT_GNU_macros) ||
           dwarf_hasattr(unit, DW_AT_macro_info);
}

static void note(const struct reader *reader, const char *text, bool is_defined)
{
    struct macro_table *table = reader->table;
    const size_t length = strcspn(text, " (");
    struct macro *macro;

    /* With no line to go by, a macro counts even if its unit undefines it later. */
    if (!is_defined && !table->unit.addr)
        return;
    HASH_FIND(hh, table->macros, text, length, macro);
    if (!macro) {
        macro = NEW(struct macro);
        HASH_ADD_KEYPTR(hh, table->macros, text, length, macro);
    } else if (!table->unit.addr &&
               (macro->unit != reader->unit->addr || reader->file_depth == 1)) {
        macro->is_ambiguous |= strcmp(macro->definition, text + length) != 0;
    }
    macro->definition = is_defined ? text + length : NULL;
    macro->unit = reader->unit->addr;
}

static int take_entry(Dwarf_Macro *entry, void *context);

static void import(const struct reader *outer, Dwarf_Word offset)
{
    struct reader reader = {outer->table, outer->unit, 2, outer->import_depth + 1};
    struct imported *seen;

    HASH_FIND(hh, reader.table->imports, &offset, sizeof offset, seen);
    if (seen || reader.import_depth > MAX_IMPORT_DEPTH)
        return;
    seen = NEW(struct imported);
    seen->offset = offset;
    HASH_ADD(hh, reader.table->imports, offset, sizeof offset, seen);
    dwarf_getmacros_off(dwarf_cu_getdwarf(reader.unit->cu), offset, take_entry, &reader,
                        DWARF_GETMACROS_START);
}

static int take_entry(Dwarf_Macro *entry, void *context)
{
    struct reader *reader = context;
    const char *text = NULL;
    Dwarf_Word first = 0;
    unsigned opcode = 0;

    dwarf_macro_opcode(entry, &opcode);
    if (opcode == DW_MACRO_end_file) {
        reader->file_depth--;
        return DWARF_CB_OK;
    }
    if (dwarf_macro_param1(entry, &first))
        return DWARF_CB_OK;
    if (opcode == DW_MACRO_import) {
        import(reader, first);
        return DWARF_CB_OK;
    }
    if (reader->file_depth == 1 && first > reader->table->line)
        return DWARF_CB_ABORT;
    if (opcode == DW_MACRO_start_file)
        reader->file_depth++;
    else if (!dwarf_macro_param2(entry, &first, &text) && text)
        note(reader, text,
             opcode == DW_MACRO_define || opcode == DW_MACRO_define_strp ||
                 opcode == DW_MACRO_define_strx || opcode == DW_MACRO_define_sup);
    return DWARF_CB_OK;
}

static void read_unit(struct macro_table *table, Dwarf_Die *unit)
{
    if (has_macros(unit))
        dwarf_getmacros(unit, take_entry, &(struct reader){table, .unit = unit},
                        DWARF_GETMACROS_START);
}

struct macro_table *macro_table_at(struct module *module, uint64_t address)
{
    struct macro_tables *tables = tables_of(module);
    uint64_t line = UINT64_MAX;
    Dwarf_Die unit;

    if (!tables || !module_line_unit_at(module, address, &unit) || !has_macros(&unit))
        return NULL;

    struct line_table *lines = line_table_at(module, address);
    const struct line_row *row = lines ? line_table_find(lines, address) : NULL;
    if (row &&
        !strcmp(line_table_file_name(lines, row->file), basename(dwarf_diename(&unit) ?: "")))
        line = row->line;
    if (tables->local.unit.addr != unit.addr || tables->local.line != line) {
        table_clear(&tables->local);
        tables->local = (struct macro_table){module, unit, .line = line};
    }
    return &tables->local;
}

struct macro_table *macro_table_of(struct module *module)
{
    struct macro_tables *tables = tables_of(module);

    if (tables && !tables->all.module)
        tables->all = (struct macro_table){module, .line = UINT64_MAX};
    return tables ? &tables->all : NULL;
}

const char *macro_table_find(struct macro_table *table, const char *name, bool *is_ambiguous)
{
    const struct macro *macro;
    Dwarf_Die unit;

    if (!table->is_read && table->unit.addr)
        read_unit(table, &table->unit);
    else if (!table->is_read)
        for (Dwarf_CU *cursor = NULL; module_next_line_unit(table->module, &cursor, &unit);)
            read_unit(table, &unit);
    table->is_read = true;
    HASH_FIND_STR(table->macros, name, macro);
    *is_ambiguous = macro && macro->is_ambiguous;
    return macro ? macro->definition : NULL;
}
