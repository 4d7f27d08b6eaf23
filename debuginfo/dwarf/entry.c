/* Finds where a function is entered, and where its prologue ends. */
#include "debuginfo/dwarf/entry.h"

#include <dwarf.h>
#include <string.h>

#include "arch/decoder.h"
#include "debuginfo/dwarf/calls.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/symbol_table.h"

bool function_entry(Dwarf_Die *function, uint64_t *entry)
{
    Dwarf_Addr base, end;

    /* If a function has several ranges, compilers list the one with the entry first. Linkers give
     * address 0 or 1 to code that they discard. */
    return (!dwarf_entrypc(function, entry) || dwarf_ranges(function, 0, &base, entry, &end) > 0) &&
           *entry > 1;
}

static bool same_position(Dwarf_Die *call)
{
    int line, column;

    return !dwarf_decl_line(call, &line) && !dwarf_decl_column(call, &column) &&
           die_constant(call, DW_AT_call_line) == (unsigned)line &&
           die_constant(call, DW_AT_call_column) == (unsigned)column;
}

bool entry_continues_call(struct module *module, Dwarf_Die *function, uint64_t entry)
{
    /* gcc may inline the second part of a split function back into the first. The inlined call then
     * has the position of the function's own declaration. */
    if (dwarf_tag(function) == DW_TAG_inlined_subroutine)
        return same_position(function);
    const struct elf_symbol *symbol = module_symbol_at(module, entry);
    return symbol && strstr(symbol->name, ".part.");
}

static unsigned only_operation(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;

    return !dwarf_formblock(dwarf_attr(die, name, &attribute), &block) && block.length
               ? block.data[0]
               : 0;
}

/* Whether the function was compiled with -O0. gcc records its options. clang does not, but it
 * describes call sites only when it optimises. */
static bool is_unoptimised(Dwarf_Die *function)
{
    const char *producer = die_producer(function);
    const char *level = " -O0";

    if (strstr(producer, "clang"))
        return !calls_list_every_tail_call(function);
    for (const char *at = producer; (at = strstr(at, " -O")); at++)
        level = at;
    return !strncmp(producer, "GNU ", strlen("GNU ")) && strstr(producer, " -g") &&
           level[strlen(" -O")] == '0';
}

/* No parameter is passed in a callee-saved register. If DWARF puts one there for the whole
 * function, gcc has not tracked the variables. */
bool function_is_untracked(const struct arch *arch, Dwarf_Die *function)
{
    const char *producer = die_producer(function), *option = strstr(producer, " -fno-var-tracking");

    if (option && option[strlen(" -fno-var-tracking")] != '-')
        return !strstr(producer, "clang") && !is_unoptimised(function);
    DIE_FOREACH_CHILD (child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;

        const unsigned operation = only_operation(&child, DW_AT_location);
        const int index = operation >= DW_OP_reg0 && operation <= DW_OP_reg31
                              ? arch_register_by_dwarf(arch, operation - DW_OP_reg0)
                              : REGISTER_NONE;
        if (index >= 0 && arch->registers[index].preserved)
            return !strstr(producer, "clang") && !is_unoptimised(function);
    }
    return false;
}

/* Whether a breakpoint must go after the prologue. A location list is correct at every instruction.
 * A fixed place in the frame is correct only once the prologue has set up the frame and stored the
 * parameter there. */
static bool needs_prologue(Dwarf_Die *function)
{
    const bool base_is_ready = only_operation(function, DW_AT_frame_base) == DW_OP_call_frame_cfa;

    DIE_FOREACH_CHILD (child, function)
        if (only_operation(&child, DW_AT_location) == DW_OP_fbreg &&
            (!base_is_ready || dwarf_tag(&child) == DW_TAG_formal_parameter))
            return true;
    /* In unoptimised code the prologue has a line of its own, and users expect to stop at the first
     * statement. */
    return is_unoptimised(function);
}

/* The end of the prologue. clang marks it in the line table. With gcc, it is the function's second
 * row. */
static uint64_t body_start(struct module *module, Dwarf_Die *function, uint64_t entry)
{
    struct line_table *table = line_table_at(module, entry);
    const struct line_row *row = table ? line_table_find(table, entry) : NULL, *first;
    /* gfortran computes the bounds of array arguments first, in several rows that have the line of
     * the heading. */
    const uint64_t heading =
        die_language(function) == LANGUAGE_FORTRAN ? die_constant(function, DW_AT_decl_line) : 0;
    uint64_t second = 0;

    if (!row)
        return entry;
    line_table_rows(table, &first);
    while (row > first && row[-1].address == entry && !row[-1].is_end)
        row--;
    for (; !row->is_end && dwarf_haspc(function, MAX(row->address, entry)) > 0; row++) {
        if (row->ends_prologue && row->address >= entry)
            return row->address;
        if (!second && row->address > entry && row->line > heading)
            second = row->address;
    }
    return second ?: entry;
}

/* Finds the first jump, branch or return from `address` up to `end` that may lead past `end`. */
static bool find_exit(const struct image *image, uint64_t address, uint64_t end, struct insn *insn)
{
    const struct arch *arch = arch_of_elf_header(image->file.bytes, image->file.size);
    AUTO(decoder_free) struct decoder *decoder = arch ? decoder_new(arch) : NULL;

    for (; decoder && address < end; address += insn->length) {
        const struct span code = image_bytes_at(image, address);

        if (!code.size || !arch->decode(decoder, code.bytes, code.size, address, insn))
            break;
        if (insn->flow != FLOW_NEXT && insn->flow != FLOW_CALL &&
            (!insn->direct || insn->target > end))
            return true;
    }
    return false;
}

/* The last address up to `end` that every call of the function passes. Unoptimised code has only
 * one branch in its prologue: it skips the saving of a variadic function's vector registers, and
 * rejoins before `end`. */
static uint64_t last_common_address(const struct image *image, uint64_t address, uint64_t end)
{
    struct insn exit;

    return find_exit(image, address, end, &exit) ? exit.address : end;
}

uint64_t entry_for_all_callers(struct module *module, uint64_t address)
{
    const struct elf_symbol *symbol = module_symbol_at(module, address);

    return symbol ? MAX(address, symbol->address + symbol->local_entry) : address;
}

/* A function of Go starts by checking that its stack has room. If not, it has the stack grown and
 * starts again, so one call can pass the entry twice. The line table marks a place after that
 * check; since Go 1.21 on x86-64, the frame pointer has been pushed by then. */
static uint64_t past_stack_check(struct module *module, Dwarf_Die *function, uint64_t entry)
{
    struct line_table *table = line_table_at(module, entry);
    const struct line_row *row = table ? line_table_find(table, entry) : NULL;
    struct insn branch;

    for (; row && !row->is_end && dwarf_haspc(function, MAX(row->address, entry)) > 0; row++)
        if (row->ends_prologue) {
            while (find_exit(module->image, entry, row->address, &branch))
                entry = branch.address + branch.length;
            break;
        }
    return entry;
}

uint64_t entry_past_prologue(struct module *module, uint64_t entry)
{
    Dwarf_Die function;
    uint64_t start;

    if (!module_function_at(module, entry, &function) || !function_entry(&function, &start) ||
        start != entry)
        return entry_for_all_callers(module, entry);
    if (die_language(&function) == LANGUAGE_GO)
        return past_stack_check(module, &function, entry);
    if (!needs_prologue(&function))
        return entry_for_all_callers(module, entry);
    return MAX(entry_for_all_callers(module, entry),
               last_common_address(module->image, entry, body_start(module, &function, entry)));
}

bool entry_body(struct module *module, Dwarf_Die *function, uint64_t *body)
{
    if (!function_entry(function, body))
        return false;
    *body = body_start(module, function, *body);
    return true;
}

bool function_of_statement(struct module *module, uint64_t address, int line, Dwarf_Die *function)
{
    Dwarf_Die scopes[MODULE_MAX_SCOPES];
    const size_t count = module_scopes(module, address, scopes);

    for (size_t i = 0; i + 1 < count; i++) {
        const int tag = dwarf_tag(&scopes[i]);

        /* A statement that starts with an inlined call is the caller's. */
        if (tag == DW_TAG_subprogram ||
            (tag == DW_TAG_inlined_subroutine &&
             die_constant(&scopes[i], DW_AT_call_line) != (unsigned)line)) {
            *function = scopes[i];
            return true;
        }
    }
    return false;
}
