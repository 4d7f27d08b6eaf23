/* Builds the error message for a name that was not found, with suggestions. */
#include "debuginfo/expr/suggest.h"

#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/expr/lookup.h"

enum { MAX_LINES_TRIED = 16 };

static bool is_in_memory(const Dwarf_Op *ops, size_t count)
{
    for (const Dwarf_Op *op = ops; op < ops + count; op++)
        if ((op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31) || op->atom == DW_OP_regx ||
            op->atom == DW_OP_stack_value)
            return false;
    return true;
}

static bool is_readable_at(struct match *local, Dwarf_Die *block, uint64_t address,
                           bool needs_memory)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    return dwarf_haspc(block, address) > 0 &&
           dwarf_getlocation_addr(dwarf_attr(&local->die, DW_AT_location, &attribute), address,
                                  &ops, &count, 1) == 1 &&
           (!needs_memory || is_in_memory(ops, count));
}

static bool is_good_stop(struct context *context, struct match *local, Dwarf_Die *block,
                         const char *location, bool needs_memory)
{
    AUTO(array_free) UT_array *addresses = ARRAY_NEW(uint64_t);
    AUTO(error_free)
    struct error *error = linespec_find(context->scope->space, location, addresses);
    const uint64_t *first = utarray_front(addresses);

    return first && is_readable_at(local, block, *first - local->loaded.bias, needs_memory);
}

/* Returns a FILE:LINE at which the local variable can be read, or NULL. The caller frees it. */
static char *find_line(struct context *context, struct match *local, Dwarf_Die *block,
                       bool needs_memory)
{
    Dwarf_Addr base, start, end;
    struct line_table *table = dwarf_ranges(block, 0, &base, &start, &end) > 0
                                   ? line_table_at(local->loaded.module, start)
                                   : NULL;
    const struct line_row *rows;
    const size_t count = table ? line_table_rows(table, &rows) : 0;

    for (size_t i = 0, tried = 0; i < count && tried < MAX_LINES_TRIED; i++) {
        if (!rows[i].is_statement || !is_readable_at(local, block, rows[i].address, needs_memory))
            continue;

        AUTO_FREE char *location =
            xasprintf("%s:%u", line_table_file_name(table, rows[i].file), rows[i].line);
        if (is_good_stop(context, local, block, location, needs_memory))
            return TAKE(location);
        tried++;
    }
    return NULL;
}

/* Returns what to put after --at, or NULL. The caller frees it. A watch needs the variable in
 * memory, and an argument may get there only after the function's first instructions. */
static char *find_stop(struct context *context, struct match *local, const char *function)
{
    Dwarf_Die block;

    if (!die_parent(local->loaded.module, &local->die, &block))
        return NULL;
    module_load_locations(local->loaded.module);

    const bool is_outermost = dwarf_tag(&block) == DW_TAG_subprogram;
    char *line = context->is_locating &&
                         !(is_outermost && is_good_stop(context, local, &block, function, true))
                     ? find_line(context, local, &block, true)
                     : NULL;
    return line
               ?: is_outermost ? xasprintf("%s, or with --at FILE:LINE", function)
                               : find_line(context, local, &block, false);
}

static struct error *out_of_scope(struct context *context, const char *name, struct match *local)
{
    struct module *module = local->loaded.module;
    AUTO_FREE char *function = die_qualified_name(module, &local->die);
    char *colon = strrchr(function, ':');

    if (colon && colon > function)
        colon[-1] = '\0';

    AUTO_FREE char *stop = find_stop(context, local, function);
    AUTO_FREE char *text =
        xasprintf("%s is local to %s and not in scope here; stop %s --at %s", name, function,
                  stop ? "there with" : "inside its block with", stop ?: "FILE:LINE");
    AUTO_FREE char *message = text_printable(text);
    return error_new(ERROR_NOT_FOUND, "%s", message);
}

static bool has_member(Dwarf_Die *variable, const char *name)
{
    Dwarf_Die type;

    if (!die_reference(variable, DW_AT_type, &type) || dwarf_peel_type(&type, &type))
        return false;
    DIE_FOREACH_CHILD (child, &type)
        if (dwarf_tag(&child) == DW_TAG_member && !strcmp(dwarf_diename(&child) ?: "", name))
            return true;
    return false;
}

/* Offers `text`, which starts with the name `variable`, unless that name would be refused too. */
static void offer_checked(struct context *context, const char *variable, const char *text,
                          struct near_matches *near)
{
    struct near_matches alone = {.wanted = near->wanted};
    const struct token name = {.name = slice_of(variable)};
    struct context trial = *context;
    struct operand operand;

    near_matches_offer(&alone, text);
    if (!alone.count)
        return;
    trial.is_checking_advice = true;

    AUTO(error_free) struct error *error = lookup_name(&trial, &name, &operand);
    if (!error)
        near_matches_offer(near, text);
}

/* Offers `variable.name` for each of the program's variables that has such a member. Also offers
 * the variables of Rust, Go and Fortran, whose symbols look unlike their names in the source. */
static void offer_variables(struct context *context, struct near_matches *near)
{
    const struct loaded_module *program;
    struct index_entry entry;

    if (!address_space_modules(context->scope->space, &program))
        return;
    for (size_t cursor = 0;
         near->count < NEAR_MATCHES_MAX &&
         name_index_next(name_index_of(program->module), NAMES_OUTER, &cursor, &entry);) {
        Dwarf_Die die = entry_die(&entry);

        if (entry.tag != DW_TAG_variable || !dwarf_hasattr(&die, DW_AT_location) ||
            dwarf_hasattr(&die, DW_AT_artificial))
            continue;

        const enum language language = die_language(&die);
        const char *name = entry.name;
        if (language == LANGUAGE_GO && strncmp(name, "main.", strlen("main.")) != 0)
            continue;
        name += language == LANGUAGE_GO ? strlen("main.") : 0;
        if (strchr(name, '.'))
            continue;
        if (language == LANGUAGE_GO || language == LANGUAGE_RUST || language == LANGUAGE_FORTRAN)
            offer_checked(context, name, name, near);
        if (has_member(&die, near->wanted))
            offer_checked(context, name,
                          pool_keep(context->pool, xasprintf("%s.%s", name, near->wanted)), near);
    }
}

struct error *suggest_name(struct context *context, const struct token *name, struct match *match,
                           struct error *symbol_error)
{
    AUTO(error_free) struct error *error = symbol_error;
    AUTO_FREE char *wanted = xasprintf("%.*s", SLICE(name->name));
    struct near_matches near = {.wanted = wanted};

    if (context->is_checking_advice)
        return TAKE(error);
    if (context->purpose == FOR_BREAKPOINT && (!strcmp(wanted, "old") || !strcmp(wanted, "new")))
        return error_new(ERROR_INVALID,
                         "%s is the value of a watched object, and a breakpoint has none", wanted);
    if (match->quality == MATCH_OPTIMISED_OUT)
        return error_new(ERROR_INVALID,
                         "%s is optimised out: the program keeps it nowhere; make it volatile, or "
                         "compile with -O0",
                         wanted);
    if (context->watched) {
        near_matches_offer(&near, "old");
        near_matches_offer(&near, "new");
    }
    if (!name->qualifier.length)
        offer_variables(context, &near);
    if (match->quality == MATCH_LOCAL) {
        AUTO(error_free) struct error *local = out_of_scope(context, wanted, match);
        AUTO_FREE char *hint = near_matches_text(&near);

        return error_new(local->code, "%s%s", local->message, hint);
    }
    if (!near.count && context->purpose != FOR_NOW && !strstr(error->message, "did you mean"))
        search_near_names(context, SEEK_ENUMERATOR, &near);

    AUTO_FREE char *hint = near_matches_text(&near);
    if (!*hint || name->qualifier.length)
        return TAKE(error);
    return error_new(ERROR_NOT_FOUND, "no variable%s is called %s%s",
                     context->purpose == FOR_NOW ? "" : " or enumerator", wanted, hint);
}
