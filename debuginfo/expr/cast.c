/* Casts. A cast between a class and its base changes the address (C++17, 7.11 and 8.2.9). */
#include "debuginfo/expr/cast.h"

#include "base/text.h"
#include "debuginfo/expr/arithmetic.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/vtable.h"
#include "debuginfo/types/members.h"

enum cast_kind {
    CAST_STATIC,      /* also (T)x. Between unrelated classes it keeps the address. */
    CAST_DYNAMIC,     /* goes by the object's real class, and gives null if that does not fit */
    CAST_REINTERPRET, /* always keeps the address */
};

static const struct type *complete_base(void *context, const struct type *declared)
{
    return search_definition(context, declared);
}

static bool find_base(struct context *context, const struct type *derived, const struct type *base,
                      struct member_path *path)
{
    members_find_base(search_definition(context, derived),
                      &(struct base_query){base, .complete = complete_base, .context = context},
                      path);
    return path->length;
}

/* Makes `object` the base class that `path` leads to. */
static struct error *cast_up(struct context *context, const struct member_path *path,
                             struct operand *object)
{
    if (path->other_holder)
        return operand_misuse(object, "which inherits that base class twice; cast to a class in "
                                      "between first");
    for (size_t i = 0; i < path->length; i++)
        TRY(lookup_listed_member(context, path->steps[i], object));
    return NULL;
}

/* Where `class` lies in the complete object at `address`, whose real class is `real`. Sets `*found`
 * to NULL if it is no part of that object. */
static struct error *place_in_complete(struct context *context, const struct type *real,
                                       const struct ir_node *address, struct slice label,
                                       const struct type *class, const struct ir_node **found)
{
    struct operand object = operand_at(real, address);
    struct member_path path;

    *found = type_is_same_class(real, class) ? address : NULL;
    if (*found || !find_base(context, real, class, &path))
        return NULL;
    object.label = label;
    TRY(cast_up(context, &path, &object));
    *found = object.address;
    return NULL;
}

/* `result` uses `address` many times, so nested casts would make a huge tree. This replaces it with
 * `address` plus the distance that it has now. The table's `pointer` is still read, so that
 * --follow sees the object being constructed or replaced. */
static const struct ir_node *simplify_now(const struct context *context,
                                          const struct ir_node *address,
                                          const struct ir_node *pointer,
                                          const struct ir_node *result)
{
    UT_array *pool = context->pool;
    uint64_t from, to = 0;
    AUTO(error_free)
    struct error *error = ir_evaluate(context->scope, address, NULL, &from)
                              ?: ir_evaluate(context->scope, result, NULL, &to);

    if (!error)
        result = to ? ir_apply(pool, OP_ADD, address, to - from) : ir_constant(pool, 0);
    return ir_binary(pool, OP_ADD, ir_apply(pool, OP_AND, pointer, 0), result);
}

/* Finds `class` in the complete object that `object` is a part of. Only the object's virtual table
 * tells what class that has, so the result chooses by the table's address. A condition needs a case
 * for every class that could turn up. */
static struct error *cast_by_vtable(struct context *context, enum cast_kind kind,
                                    const struct type *class, struct operand *object)
{
    AUTO(array_free) UT_array *tables = ARRAY_NEW(struct vtable);
    UT_array *pool = context->pool;
    const unsigned word = context->arch->word_size;
    const struct slice label = object->label;
    const struct ir_node *address;

    if (!vtable_is_pointed_to(search_definition(context, object->type)))
        return operand_misuse(object, "which has no virtual table, so nothing tells which object "
                                      "it is a part of");
    if (kind == CAST_DYNAMIC && context->purpose != FOR_NOW)
        return error_new(ERROR_UNSUPPORTED, "a condition cannot use dynamic_cast; use static_cast");
    TRY(operand_address(context, object, &address));

    const struct ir_node *pointer = ir_load(pool, address, word, label);
    /* The Itanium C++ ABI (2.5.2) keeps the offset to the complete object two words before. */
    const struct ir_node *offset =
        ir_load(pool, ir_apply(pool, OP_SUBTRACT, pointer, UINT64_C(2) * word), word, label);
    const struct ir_node *complete =
        ir_extend(pool, ir_binary(pool, OP_ADD, address, offset), 8 * word, false);
    /* A condition that reads address 0 fails, and its hit is then shown. */
    const struct ir_node *result =
        context->purpose != FOR_NOW
            ? ir_load(pool, ir_constant(pool, 0), word, label)
            : ir_failure(pool, "%.*s is not, or not yet, a part of an object of that class",
                         SLICE(label));

    vtable_candidates(context, pointer, class->name_index->module, tables);
    ARRAY_FOREACH (const struct vtable, table, tables) {
        const struct ir_node *found;

        TRY(place_in_complete(context, table->class, complete, label, class, &found));
        if (!found && kind != CAST_DYNAMIC)
            continue;
        /* The pointer leads into the table or to its very end, and never to its start. */
        const struct ir_node *inside = ir_apply(pool, OP_SUBTRACT, pointer, table->address + 1);
        result = ir_choice(pool, ir_apply(pool, OP_LESS, inside, table->size),
                           found ?: ir_constant(pool, 0), result);
    }
    object->address =
        context->purpose == FOR_NOW ? simplify_now(context, address, pointer, result) : result;
    object->is_thread_local = false;
    return NULL;
}

/* Makes `object` the derived class that holds it at the end of `path`. */
static struct error *cast_down(struct context *context, const struct member_path *path,
                               const struct type *class, struct operand *object)
{
    const struct ir_node *address;
    uint64_t offset = 0;

    if (path->other_holder)
        return operand_misuse(object, "which that class inherits twice; cast to a class in between "
                                      "first");
    for (size_t i = 0; i < path->length; i++) {
        if (path->steps[i]->kind == MEMBER_VIRTUAL_BASE)
            return cast_by_vtable(context, CAST_STATIC, class, object);
        offset += path->steps[i]->offset;
    }
    if (!object->address)
        return operand_address(context, object, &address);
    object->address = ir_apply(context->pool, OP_ADD, object->address, -offset);
    return NULL;
}

/* A class that is only declared is as a rule an opaque handle. But one with a virtual table is
 * defined somewhere, and the compiler of the cast would have known its bases. */
static struct error *check_bases_are_known(struct context *context, const struct type *class)
{
    AUTO_TEXT(name);

    if (!search_definition(context, class)->is_incomplete ||
        !vtable_exists(context->scope->space, class))
        return NULL;
    type_name(class, &name);
    return error_new(ERROR_INVALID,
                     "no debug info defines %s, so its base classes are unknown; compile the file "
                     "that does with -g, or use reinterpret_cast to keep the address",
                     utstring_body(&name));
}

/* Moves `object` to where the class `class` lies. Sets `*is_related` if there was a way to it. */
static struct error *move_to_class(struct context *context, enum cast_kind kind,
                                   const struct type *class, struct operand *object,
                                   bool *is_related)
{
    struct member_path path;

    *is_related = kind != CAST_REINTERPRET && class->kind == TYPE_STRUCT &&
                  object->type->kind == TYPE_STRUCT && type_may_inherit(class) &&
                  type_may_inherit(object->type);
    if (!*is_related || type_is_same_class(class, object->type))
        return NULL;
    if (find_base(context, object->type, class, &path))
        return cast_up(context, &path, object);
    if (kind == CAST_DYNAMIC)
        return cast_by_vtable(context, kind, class, object);
    if (find_base(context, class, object->type, &path))
        return cast_down(context, &path, class, object);
    *is_related = false;
    TRY(check_bases_are_known(context, object->type));
    return check_bases_are_known(context, class);
}

static struct error *convert(struct context *context, enum cast_kind kind, struct operand *operand,
                             const struct type *type)
{
    if (operand->type->kind == TYPE_POINTER && type->kind == TYPE_POINTER) {
        struct operand object = operand_at(type_target(operand->type), operand->value);
        const struct ir_node *moved;
        bool is_related;

        object.label = operand->label;
        TRY(move_to_class(context, kind, type_target(type), &object, &is_related));
        TRY(operand_address(context, &object, &moved));
        /* A null pointer stays null. */
        if (object.address != operand->value)
            operand->value =
                ir_choice(context->pool, operand->value, moved, ir_constant(context->pool, 0));
    }
    return arithmetic_convert(context, operand, type);
}

struct error *cast_convert(struct context *context, struct operand *operand,
                           const struct type *type)
{
    return convert(context, CAST_STATIC, operand, type);
}

static bool points_to_base_of(struct context *context, const struct operand *base,
                              const struct operand *derived)
{
    struct member_path path;

    if (base->type->kind != TYPE_POINTER || derived->type->kind != TYPE_POINTER)
        return false;
    const struct type *class = type_target(derived->type);
    return class->kind == TYPE_STRUCT && type_may_inherit(class) &&
           find_base(context, class, type_target(base->type), &path);
}

struct error *cast_to_common_base(struct context *context, struct operand *a, struct operand *b)
{
    if (points_to_base_of(context, a, b))
        return cast_convert(context, b, a->type);
    return points_to_base_of(context, b, a) ? cast_convert(context, a, b->type) : NULL;
}

/* The type that a cast names. The operand's own base classes are tried first, so that the name of a
 * base is never ambiguous, whatever else in the program has that name. */
static struct error *target_type(struct context *context, const struct node *node,
                                 const struct operand *operand, const struct type **type)
{
    const struct node *named = node->kind == NODE_REFERENCE_TYPE ? node->left : node;
    struct member_path path = {0};

    if (named->kind == NODE_NAMED_TYPE && operand->type->kind == TYPE_STRUCT) {
        AUTO_FREE char *name = xasprintf("%.*s", SLICE(named->token.name));

        members_find_base(operand->type, &(struct base_query){.name = name}, &path);
    }
    if (!path.length)
        return lookup_type(context, node, type);
    *type = search_definition(context, path.holder);
    return NULL;
}

/* As in gdb, a cast gives untyped bytes their type, and can see memory as a struct or an array. */
static bool keeps_bytes(const struct operand *operand, const struct type *type, bool is_reference)
{
    if (operand->value || operand->bit_size)
        return false;
    if (is_reference || type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY)
        return operand->address || type->size <= operand->size;
    return operand->type->is_signless && operand->size == type->size;
}

struct error *cast_apply(struct context *context, const struct node *cast, struct operand *operand)
{
    const enum cast_kind kind = slice_is(cast->token.text, "dynamic_cast")       ? CAST_DYNAMIC
                                : slice_is(cast->token.text, "reinterpret_cast") ? CAST_REINTERPRET
                                                                                 : CAST_STATIC;
    const struct type *type;
    bool is_related;

    TRY(target_type(context, cast->left, operand, &type));
    TRY(move_to_class(context, kind, type, operand, &is_related));
    if (is_related || keeps_bytes(operand, type, cast->left->kind == NODE_REFERENCE_TYPE)) {
        if (kind == CAST_DYNAMIC && operand->address)
            operand->address = ir_followed(context->pool, operand->address, cast->text);
        operand->type = type;
        operand->size = operand->address ? type->size : MIN(type->size, operand->size);
        return NULL;
    }
    if (operand->type->is_signless && operand->type->kind == TYPE_ARRAY &&
        type->kind == TYPE_POINTER)
        operand->type = type_array_of(context->pool, &type_void, 0); /* even untyped, it decays */
    TRY(operand_fetch(context, operand));
    return convert(context, kind, operand, type);
}
