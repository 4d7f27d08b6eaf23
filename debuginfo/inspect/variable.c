/* Formats a variable for an IDE, lists its children, and finds its address. */
#include <inttypes.h>

#include "base/text.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/inspect/elements.h"
#include "debuginfo/inspect/format_operand.h"
#include "debuginfo/inspect/inspection.h"
#include "debuginfo/library/library.h"
#include "debuginfo/types/array.h"
#include "debuginfo/types/members.h"

enum { STRING_MAX = 1024 };

static struct error *fetch_number(const struct variable *variable, uint64_t *number)
{
    struct operand operand = *variable->operand;

    TRY(operand_fetch(&variable->inspection->context, &operand));
    return ir_evaluate(&variable->inspection->scope, operand.value, NULL, number);
}

static bool is_valid_pointer(const struct variable *variable, uint64_t *address)
{
    if (variable->operand->type->kind != TYPE_POINTER)
        return false;
    AUTO(error_free) struct error *error = fetch_number(variable, address);
    return !error && *address;
}

static bool is_character(const struct type *type)
{
    return type->size == 1 && (type->kind == TYPE_CHARACTER || type->kind == TYPE_INTEGER);
}

/* Appends the string at `address`, which ends at its NUL. */
static void append_string(const struct inspection *inspection, uint64_t address, UT_string *out)
{
    const struct memory *memory = inspection->scope.memory;
    char bytes[STRING_MAX];
    const size_t readable = memory->read(memory, address, bytes, sizeof bytes);
    const struct type text = {TYPE_ARRAY, .target = type_char(inspection->context.arch)};
    const struct member place = {.type = &text, .size = strnlen(bytes, readable)};

    if (readable)
        type_format(inspection->context.arch, &place, (const uint8_t *)bytes, NULL, NULL, out);
    else
        utstring_printf(out, "<unreadable>");
    if (readable && place.size == readable)
        utstring_printf(out, "...");
}

static void append_symbol(struct address_space *space, uint64_t address, UT_string *out)
{
    struct symbol symbol;

    if (!symbols_at(space, address, &symbol))
        return;
    AUTO_FREE char *name = text_printable(symbol.name);
    utstring_printf(out, address == symbol.address ? " <%s>" : " <%s+%" PRIu64 ">", name,
                    address - symbol.address);
}

struct error *variable_format(const struct variable *variable, bool in_hex, UT_string *out)
{
    struct inspection *inspection = variable->inspection;
    const struct operand *operand = variable->operand;
    const struct type *type = operand->type;
    const bool is_register = type->is_signless && operand->value;
    uint64_t number;

    if (type->kind == TYPE_FUNCTION ||
        ((in_hex || is_register) && type_is_integer(type) && operand->size && operand->size <= 8)) {
        const unsigned bits = operand->bit_size
                                  ?: type->kind == TYPE_FUNCTION ? 64
                                                                 : 8 * operand->size;

        TRY(fetch_number(variable, &number));
        utstring_printf(out, "0x%" PRIx64, number & UINT64_MAX >> (64 - bits));
        if (type->kind == TYPE_FUNCTION)
            append_symbol(inspection->scope.space, number, out);
        return NULL;
    }
    if (type->kind == TYPE_VOID ||
        (type->is_incomplete && type->kind != TYPE_ARRAY && !library_type_of(type)))
        return operand_misuse(operand, "which has no value to show");
    TRY(operand_format(&inspection->scope, operand, out));
    if (!is_valid_pointer(variable, &number))
        return NULL;
    if (is_character(type_target(type))) {
        utstring_printf(out, " ");
        append_string(inspection, number, out);
    } else {
        append_symbol(inspection->scope.space, number, out);
    }
    return NULL;
}

/* Finds the object whose members are the variable's children: the variable itself, or what it
 * points to. False for a pointer to nothing that can be shown. */
static bool find_whole(const struct variable *variable, struct operand *whole)
{
    uint64_t address;

    *whole = *variable->operand;
    if (whole->type->kind != TYPE_POINTER)
        return true;
    if (operand_follow_implicit(&variable->inspection->context, whole))
        return whole->size;
    if (!is_valid_pointer(variable, &address))
        return false;
    /* Use the address as a constant. Otherwise each node of a linked list would be found by reading
     * the list again from its head. */
    *whole = operand_at(type_target(whole->type),
                        ir_constant(variable->inspection->context.pool, address));
    if (whole->type->is_incomplete && whole->type->name_index)
        *whole = operand_at(type_complete(whole->type->name_index, whole->type), whole->address);
    return whole->size;
}

static bool is_shown(const struct member *member)
{
    return member->kind != MEMBER_STATIC && member->kind != MEMBER_DISCRIMINANT &&
           (member->name || !member->type->is_empty);
}

/* The member that is shown as child number `index`, or NULL. Sets `*count` to the number of
 * children that it has passed. */
static const struct member *shown_member(const struct variable *variable,
                                         const struct operand *whole, uint64_t index,
                                         uint64_t *count)
{
    const struct type *type = whole->type;
    const struct member *active =
        type->has_variants ? operand_variant(&variable->inspection->scope, whole) : NULL;

    *count = 0;
    for (size_t i = 0; i < type->count; i++)
        if ((type->has_variants ? &type->members[i] == active : is_shown(&type->members[i])) &&
            (*count)++ == index)
            return &type->members[i];
    return NULL;
}

/* A pointer to a struct lists its members. One to a library type has that as its only child. */
static bool shows_members(const struct variable *variable, const struct operand *whole)
{
    return whole->type->kind == TYPE_STRUCT &&
           (variable->operand->type->kind != TYPE_POINTER || !library_type_of(whole->type));
}

uint64_t variable_child_count(const struct variable *variable, bool *is_array)
{
    const struct type *type = variable->operand->type;
    struct operand whole;
    uint64_t count;

    if (elements_count(variable, &count, is_array))
        return count;
    *is_array = type->kind == TYPE_ARRAY;
    if (*is_array)
        return type->target->size ? variable->operand->size / type->target->size : 0;
    if (!find_whole(variable, &whole))
        return 0;
    if (!shows_members(variable, &whole))
        return type->kind == TYPE_POINTER;
    shown_member(variable, &whole, UINT64_MAX, &count);
    return count;
}

/* An expression for a member of `variable`, or NULL. It starts from the outermost object in which
 * the name alone means this member, and not one that hides it or that has the same name. */
static char *member_expression(const struct variable *variable, const struct member *member)
{
    char *shorter = variable->outer ? member_expression(variable->outer, member) : NULL;
    struct member_path path;
    struct operand whole;

    if (shorter || !variable->expression || !find_whole(variable, &whole))
        return shorter;

    struct operand holder = whole;
    lookup_holder(&variable->inspection->context, member->name, &holder);
    members_find(whole.type, member->name, &path);
    if (holder.type != whole.type || !path.length || path.other_holder ||
        path.steps[path.length - 1] != member)
        return NULL;
    return xasprintf("%s%s%s", variable->expression,
                     variable->operand->type->kind == TYPE_POINTER ? "->" : ".", member->name);
}

static const struct variable *member_child(const struct variable *variable, struct operand part,
                                           const struct member *member)
{
    struct inspection *inspection = variable->inspection;
    const char *path = variable->expression;
    const bool is_pointer = variable->operand->type->kind == TYPE_POINTER;
    AUTO(error_free)
    struct error *error = lookup_listed_member(&inspection->context, member, &part);
    AUTO_TEXT(name);

    if (error)
        part = operand_in(member->type,
                          POOL_NEW(inspection->context.pool, struct piece, .kind = PIECE_ABSENT));
    if (member->name)
        return variable_new(inspection, member->name, member_expression(variable, member), part);
    type_name(member->type, &name);

    AUTO_FREE char *shown = xasprintf("<%s>", utstring_body(&name));
    struct variable *child = variable_new(
        inspection, shown,
        path && member_is_base(member) && member->type->name
            ? xasprintf("((%s &)%s%s)", utstring_body(&name), is_pointer ? "*" : "", path)
            : NULL,
        part);
    child->outer = variable;
    return child;
}

const struct variable *variable_child(const struct variable *variable, uint64_t index)
{
    const struct type *type = variable->operand->type;
    const char *path = variable->expression;
    struct operand whole;
    uint64_t count;

    if (elements_count(variable, &count, &(bool){false}))
        return elements_child(variable, index);
    find_whole(variable, &whole);
    if (type->kind == TYPE_ARRAY) {
        const struct member element = {
            .type = type->target, .offset = index * type_step(type), .size = type->target->size};
        AUTO_TEXT(name);
        AUTO_TEXT(expression);

        array_append_index(type, index, &name);
        utstring_printf(&expression, "%s", path ?: "");
        array_append_index(type, index, &expression);
        return variable_new(variable->inspection, utstring_body(&name),
                            path ? xstrdup(utstring_body(&expression)) : NULL,
                            operand_part(&variable->inspection->context, &whole, &element));
    }
    const struct member *member =
        shows_members(variable, &whole) ? shown_member(variable, &whole, index, &count) : NULL;
    if (member)
        return member_child(variable, whole, member);
    AUTO_FREE char *name = xasprintf("*%s", variable->name);
    return variable_new(variable->inspection, name, path ? xasprintf("(*%s)", path) : NULL, whole);
}

const struct variable *variable_raw(const struct variable *variable)
{
    if (!elements_count(variable, &(uint64_t){0}, &(bool){false}))
        return NULL;

    struct variable *raw = variable_new(variable->inspection, "[raw]",
                                        variable->expression ? xstrdup(variable->expression) : NULL,
                                        *variable->operand);
    raw->is_raw = true;
    return raw;
}

struct error *variable_object(const struct variable *variable, struct object *object)
{
    const struct context *context = &variable->inspection->context;
    struct operand operand = *variable->operand;

    TRY(operand_address(context, variable->operand, &operand.address));
    operand.is_thread_local = operand.is_allocated = false;
    return operand_locate(context, &operand, object);
}

bool variable_memory(const struct variable *variable, uint64_t *address)
{
    const struct operand *operand = variable->operand;
    const bool is_address =
        operand->type->kind == TYPE_POINTER ||
        (operand->value && type_is_integer(operand->type) && operand->size >= 4);
    struct object object = {0};
    AUTO(error_free)
    struct error *error =
        is_address ? fetch_number(variable, &object.address) : variable_object(variable, &object);

    *address = object.address;
    return !error;
}
