/* Reads SFrame, as binutils' "The SFrame Format" specifies it: a header, a table of functions, and
 * the rows of each function. A row gives only the CFA, the return address and the frame pointer. */
#include "debuginfo/unwind/sframe.h"

#include "debuginfo/elf/reader.h"

enum { MAGIC = 0xdee2, LAST_VERSION = 3, VERSION_1_REPEAT = 16, TABLE_ALIGNMENT = 8 };
enum { IS_SORTED = 1, STARTS_ARE_RELATIVE = 4 };
enum { FUNCTION_ADDRESS_SIZE = 0xf, FUNCTION_REPEATS = 0x10, FUNCTION_IS_SIGNAL_FRAME = 0x80 };
enum { KIND_MASK = 0x1f, KIND_DEFAULT = 0, KIND_FLEXIBLE = 1 };
enum { ROW_BASE_IS_SP = 1, CONTROL_HAS_REGISTER = 1, CONTROL_LOADS = 2, CONTROL_COLUMN_SHIFT = 3 };

struct table {
    const struct arch *arch;
    struct span section;
    uint64_t address;
    unsigned version, flags;
    int fixed_fp, fixed_return_address; /* offsets from the CFA, or 0 where rows give them */
    uint64_t function_count;
    uint64_t functions, rows, end; /* offsets in the section */
};

struct function {
    uint64_t start, size, row_count;
    unsigned info, kind, repeat;
    struct reader rows;
};

/* The data words of one row. */
struct words {
    struct reader reader;
    unsigned info;
    size_t size;
};

static struct reader reader_at(const struct table *table, uint64_t offset)
{
    struct reader reader = reader_of(table->section, table->arch->big_endian);

    reader_take(&reader, offset);
    return reader;
}

static bool read_header(struct table *table)
{
    struct reader reader = reader_at(table, 0);
    const unsigned magic = reader_unsigned(&reader, 2);

    table->version = reader_unsigned(&reader, 1);
    table->flags = reader_unsigned(&reader, 1);
    const unsigned abi = reader_unsigned(&reader, 1);
    table->fixed_fp = (int)reader_signed(&reader, 1);
    table->fixed_return_address = (int)reader_signed(&reader, 1);
    const size_t auxiliary = reader_unsigned(&reader, 1);
    table->function_count = reader_unsigned(&reader, 4);
    reader_take(&reader, 4); /* the count of all rows */
    const uint64_t rows_size = reader_unsigned(&reader, 4);
    table->functions = reader_unsigned(&reader, 4);
    table->rows = reader_unsigned(&reader, 4);
    reader_take(&reader, auxiliary);
    if (reader.failed)
        return false;
    table->functions += reader.at - table->section.bytes;
    table->rows += reader.at - table->section.bytes;
    table->end = table->rows + rows_size;
    return magic == MAGIC && table->version >= 1 && table->version <= LAST_VERSION && abi &&
           abi == table->arch->sframe.number;
}

static bool read_function(const struct table *table, uint64_t index, struct function *function)
{
    static const uint8_t entry_sizes[LAST_VERSION + 1] = {[1] = 17, [2] = 20, [3] = 16};
    const uint64_t offset = table->functions + index * entry_sizes[table->version];
    struct reader entry = reader_at(table, offset);

    /* The assembler writes each start address relative to its own field. A linker that knows SFrame
     * sorts the table and, unless it sets the flag, makes the addresses relative to the section. */
    const bool is_relative = (table->flags & STARTS_ARE_RELATIVE) || !(table->flags & IS_SORTED);

    function->start = table->address + (is_relative ? offset : 0) +
                      reader_signed(&entry, table->version < 3 ? 4 : 8);
    function->size = reader_unsigned(&entry, 4);
    function->rows = reader_at(table, table->rows + reader_unsigned(&entry, 4));
    /* In version 3, the remaining fields come just before the rows. */
    struct reader *rest = table->version < 3 ? &entry : &function->rows;
    function->row_count = reader_unsigned(rest, table->version < 3 ? 4 : 2);
    function->info = reader_unsigned(rest, 1);
    function->kind = table->version < 3 ? KIND_DEFAULT : reader_unsigned(rest, 1) & KIND_MASK;
    function->repeat = table->version < 2 ? VERSION_1_REPEAT : reader_unsigned(rest, 1);
    return !entry.failed;
}

static bool find_function(const struct table *table, uint64_t address, struct function *function)
{
    for (uint64_t low = 0, high = table->function_count; low < high;) {
        const uint64_t next = table->flags & IS_SORTED ? (low + high) / 2 : low;

        if (!read_function(table, next, function))
            break;
        if (address - function->start < function->size)
            return true;
        if ((table->flags & IS_SORTED) && address < function->start)
            high = next;
        else
            low = next + 1;
    }
    return false;
}

/* A linker that does not know SFrame concatenates the tables of the object files, so each is tried
 * in turn. */
static bool find_table(struct table *table, uint64_t address, struct function *function)
{
    while (read_header(table)) {
        if (find_function(table, address, function))
            return true;

        const uint64_t next = roundup(table->end, TABLE_ALIGNMENT);
        if ((table->flags & IS_SORTED) || next >= table->section.size)
            break;
        table->section = (struct span){table->section.bytes + next, table->section.size - next};
        table->address += next;
    }
    return false;
}

static bool find_words(struct function *function, uint64_t address, struct words *words)
{
    const unsigned size_code = function->info & FUNCTION_ADDRESS_SIZE;
    struct reader *rows = &function->rows;
    uint64_t offset = address - function->start;
    bool found = false;

    if (size_code > 2 || ((function->info & FUNCTION_REPEATS) && !function->repeat))
        return false;
    if (function->info & FUNCTION_REPEATS) /* as in a PLT */
        offset %= function->repeat;
    for (uint64_t i = 0; i < function->row_count && !rows->failed &&
                         reader_unsigned(rows, 1U << size_code) <= offset;
         i++) {
        words->info = reader_unsigned(rows, 1);
        words->size = 1U << (words->info >> 5 & 3);
        words->reader =
            reader_of(reader_take(rows, (words->info >> 1 & 0xf) * words->size), rows->big_endian);
        found = true;
    }
    return found && !rows->failed;
}

/* A register that a row leaves out, or pads with a zero, gets RULE_DEFAULT. An odd offset holds a
 * DWARF column instead, which is how s390x keeps a return address in a register. */
static struct rule read_default(const struct arch *arch, struct words *words)
{
    const int64_t word =
        reader_has_more(&words->reader) ? reader_signed(&words->reader, words->size) : 0;

    if (word & 1)
        return rule_of(RULE_VALUE, arch_register_by_dwarf(arch, (uint64_t)word >> 1), 0);
    return word ? rule_of(RULE_SAVED, BASE_CFA, word) : (struct rule){0};
}

static struct rule read_flexible(const struct arch *arch, struct words *words)
{
    const uint64_t control =
        reader_has_more(&words->reader) ? reader_unsigned(&words->reader, words->size) : 0;

    if (!control)
        return (struct rule){0};
    return rule_of(control & CONTROL_LOADS ? RULE_SAVED : RULE_VALUE,
                   control & CONTROL_HAS_REGISTER
                       ? arch_register_by_dwarf(arch, control >> CONTROL_COLUMN_SHIFT)
                       : BASE_CFA,
                   reader_signed(&words->reader, words->size));
}

static void read_rules(const struct table *table, unsigned kind, struct words *words,
                       struct row *row)
{
    const struct arch *arch = table->arch;
    struct rule *fp = &row->registers[arch->sframe.fp];

    if (kind == KIND_FLEXIBLE) {
        row->cfa = read_flexible(arch, words);
        row->return_address = read_flexible(arch, words);
        *fp = read_flexible(arch, words);
    } else {
        row->cfa = rule_of(RULE_VALUE, words->info & ROW_BASE_IS_SP ? arch->sp : arch->sframe.fp,
                           reader_signed(&words->reader, words->size));
        if (!table->fixed_return_address)
            row->return_address = read_default(arch, words);
        *fp = read_default(arch, words);
    }
    if (fp->kind == RULE_DEFAULT && table->fixed_fp)
        *fp = rule_of(RULE_SAVED, BASE_CFA, table->fixed_fp);
    if (row->return_address.kind == RULE_DEFAULT)
        row->return_address = table->fixed_return_address
                                  ? rule_of(RULE_SAVED, BASE_CFA, table->fixed_return_address)
                                  : rule_of(RULE_VALUE, arch->link, 0);
}

bool sframe_row(const struct arch *arch, struct span section, uint64_t section_address,
                uint64_t address, struct row *row)
{
    struct table table = {.arch = arch, .section = section, .address = section_address};
    struct function function;
    struct words words;

    if (!find_table(&table, address, &function) || function.kind > KIND_FLEXIBLE ||
        !find_words(&function, address, &words))
        return false;
    row_begin_partial(arch, row);
    row->is_signal_frame = table.version >= 3 && (function.info & FUNCTION_IS_SIGNAL_FRAME);
    if (!reader_has_more(&words.reader)) {
        row->return_address.kind = RULE_UNDEFINED;
        return !row->is_signal_frame; /* SFrame can mark a signal frame, but cannot describe it */
    }
    read_rules(&table, function.kind, &words, row);
    return !words.reader.failed && row->cfa.kind != RULE_DEFAULT && row->cfa.base != BASE_CFA;
}
