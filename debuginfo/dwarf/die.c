/* Reads the attributes of one DWARF debugging information entry (DIE). */
#include "debuginfo/dwarf/die.h"

#include <dwarf.h>

#include "base/bytes.h"

enum { MAX_ORIGINS = 8 };

Dwarf_Die die_first_child(Dwarf_Die *parent)
{
    Dwarf_Die child;

    return dwarf_child(parent, &child) ? (Dwarf_Die){0} : child;
}

void die_advance(Dwarf_Die *child)
{
    if (dwarf_siblingof(child, child))
        child->addr = NULL;
}

bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

bool die_number(Dwarf_Die *die, unsigned name, uint64_t *value)
{
    Dwarf_Attribute attribute;

    return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value);
}

uint64_t die_constant(Dwarf_Die *die, unsigned name)
{
    uint64_t value;

    return die_number(die, name, &value) ? value : 0;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

const char *die_linkage_name(Dwarf_Die *die)
{
    return die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name);
}

const char *die_symbol_name(Dwarf_Die *die)
{
    return die_linkage_name(die) ?: dwarf_diename(die) ?: "";
}

bool die_is_declaration(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_declaration);
}

bool die_has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

enum language die_language(Dwarf_Die *die)
{
    enum { C17 = 0x2c, FORTRAN18 = 0x2d, C23 = 0x3e }; /* newer than dwarf.h */
    Dwarf_Die unit;

    switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
    case -1:
        return LANGUAGE_UNSTATED;
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case C17:
    case C23:
        return LANGUAGE_C;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case FORTRAN18:
        return LANGUAGE_FORTRAN;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_OTHER;
    }
}

bool tag_is_struct(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool tag_is_namespace(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

bool die_operation_address(Dwarf_Attribute *attribute, const Dwarf_Op *op, uint64_t *address)
{
    Dwarf_Attribute indexed;

    switch (op->atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
        *address = op->number;
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return !dwarf_getlocation_attr(attribute, op, &indexed) &&
               !dwarf_formaddr(&indexed, address);
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return !dwarf_getlocation_attr(attribute, op, &indexed) &&
               !dwarf_formudata(&indexed, address);
    default:
        return false;
    }
}

bool die_is_big_endian(Dwarf_Die *die)
{
    const char *ident = elf_getident(dwarf_getelf(dwarf_cu_getdwarf(die->cu)), NULL);

    return ident && ident[EI_DATA] == ELFDATA2MSB;
}

/* Reads a location that is a single DW_OP_addr without libdw's help. libdw keeps every expression
 * that it decodes, and a search by address would have it decode those of all variables. */
static bool read_plain_address(Dwarf_Die *variable, Dwarf_Attribute *location, uint64_t *address)
{
    Dwarf_Block block;
    uint8_t size;

    if (dwarf_formblock(location, &block) || !dwarf_diecu(variable, &(Dwarf_Die){0}, &size, NULL) ||
        size > sizeof *address || block.length != 1U + size || block.data[0] != DW_OP_addr)
        return false;
    *address = bytes_load(block.data + 1, size, die_is_big_endian(variable));
    return true;
}

bool die_static_address(Dwarf_Die *variable, uint64_t *address, bool *is_thread_local)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    *is_thread_local = false;
    if (!dwarf_attr(variable, DW_AT_location, &attribute))
        return false;
    if (read_plain_address(variable, &attribute, address))
        return *address;
    if (dwarf_getlocation(&attribute, &ops, &count) || !count ||
        !die_operation_address(&attribute, ops, address))
        return false;
    *is_thread_local = count == 2 && (ops[1].atom == DW_OP_form_tls_address ||
                                      ops[1].atom == DW_OP_GNU_push_tls_address);
    /* The linker gives address 0 to a variable that it has discarded. */
    if (*is_thread_local || !*address)
        return *is_thread_local;
    /* The compiler has merged several globals into one block. */
    if (count == 2 && ops[1].atom == DW_OP_plus_uconst) {
        *address += ops[1].number;
        return true;
    }
    return count == 1;
}

bool die_first_address(Dwarf_Die *variable, uint64_t *address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(variable, DW_AT_location, &attribute) ||
        dwarf_getlocation(&attribute, &ops, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (ops[i].atom == DW_OP_addr || ops[i].atom == DW_OP_addrx ||
            ops[i].atom == DW_OP_GNU_addr_index)
            /* A local whose value is some variable's address is not that variable. */
            return (i + 1 == count || ops[i + 1].atom != DW_OP_stack_value) &&
                   die_operation_address(&attribute, &ops[i], address) && *address;
    return false;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die, next;
    Dwarf_Attribute link;

    for (int i = 0; i < MAX_ORIGINS; i++) {
        if (!(dwarf_attr(&origin, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&origin, DW_AT_specification, &link) ||
              dwarf_attr(&origin, DW_AT_signature, &link)) ||
            !dwarf_formref_die(&link, &next))
            break;
        origin = next;
    }
    return origin;
}

const char *die_unit_name(Dwarf_Die *die)
{
    /* After link-time optimisation only the origin is in the source file's unit; after dwz, only
     * the entry itself may be. */
    Dwarf_Die origin = die_origin(die), unit;
    const char *name = dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_diename(&unit) : NULL;

    return name ?: (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_diename(&unit) : NULL) ?: "";
}

/* dwarf_decl_file aborts on split DWARF. */
const char *die_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word index;
    Dwarf_Die unit;

    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

const char *die_producer(Dwarf_Die *die)
{
    Dwarf_Die unit;

    return (dwarf_diecu(die, &unit, NULL, NULL) ? die_string(&unit, DW_AT_producer) : NULL) ?: "";
}
