/* Runs line number programs (DWARF 5, 6.2). libdw's reader will not do, because it sorts all rows
 * of a unit into one list. Linkers put the code that they discard at address 0, so its rows would
 * be mixed with those of the real code in the first pages of a position-independent file. */
#include "debuginfo/dwarf/line_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/ranges.h"
#include "debuginfo/elf/reader.h"

struct file {
    const char *name;
    uint64_t directory;
    char *path; /* NULL until asked for */
};

struct line_table {
    uint64_t offset;
    struct module *module;
    Dwarf_Die unit;
    UT_array *directories, *files; /* both of struct file */
    UT_array *rows;                /* NULL until asked for */

    uint8_t offset_size, address_step, line_range, first_special;
    int8_t line_base;
    bool starts_statements;
    struct span operand_counts;
    struct reader program;
    UT_hash_handle hh;
};

struct line_tables {
    struct span programs, line_strings, strings;
    struct line_table *tables;
};

static void table_free(struct line_table *table)
{
    ARRAY_FOREACH (const struct file, file, table->files)
        free(file->path);
    array_free(table->files);
    array_free(table->directories);
    array_free(table->rows);
    free(table);
}

static void tables_free(void *data)
{
    struct line_tables *all = data;

    HASH_FREE(all->tables, table_free);
    free(all);
}

static struct line_tables *tables_of(struct module *module)
{
    struct cached_part *slot = &module->parts[PART_LINES];
    struct image *image = module_debug_image(module);

    if (!slot->data) {
        const struct line_tables all = {image_contents(image, ".debug_line", NULL),
                                        image_contents(image, ".debug_line_str", NULL),
                                        image_contents(image, ".debug_str", NULL), NULL};

        *slot = (struct cached_part){xmemdup(&all, sizeof all), tables_free};
    }
    return slot->data;
}

/* Reads one field of a file or directory entry. A string is stored in `*text`, and a number is
 * returned. */
static uint64_t read_field(const struct line_table *table, struct reader *reader, uint64_t form,
                           const char **text)
{
    const struct line_tables *all = tables_of(table->module);

    switch (form) {
    case DW_FORM_string:
        *text = reader_string(reader);
        return 0;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        *text = span_string(form == DW_FORM_strp ? all->strings : all->line_strings,
                            reader_unsigned(reader, table->offset_size));
        return 0;
    case DW_FORM_udata:
        return reader_uleb(reader);
    case DW_FORM_data1:
    case DW_FORM_data2:
        return reader_unsigned(reader, form == DW_FORM_data1 ? 1 : 2);
    case DW_FORM_data4:
    case DW_FORM_data8:
        return reader_unsigned(reader, form == DW_FORM_data4 ? 4 : 8);
    case DW_FORM_data16:
    case DW_FORM_block:
        reader_take(reader, form == DW_FORM_block ? reader_uleb(reader) : 16);
        return 0;
    default:
        reader->failed = true;
        return 0;
    }
}

/* Reads a list of directories or files in version 5. It starts with the content type and form of
 * each field, and the entries follow. */
static void read_described_list(const struct line_table *table, struct reader *reader,
                                UT_array *list)
{
    const unsigned field_count = reader_unsigned(reader, 1);
    const struct reader format = *reader;

    for (unsigned i = 0; i < 2 * field_count; i++)
        reader_uleb(reader);
    for (uint64_t left = reader_uleb(reader); left && field_count && !reader->failed; left--) {
        struct reader fields = format;
        struct file file = {0};

        for (unsigned i = 0; i < field_count; i++) {
            const uint64_t meaning = reader_uleb(&fields);
            const char *text = NULL;
            const uint64_t number = read_field(table, reader, reader_uleb(&fields), &text);

            if (meaning == DW_LNCT_path)
                file.name = text;
            else if (meaning == DW_LNCT_directory_index)
                file.directory = number;
        }
        array_push(list, &file);
    }
}

/* Reads both lists in the format before version 5, where they are numbered from 1. */
static void read_fixed_lists(const struct line_table *table, struct reader *reader)
{
    Dwarf_Die unit = table->unit;
    struct file file = {0};

    array_push(table->files, &file);
    file.name = die_string(&unit, DW_AT_comp_dir);
    do
        array_push(table->directories, &file);
    while (*(file.name = reader_string(reader)));
    while (*(file.name = reader_string(reader))) {
        file.directory = reader_uleb(reader);
        reader_uleb(reader); /* its time */
        reader_uleb(reader); /* its size */
        array_push(table->files, &file);
    }
}

static void read_header(struct line_table *table, struct reader reader)
{
    reader_take(&reader, table->offset);
    table->program = reader_unit(&reader, &table->offset_size);

    const unsigned version = reader_unsigned(&table->program, 2);
    reader_take(&table->program, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    reader = reader_part(&table->program, reader_unsigned(&table->program, table->offset_size));
    table->address_step = reader_unsigned(&reader, 1);
    reader_take(&reader, version >= 4); /* operations per instruction: 1 on all our architectures */
    table->starts_statements = reader_unsigned(&reader, 1);
    table->line_base = (int8_t)reader_signed(&reader, 1);
    table->line_range = reader_unsigned(&reader, 1);
    table->first_special = reader_unsigned(&reader, 1);
    table->operand_counts = reader_take(&reader, table->first_special - 1);
    if (version >= 5) {
        read_described_list(table, &reader, table->directories);
        read_described_list(table, &reader, table->files);
    } else {
        read_fixed_lists(table, &reader);
    }
    table->program.failed |= reader.failed || version < 2 || version > 5 || !table->line_range;
}

struct line_table *line_table_of(struct module *module, Dwarf_Die *unit)
{
    struct line_tables *all = tables_of(module);
    struct line_table *table;
    uint64_t offset;

    if (!die_number(unit, DW_AT_stmt_list, &offset))
        return NULL;
    HASH_FIND(hh, all->tables, &offset, sizeof offset, table);
    if (!table) {
        table = NEW(struct line_table);
        *table = (struct line_table){offset, module, *unit, ARRAY_NEW(struct file),
                                     .files = ARRAY_NEW(struct file)};
        read_header(table, reader_of(all->programs, module->image->big_endian));
        HASH_ADD(hh, all->tables, offset, sizeof offset, table);
    }
    return table->program.failed ? NULL : table;
}

struct line_table *line_table_at(struct module *module, uint64_t address)
{
    Dwarf_Die unit;

    return module_line_unit_at(module, address, &unit) ? line_table_of(module, &unit) : NULL;
}

size_t line_table_file_count(const struct line_table *table)
{
    return utarray_len(table->files);
}

const char *line_table_file_name(const struct line_table *table, uint64_t file)
{
    const struct file *entry = utarray_eltptr(table->files, file);

    return entry && entry->name ? basename(entry->name) : "";
}

const char *line_table_file_path(struct line_table *table, uint64_t file)
{
    struct file *entry = utarray_eltptr(table->files, file);

    if (entry && entry->name && !entry->path) {
        const struct file *directory = utarray_eltptr(table->directories, entry->directory);
        AUTO_FREE char *joined = entry->name[0] == '/' || !directory || !directory->name
                                     ? xstrdup(entry->name)
                                     : xasprintf("%s/%s", directory->name, entry->name);

        entry->path = unit_file_path(&table->unit, joined);
    }
    return entry ? entry->path : NULL;
}

struct machine {
    const struct line_table *table;
    struct reader reader;
    struct line_row row;
    UT_array *rows;
    size_t first;        /* the index of the current sequence's first row */
    UT_array *sequences; /* struct range, whose values are the indexes of their first rows */
};

static void begin_sequence(struct machine *machine)
{
    machine->first = utarray_len(machine->rows);
    machine->row =
        (struct line_row){.line = 1, .file = 1, .is_statement = machine->table->starts_statements};
}

static void add_row(struct machine *machine)
{
    array_push(machine->rows, &machine->row);
    machine->row.ends_prologue = machine->row.has_discriminator = false;
}

static void end_sequence(struct machine *machine)
{
    machine->row.is_end = true;
    add_row(machine);

    const uint64_t start = ARRAY_DATA(struct line_row, machine->rows)[machine->first].address;
    if (image_is_code(machine->table->module->image, start))
        ranges_add(machine->sequences, start, machine->row.address, machine->first);
    begin_sequence(machine);
}

static void advance(struct machine *machine, unsigned special)
{
    const struct line_table *table = machine->table;

    machine->row.address +=
        (uint64_t)(special - table->first_special) / table->line_range * table->address_step;
}

static void run_extended(struct machine *machine)
{
    struct reader operands = reader_part(&machine->reader, reader_uleb(&machine->reader));
    const unsigned operation = reader_unsigned(&operands, 1);

    if (operation == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (operation == DW_LNE_set_address)
        machine->row.address = reader_unsigned(&operands, MIN(operands.end - operands.at, 8));
    else if (operation == DW_LNE_set_discriminator)
        machine->row.has_discriminator = reader_uleb(&operands);
}

static void run_standard(struct machine *machine, unsigned operation)
{
    struct reader *reader = &machine->reader;
    struct line_row *row = &machine->row;

    switch (operation) {
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->address += reader_uleb(reader) * machine->table->address_step;
        break;
    case DW_LNS_advance_line:
        row->line += (uint64_t)reader_sleb(reader);
        break;
    case DW_LNS_set_file:
        row->file = reader_uleb(reader);
        break;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        break;
    case DW_LNS_const_add_pc:
        advance(machine, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += reader_unsigned(reader, 2);
        break;
    case DW_LNS_set_prologue_end:
        row->ends_prologue = true;
        break;
    default:
        for (unsigned i = 0; i < machine->table->operand_counts.bytes[operation - 1]; i++)
            reader_uleb(reader);
    }
}

static void run(struct machine *machine)
{
    const struct line_table *table = machine->table;

    begin_sequence(machine);
    while (reader_has_more(&machine->reader)) {
        const unsigned operation = reader_unsigned(&machine->reader, 1);

        if (operation >= table->first_special) {
            advance(machine, operation);
            machine->row.line +=
                table->line_base + (operation - table->first_special) % table->line_range;
            add_row(machine);
        } else if (operation) {
            run_standard(machine, operation);
        } else {
            run_extended(machine);
        }
    }
}

/* Runs the program, and sorts its sequences by address. If the linker has folded identical
 * functions into one, only the first one's rows are kept. */
static void read_rows(struct line_table *table)
{
    AUTO(array_free) UT_array *rows = ARRAY_NEW(struct line_row);
    AUTO(array_free) UT_array *sequences = ARRAY_NEW(struct range);
    uint64_t done = 0;

    run(&(struct machine){table, table->program, .rows = rows, .sequences = sequences});
    ranges_sort(sequences);
    table->rows = ARRAY_NEW(struct line_row);
    ARRAY_FOREACH (const struct range, sequence, sequences) {
        if (sequence->start < done)
            continue;
        const struct line_row *row = ARRAY_DATA(const struct line_row, rows) + sequence->value;
        do
            array_push(table->rows, row);
        while (!row++->is_end);
        done = sequence->end;
    }
}

size_t line_table_rows(struct line_table *table, const struct line_row **rows)
{
    if (!table->rows)
        read_rows(table);
    *rows = ARRAY_DATA(const struct line_row, table->rows);
    return utarray_len(table->rows);
}

const struct line_row *line_table_find(struct line_table *table, uint64_t address)
{
    const struct line_row *rows;
    size_t low = 0;

    for (size_t high = line_table_rows(table, &rows); low < high;) {
        const size_t middle = (low + high) / 2;

        if (rows[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && !rows[low - 1].is_end ? &rows[low - 1] : NULL;
}
