/* Questions about one DWARF entry. Attributes are also looked for in the entries that it completes
 * or is an instance of. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#define DIE_FOREACH_CHILD(child, parent)                                                           \
    for (Dwarf_Die child = die_first_child(parent); (child).addr; die_advance(&(child)))

/* Past the last child, `addr` is NULL. */
Dwarf_Die die_first_child(Dwarf_Die *parent);
void die_advance(Dwarf_Die *child);

bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target);
/* False if the attribute is missing, or no constant. */
bool die_number(Dwarf_Die *die, unsigned name, uint64_t *value);
/* 0 in that case. */
uint64_t die_constant(Dwarf_Die *die, unsigned name);
/* These give NULL if there is none. */
const char *die_string(Dwarf_Die *die, unsigned name);
const char *die_linkage_name(Dwarf_Die *die);
/* That, or else its own name, or else "". */
const char *die_symbol_name(Dwarf_Die *die);
/* Whether it only declares what is defined elsewhere. */
bool die_is_declaration(Dwarf_Die *die);
bool die_has_code(Dwarf_Die *die);
bool die_is_big_endian(Dwarf_Die *die);

enum language { LANGUAGE_UNSTATED, LANGUAGE_C, LANGUAGE_FORTRAN, LANGUAGE_OTHER };
enum language die_language(Dwarf_Die *die);

/* A class or a union too. */
bool tag_is_struct(int tag);
/* A module of Fortran too. */
bool tag_is_namespace(int tag);

/* Where a variable lies for the program's whole life: in the file's addresses, or its TLS block. */
bool die_static_address(Dwarf_Die *variable, uint64_t *address, bool *is_thread_local);
/* The first address in a location that is more than one: that of a split or encoded global. */
bool die_first_address(Dwarf_Die *variable, uint64_t *address);
/* The operand of an operation that holds or indexes an address or a TLS offset. */
bool die_operation_address(Dwarf_Attribute *attribute, const Dwarf_Op *op, uint64_t *address);

/* The entry that names it, and stands in its namespace or class. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* The source file of the unit that it was compiled in, or "". */
const char *die_unit_name(Dwarf_Die *die);
/* The compiler and its options, or "". */
const char *die_producer(Dwarf_Die *die);
/* The file that declares it, or NULL. */
const char *die_file(Dwarf_Die *die);
