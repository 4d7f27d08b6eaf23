/* Reads the attributes of one DWARF debugging information entry (DIE). If the DIE lacks an
 * attribute, it is also looked for in the DIE's specification and abstract origin. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#define DIE_FOREACH_CHILD(child, parent)                                                           \
    for (Dwarf_Die child = die_first_child(parent); (child).addr; die_advance(&(child)))

/* Iterate over a DIE's children. After the last child, `addr` is NULL. */
Dwarf_Die die_first_child(Dwarf_Die *parent);
void die_advance(Dwarf_Die *child);

/* Finds the DIE that an attribute refers to. False if there is none. */
bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target);
/* Reads a constant. False if the attribute is missing or is not a constant. */
bool die_number(Dwarf_Die *die, unsigned name, uint64_t *value);
/* Like die_number, but returns 0 where that fails. */
uint64_t die_constant(Dwarf_Die *die, unsigned name);
/* These return NULL if the DIE has no such string. */
const char *die_string(Dwarf_Die *die, unsigned name);
const char *die_linkage_name(Dwarf_Die *die);
/* The linkage name, or else the plain name, or else "". */
const char *die_symbol_name(Dwarf_Die *die);
/* Whether it only declares what is defined elsewhere. */
bool die_is_declaration(Dwarf_Die *die);
bool die_has_code(Dwarf_Die *die);
bool die_is_big_endian(Dwarf_Die *die);

enum language {
    LANGUAGE_UNSTATED,
    LANGUAGE_C,
    LANGUAGE_FORTRAN,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_OTHER
};
enum language die_language(Dwarf_Die *die);

/* True for a struct, a class or a union. */
bool tag_is_struct(int tag);
/* True for a namespace or a Fortran module. */
bool tag_is_namespace(int tag);

/* Finds the fixed address of a static variable in the file, or the offset of a thread-local in its
 * module's TLS block. False for any other variable. */
bool die_static_address(Dwarf_Die *variable, uint64_t *address, bool *is_thread_local);
/* Finds the first address in a location expression. This identifies a global that the compiler has
 * split into pieces or stores in another form. */
bool die_first_address(Dwarf_Die *variable, uint64_t *address);
/* Reads the address or TLS offset that an operation holds, either directly or as an index into
 * .debug_addr. */
bool die_operation_address(Dwarf_Attribute *attribute, const Dwarf_Op *op, uint64_t *address);

/* Follows the links to specifications and abstract origins. The result is the DIE that has the
 * name, and that lies inside its namespace or class. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* The source file of the unit that it was compiled in, or "". */
const char *die_unit_name(Dwarf_Die *die);
/* The compiler's name and options, or "". */
const char *die_producer(Dwarf_Die *die);
/* The file that declares it, or NULL. */
const char *die_file(Dwarf_Die *die);
