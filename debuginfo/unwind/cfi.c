/* Runs call frame instructions (DWARF 5, 6.4.2) to compute a row. libdw can do that only for the
 * architectures that it supports, and it allocates memory for each row. */
#include "debuginfo/unwind/cfi.h"

#include <dwarf.h>

#include "debuginfo/elf/reader.h"
#include "debuginfo/unwind/entries.h"

enum { MAX_REMEMBERED = 8, PRIMARY_OPERAND = 0x3f };
enum { CFA_NEGATE_RA_STATE_WITH_PC = 0x2c }; /* newer than dwarf.h */

struct machine {
    const struct arch *arch;
    const struct cfi_entry *entry;
    struct reader reader;
    uint64_t location, wanted;
    bool has_passed;
    struct row row, initial, remembered[MAX_REMEMBERED];
    size_t depth;
};

static struct rule rule_in(const struct machine *machine, const struct row *row, uint64_t column)
{
    const int index = arch_register_by_dwarf(machine->arch, column);

    if (column == machine->entry->return_column)
        return row->return_address;
    return index < 0 ? (struct rule){0} : row->registers[index];
}

/* The return address column is often a real register too: the link register. */
static void set_rule(struct machine *machine, uint64_t column, struct rule rule)
{
    const int index = arch_register_by_dwarf(machine->arch, column);

    if (column == machine->entry->return_column)
        machine->row.return_address = rule;
    if (index >= 0)
        machine->row.registers[index] = rule;
    else if (rule.kind == RULE_SAVED && rule.base == BASE_CFA)
        machine->row.other_saves |= row_save_bit(rule.offset);
}

static void advance_to(struct machine *machine, uint64_t location)
{
    machine->has_passed = location > machine->wanted;
    if (!machine->has_passed)
        machine->location = location;
}

static void advance(struct machine *machine, uint64_t steps)
{
    advance_to(machine, machine->location + steps * machine->entry->code_factor);
}

static int64_t read_factored(struct machine *machine, bool is_signed)
{
    return (int64_t)(reader_leb128(&machine->reader, is_signed) * machine->entry->data_factor);
}

static int read_register(struct machine *machine)
{
    return arch_register_by_dwarf(machine->arch, reader_uleb(&machine->reader));
}

static struct rule read_expression(struct machine *machine, enum rule_kind kind)
{
    const struct span code = reader_take(&machine->reader, reader_uleb(&machine->reader));
    struct rule rule = rule_of(kind, BASE_EXPRESSION, (int64_t)code.size);

    rule.expression = code.bytes;
    return rule;
}

static bool run_register_rule(struct machine *machine, unsigned operation)
{
    const uint64_t column = reader_uleb(&machine->reader);
    struct rule rule;

    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule = rule_of(RULE_SAVED, BASE_CFA,
                       read_factored(machine, operation == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule = rule_of(RULE_SAVED, BASE_CFA, (int64_t)-(uint64_t)read_factored(machine, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule = rule_of(RULE_VALUE, BASE_CFA,
                       read_factored(machine, operation == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        rule = rule_in(machine, &machine->initial, column);
        break;
    case DW_CFA_undefined:
        rule = (struct rule){.kind = RULE_UNDEFINED};
        break;
    case DW_CFA_same_value:
        rule = rule_of(RULE_VALUE, arch_register_by_dwarf(machine->arch, column), 0);
        break;
    case DW_CFA_register:
        rule = rule_of(RULE_VALUE, read_register(machine), 0);
        break;
    case DW_CFA_expression:
        rule = read_expression(machine, RULE_SAVED);
        break;
    case DW_CFA_val_expression:
        rule = read_expression(machine, RULE_VALUE);
        break;
    default:
        return false;
    }
    set_rule(machine, column, rule);
    return true;
}

static void set_cfa_offset(struct machine *machine, int base, bool is_factored)
{
    const int64_t offset =
        is_factored ? read_factored(machine, true) : (int64_t)reader_uleb(&machine->reader);

    machine->row.cfa = rule_of(RULE_VALUE, base == BASE_EXPRESSION ? REGISTER_NONE : base, offset);
}

static bool run_extended(struct machine *machine, unsigned operation)
{
    struct reader *reader = &machine->reader;
    struct row *row = &machine->row;

    switch (operation) {
    case DW_CFA_nop:
    case CFA_NEGATE_RA_STATE_WITH_PC:
    /* Signatures are stripped from all return addresses anyway. */
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    case DW_CFA_GNU_args_size:
        reader_uleb(reader);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(machine, reader_unsigned(reader, 1U << (operation - DW_CFA_advance_loc1)));
        return true;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->depth)
            return false;
        *row = machine->remembered[--machine->depth];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        set_cfa_offset(machine, read_register(machine), operation == DW_CFA_def_cfa_sf);
        return true;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        set_cfa_offset(machine, row->cfa.base, operation == DW_CFA_def_cfa_offset_sf);
        return true;
    case DW_CFA_def_cfa_register:
        row->cfa = rule_of(RULE_VALUE, read_register(machine),
                           row->cfa.expression ? INT64_MAX : row->cfa.offset);
        return true;
    case DW_CFA_def_cfa_expression:
        row->cfa = read_expression(machine, RULE_VALUE);
        return true;
    default:
        return run_register_rule(machine, operation);
    }
}

static bool run(struct machine *machine, struct span instructions)
{
    machine->reader = reader_of(instructions, machine->arch->big_endian);
    while (!machine->has_passed && reader_has_more(&machine->reader)) {
        const unsigned byte = reader_unsigned(&machine->reader, 1);
        const unsigned operand = byte & PRIMARY_OPERAND, operation = byte - operand;

        if (operation == DW_CFA_advance_loc)
            advance(machine, operand);
        else if (operation == DW_CFA_offset)
            set_rule(machine, operand,
                     rule_of(RULE_SAVED, BASE_CFA, read_factored(machine, false)));
        else if (operation == DW_CFA_restore)
            set_rule(machine, operand, rule_in(machine, &machine->initial, operand));
        else if (!run_extended(machine, operand))
            return false;
    }
    return !machine->reader.failed;
}

bool cfi_row(const struct arch *arch, struct module *module, uint64_t address, struct row *row,
             uint64_t *row_start)
{
    struct cfi_entry entry;

    if (!cfi_find_entry(module, address, &entry))
        return false;
    struct machine machine = {
        .arch = arch, .entry = &entry, .location = entry.start, .wanted = address};
    if (!run(&machine, entry.common))
        return false;
    machine.initial = machine.row;
    if (!run(&machine, entry.own))
        return false;
    *row = machine.row;
    *row_start = machine.location;
    row->is_signal_frame = entry.is_signal_frame;
    const int holder = arch_register_by_dwarf(arch, entry.return_column);
    if (row->return_address.kind == RULE_DEFAULT)
        row->return_address = rule_of(RULE_VALUE, holder, 0);
    /* The call overwrote the register that holds the return address, so the caller's value of it is
     * lost. Alpha's division routines use another register for that, and leave the link register
     * intact. */
    if (holder >= 0)
        row->registers[holder].kind = RULE_UNDEFINED;
    if (arch->link >= 0 && holder != arch->link && row->registers[arch->link].kind == RULE_DEFAULT)
        row->registers[arch->link] = rule_of(RULE_VALUE, arch->link, 0);
    return row->cfa.kind == RULE_VALUE;
}
