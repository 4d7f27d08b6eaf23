/* A unit's line table. Addresses are the file's own. */
#pragma once

#include "debuginfo/elf/module.h"

struct line_row {
    uint64_t address;
    uint32_t line;
    uint32_t file : 28;
    bool is_statement : 1, ends_prologue : 1, has_discriminator : 1;
    bool is_end : 1; /* it only says where the row before it ends */
};

struct line_table;

/* `unit` is one of the main file: for split DWARF, the skeleton. NULL if it has no table. */
struct line_table *line_table_of(struct module *module, Dwarf_Die *unit);
struct line_table *line_table_at(struct module *module, uint64_t address);

size_t line_table_file_count(const struct line_table *table);
/* Without its directory. "" if there is no such file. */
const char *line_table_file_name(const struct line_table *table, uint64_t file);
/* Absolute where the debug info allows. NULL if there is no such file. */
const char *line_table_file_path(struct line_table *table, uint64_t file);

/* By address, and only those of code that the linker has kept. The last is an end. */
size_t line_table_rows(struct line_table *table, const struct line_row **rows);
/* The last row at or before `address`, or NULL if no row covers it. */
const struct line_row *line_table_find(struct line_table *table, uint64_t address);
