/* Turns an operand into one of its members, going through anonymous members and base classes. */
#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/expr/spelling.h"
#include "debuginfo/library/library.h"
#include "debuginfo/operand/dwarf_location.h"
#include "debuginfo/types/members.h"

enum { MAX_LISTED = 60 };

static struct error *no_such_member(const struct type *type, const char *wanted)
{
    AUTO(array_free) UT_array *names = ARRAY_NEW(const char *);

    struct near_matches near = {.wanted = wanted};
    size_t count = 0;
    AUTO_TEXT(text);

    members_list(type, names);
    type_name(type, &text);
    utstring_printf(&text, " has no member %s; it has%s", wanted,
                    utarray_len(names) ? "" : " none");
    ARRAY_FOREACH (const char *, member, names) {
        near_matches_offer(&near, *member);
        if (count++ < MAX_LISTED)
            utstring_printf(&text, "%s %s", count > 1 ? "," : "", *member);
    }
    if (count > MAX_LISTED)
        utstring_printf(&text, " and %zu more", count - MAX_LISTED);
    AUTO_FREE char *message = text_printable(utstring_body(&text));
    AUTO_FREE char *hint = near_matches_text(&near);
    return error_new(ERROR_INVALID, "%s%s", message, hint);
}

static struct error *ambiguous(const struct member_path *path, const char *name)
{
    AUTO_TEXT(first);
    AUTO_TEXT(second);

    type_name(path->holder, &first);
    type_name(path->other_holder, &second);
    if (path->holder == path->other_holder)
        return error_new(ERROR_INVALID,
                         "%s is inherited twice; choose by the base that %s comes through, as in "
                         "BASE::%s",
                         utstring_body(&first), name, name);
    return error_new(ERROR_INVALID, "%s is ambiguous; choose %s::%s or %s::%s", name,
                     utstring_body(&first), name, utstring_body(&second), name);
}

struct error *lookup_listed_member(struct context *context, const struct member *member,
                                   struct operand *operand)
{
    struct loaded_module loaded = {.module = operand->type->name_index->module};
    Dwarf_Die die = member->die;
    Dwarf_Attribute attribute;
    const struct ir_node *address;

    if (member->kind == MEMBER_STATIC) {
        const struct token name = {
            .name = slice_of(pool_keep(context->pool, die_qualified_name(loaded.module, &die)))};

        return lookup_global(context, &name, operand);
    }
    if (member->kind != MEMBER_VIRTUAL_BASE) {
        *operand = operand_part(context, operand, member);
        return NULL;
    }
    TRY(operand_address(context, operand, &address));
    *operand = operand_part(context, operand, member);
    operand->address = dwarf_location_value(
        context, &loaded, dwarf_attr(&die, DW_AT_data_member_location, &attribute), address);
    if (context->purpose == FOR_NOW)
        operand->address = ir_choice(
            context->pool,
            ir_load(context->pool, address, context->arch->word_size, operand->label),
            operand->address,
            ir_failure(context->pool,
                       "%.*s is not constructed yet, so the place of its virtual base is unknown",
                       SLICE(operand->label)));
    operand->is_thread_local = false;
    return NULL;
}

void lookup_holder(struct context *context, const char *name, struct operand *operand)
{
    struct operand layer = *operand;
    struct member_path path;
    bool is_found = false;

    for (int depth = 0; depth < SEMA_MAX_LAYERS; depth++) {
        const struct library_type *library = library_type_of(layer.type);

        if (layer.type->kind == TYPE_STRUCT) {
            members_find(layer.type, name, &path);
            if (!is_found || (path.length && !library))
                *operand = layer;
            is_found |= path.length;
        }
        /* The private members of Rust's wrappers have plain names, such as `value` and `data`. A
         * member of the program's own struct inside comes first. */
        if ((is_found && (!library || library->vendor != VENDOR_RUST || layer.type->has_variants) &&
             layer.type->kind == TYPE_STRUCT) ||
            !sema_open_layer(context, &layer))
            return;
    }
}

struct error *lookup_member(struct context *context, struct slice name, struct operand *operand)
{
    AUTO_FREE char *wanted = xasprintf("%.*s", SLICE(name));
    struct member_path path;

    if (operand->type->kind == TYPE_POINTER ||
        (operand->type->kind == TYPE_ARRAY && !operand->type->is_signless)) {
        struct operand target = *operand;

        TRY(operand_follow(context, &target));
        if (target.type->kind == TYPE_STRUCT)
            *operand = target;
    }
    if (operand->type->kind == TYPE_STRUCT || *(operand->type->name ?: "") == '&')
        lookup_holder(context, wanted, operand);
    if (operand->type->kind != TYPE_STRUCT)
        return operand_misuse(operand, "so it has no members");
    operand->type = search_definition(context, operand->type);
    if (operand->type->is_incomplete)
        return operand_misuse(operand, "which no debug info defines; compile the file that does "
                                       "with -g, or install its debug package");

    Dwarf_Die die = operand->type->die;
    const bool ignores_case = die.addr && die_language(&die) == LANGUAGE_FORTRAN;
    members_find(operand->type, ignores_case ? spelling_lower_case(context, name).start : wanted,
                 &path);
    if (!path.length && method_is_known(name, operand))
        return error_new(ERROR_INVALID, "%s is a method; did you mean %s()?", wanted, wanted);
    if (!path.length)
        return no_such_member(operand->type, wanted);
    if (path.other_holder)
        return ambiguous(&path, wanted);
    for (size_t i = 0; i < path.length; i++)
        TRY(lookup_listed_member(context, path.steps[i], operand));
    return NULL;
}
