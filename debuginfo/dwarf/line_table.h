/* Reads the line table of a compilation unit. Addresses are those in the file. The module owns the
 * tables and their strings. */
#pragma once

#include "debuginfo/elf/module.h"

struct line_row {
    uint64_t address;
    uint32_t line;
    uint32_t file : 28;
    bool is_statement : 1, ends_prologue : 1, has_discriminator : 1;
    bool is_end : 1; /* it only marks the end of a sequence */
};

struct line_table;

/* The table of `unit`, or of the unit that holds `address`. NULL if there is none. With split
 * DWARF, pass the skeleton unit. */
struct line_table *line_table_of(struct module *module, Dwarf_Die *unit);
struct line_table *line_table_at(struct module *module, uint64_t address);

size_t line_table_file_count(const struct line_table *table);
/* A file's name without its directory. "" if there is no such file. */
const char *line_table_file_name(const struct line_table *table, uint64_t file);
/* A file's path, which is absolute if the debug info allows. NULL if there is no such file. */
const char *line_table_file_path(struct line_table *table, uint64_t file);

/* Sets `*rows` to the rows in address order, without those of discarded code, and returns their
 * count. The last row has `is_end` set. */
size_t line_table_rows(struct line_table *table, const struct line_row **rows);
/* The last row at or before `address`, or NULL if no row covers it. */
const struct line_row *line_table_find(struct line_table *table, uint64_t address);
