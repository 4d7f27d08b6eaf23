/* Members by name, through anonymous members and base classes. */
#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/expr/location.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/types/die.h"

/* Classes can share bases, so a few of them can make very many paths. */
enum { MAX_VISITS = 1 << 16, MAX_LISTED = 60 };

static bool is_transparent(const struct member *member)
{
    return !member->name && member->type && member->type->kind == TYPE_STRUCT;
}

/* Rust's tuple fields are __0, __1 and so on. */
static bool is_called(const struct member *member, struct slice name)
{
    return member->name && (slice_is(name, member->name) ||
                            (name.start[0] <= '9' && !strncmp(member->name, "__", 2) &&
                             slice_is(name, member->name + 2)));
}

/* Fills `path` from the outside in. Returns its length: 0 if there is no such member. */
static size_t find_path(const struct type *type, struct slice name, const struct member **path,
                        int *visits)
{
    for (size_t i = 0; i < type->count; i++)
        if (is_called(*path = &type->members[i], name))
            return 1;
    for (size_t i = 0; i < type->count && ++*visits < MAX_VISITS; i++) {
        const size_t length = is_transparent(*path = &type->members[i])
                                  ? find_path((*path)->type, name, path + 1, visits)
                                  : 0;

        if (length)
            return length + 1;
    }
    return 0;
}

static void list_names(const struct type *type, UT_array *names, int *visits)
{
    for (size_t i = 0; i < type->count && ++*visits < MAX_VISITS; i++)
        if (is_transparent(&type->members[i]))
            list_names(type->members[i].type, names, visits);
        else if (type->members[i].name)
            array_push(names, &type->members[i].name);
}

static struct error *no_such_member(const struct type *type, struct slice name)
{
    AUTO(array_free) UT_array *names = ARRAY_NEW(const char *);
    AUTO_FREE char *wanted = xasprintf("%.*s", SLICE(name));
    struct near_matches near = {.wanted = wanted};
    size_t count = 0;
    AUTO_TEXT(text);

    list_names(type, names, &(int){0});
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

struct error *lookup_listed_member(struct context *context, const struct member *member,
                                   struct operand *operand)
{
    struct loaded_module loaded = {.module = operand->type->catalog->module};
    Dwarf_Die die = member->die;
    Dwarf_Attribute attribute;
    const struct term *address;

    if (member->kind == MEMBER_STATIC) {
        const struct token name = {
            .name = slice_of(pool_keep(context->pool, die_qualified_name(&die)))};

        return lookup_name(context, &name, operand);
    }
    if (member->kind != MEMBER_VIRTUAL_BASE) {
        *operand = operand_part(context, operand, member);
        return NULL;
    }
    TRY(operand_address(context, operand, &address));
    *operand = operand_part(context, operand, member);
    operand->address = location_value(
        context, &loaded, dwarf_attr(&die, DW_AT_data_member_location, &attribute), address);
    operand->is_thread_local = false;
    return NULL;
}

struct error *lookup_member(struct context *context, struct slice name, struct operand *operand)
{
    const struct member *path[TYPE_MAX_DEPTH + 2];

    if (operand->type->kind == TYPE_POINTER ||
        (operand->type->kind == TYPE_ARRAY && !operand->type->is_signless)) {
        struct operand target = *operand;

        TRY(operand_follow(context, &target));
        if (target.type->kind == TYPE_STRUCT)
            *operand = target;
    }
    if (operand->type->kind != TYPE_STRUCT)
        return operand_misuse(operand, "so it has no members");
    operand->type = search_definition(context, operand->type);
    if (operand->type->is_incomplete)
        return operand_misuse(operand, "which no debug info defines; compile the file that does "
                                       "with -g, or install its debug package");
    const size_t length = find_path(operand->type, name, path, &(int){0});
    if (!length)
        return no_such_member(operand->type, name);
    for (size_t i = 0; i < length; i++)
        TRY(lookup_listed_member(context, path[i], operand));
    return NULL;
}
