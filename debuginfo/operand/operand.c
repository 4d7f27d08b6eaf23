/* Builds the IR for an operand's members, its address and its value. */
#include "debuginfo/operand/operand.h"

#include "base/text.h"
#include "debuginfo/operand/dynamic_array.h"
#include "debuginfo/operand/search.h"

struct operand operand_computed(const struct type *type, const struct ir_node *value)
{
    return (struct operand){type, type->size, .value = value};
}

struct operand operand_at(const struct type *type, const struct ir_node *address)
{
    return (struct operand){type, type->size, .address = address};
}

struct operand operand_in(const struct type *type, const struct piece *pieces)
{
    if (pieces->kind == PIECE_MEMORY && !pieces->next && pieces->size >= type->size)
        return operand_at(type, pieces->ir);
    return (struct operand){type, type->size, .pieces = pieces};
}

const struct piece *piece_at(const struct piece *piece, uint64_t *at)
{
    for (; piece && *at >= piece->size; piece = piece->next)
        *at -= piece->size;
    return piece;
}

struct operand operand_part(const struct context *context, const struct operand *whole,
                            const struct member *part)
{
    struct operand result = *whole;
    uint64_t at = result.offset += part->offset;
    const struct piece *piece = piece_at(whole->pieces, &at);

    result.type = part->type;
    result.size = part->size;
    result.bit_offset = part->bit_offset;
    result.bit_size = part->bit_size;
    if (whole->address) {
        result.address = ir_apply(context->pool, OP_ADD, whole->address, part->offset);
    } else if (piece && piece->kind == PIECE_MEMORY && part->size <= piece->size - at) {
        result.address = ir_apply(context->pool, OP_ADD, piece->ir, at);
        result.pieces = NULL;
    }
    return result;
}

struct error *operand_misuse(const struct operand *operand, const char *problem)
{
    AUTO_TEXT(name);

    if (operand->type->is_signless && operand->module && module_lacks_debug_info(operand->module)) {
        struct error *error = module_missing_debug_info(operand->module);

        error->code = ERROR_INVALID; /* no later library will help */
        return error_wrap(error, "the type of %.*s is unknown", SLICE(operand->label));
    }
    if (operand->type->is_signless)
        return error_new(ERROR_INVALID,
                         "%.*s has no known type, %s; give it one with a cast, or compile with -g",
                         SLICE(operand->label), problem);
    type_name(operand->type, &name);
    return error_new(ERROR_INVALID, "%.*s has the type %s, %s", SLICE(operand->label),
                     utstring_body(&name), problem);
}

const struct ir_node *operand_thread_pointer(const struct context *context, struct slice label)
{
    return ir_leaf(context->pool, OP_REGISTER, context->arch->thread_pointer, label);
}

static const struct ir_node *address_of(const struct context *context,
                                        const struct operand *operand)
{
    const struct ir_node *address = operand->address;

    if (operand->is_thread_local)
        address = ir_binary(context->pool, OP_ADD, operand_thread_pointer(context, operand->label),
                            address);
    return ir_extend(context->pool, address, 8 * context->arch->word_size, false);
}

struct error *operand_address(const struct context *context, const struct operand *operand,
                              const struct ir_node **address)
{
    uint64_t at = operand->offset;
    const struct piece *piece = piece_at(operand->pieces, &at);
    const struct module *module = context->frame ? context->frame->loaded.module : NULL;
    const char *why = "the compiler has optimised it out, and only computes its value";

    if (operand->address) {
        *address = address_of(context, operand);
        return NULL;
    }
    if (operand->value || (piece && piece->kind >= PIECE_OLD))
        return error_new(ERROR_INVALID, "%.*s is a value, and has no address",
                         SLICE(operand->label));
    if (!piece || piece->kind == PIECE_ABSENT)
        why = "it is optimised out here";
    else if (piece->kind == PIECE_MEMORY)
        why = "the compiler has split it up, so only its members have one";
    else if (piece->kind == PIECE_REGISTER)
        why = "the optimised code keeps it in a register here";
    return error_new(ERROR_INVALID, "%.*s has no address: %s; %s", SLICE(operand->label), why,
                     module && module_is_go(module)
                         ? "build with -gcflags='-N -l', and stop after the function's first line"
                         : "make it volatile, or compile with -O0");
}

/* In a number of `whole` bytes, the bit position of the `size` bytes at offset `at`. */
static unsigned shift_of(const struct context *context, uint64_t whole, uint64_t at, unsigned size)
{
    return 8 * (context->arch->big_endian ? whole - at - size : at);
}

static const struct ir_node *register_word(const struct context *context, const struct piece *piece,
                                           uint64_t at, unsigned size, struct slice label)
{
    const struct ir_node *offset = ir_constant(context->pool, at);
    const struct ir_node wide = {
        {IR_FP_REGISTER, size, piece->column}, .a = offset, .label = label};

    if (piece->size != 4 || !context->arch->floats_are_widened)
        return ir_new(context->pool, wide);
    const struct ir_node real = {{IR_FP_REGISTER, 8, piece->column}, .a = offset, .label = label};
    return ir_unary(context->pool, IR_NARROW_FLOAT, ir_new(context->pool, real));
}

static const struct ir_node *piece_word(const struct context *context, const struct piece *piece,
                                        uint64_t at, unsigned size, struct slice label)
{
    UT_array *pool = context->pool;
    const int general = piece->kind == PIECE_REGISTER
                            ? arch_register_by_dwarf(context->arch, piece->column)
                            : REGISTER_NONE;
    const struct ir_node *word =
        general >= 0 ? ir_leaf(pool, OP_REGISTER, general, label) : piece->ir;

    if (piece->kind == PIECE_MEMORY)
        return ir_load(pool, ir_apply(pool, OP_ADD, piece->ir, at), size, label);
    if (piece->kind == PIECE_BYTES)
        return ir_constant(pool, bytes_load(piece->bytes + at, size, context->arch->big_endian));
    if (piece->kind >= PIECE_OLD)
        return ir_new(pool, (struct ir_node){{piece->kind == PIECE_OLD ? OP_OLD : OP_NEW, size, at},
                                             .label = label});
    if (piece->kind == PIECE_REGISTER && general < 0)
        return register_word(context, piece, at, size, label);
    if (piece->kind == PIECE_ABSENT || piece->size > 8)
        return NULL;
    return ir_extend(pool,
                     ir_apply(pool, OP_SHIFT_RIGHT, word, shift_of(context, piece->size, at, size)),
                     8 * size, false);
}

const struct ir_node *operand_word(const struct context *context, const struct operand *operand,
                                   uint64_t at, unsigned size)
{
    UT_array *pool = context->pool;

    if (operand->address)
        return ir_load(pool, ir_apply(pool, OP_ADD, address_of(context, operand), at), size,
                       operand->label);
    const struct ir_node *word = ir_constant(pool, 0);
    for (unsigned done = 0, taken; done < size; done += taken) {
        uint64_t inside = operand->offset + at + done;
        const struct piece *piece = piece_at(operand->pieces, &inside);

        taken = piece ? MIN(size - done, piece->size - inside) : 0;
        const struct ir_node *part =
            piece ? piece_word(context, piece, inside, taken, operand->label) : NULL;
        if (!part)
            return ir_failure(pool, "%.*s is optimised out here", SLICE(operand->label));
        word = ir_binary(pool, OP_OR, word,
                         ir_apply(pool, OP_SHIFT_LEFT, part, shift_of(context, size, done, taken)));
    }
    return word;
}

static struct error *decay(const struct context *context, struct operand *operand)
{
    const struct type *type = operand->type;

    if (type_has_gaps(type))
        return operand_misuse(operand, "with gaps between its elements; name one of them");
    if (type->is_signless)
        return operand_misuse(operand, "and is too large to be a number");
    TRY(operand_address(context, operand, &operand->value));
    operand->type = type_pointer_to(context->pool, context->arch,
                                    type->kind == TYPE_ARRAY ? type->target : type);
    return NULL;
}

static struct error *load_scalar(const struct context *context, struct operand *operand)
{
    const struct type *type = operand->type;
    UT_array *pool = context->pool;

    if (type->kind < TYPE_INTEGER || type->kind > TYPE_FLOAT)
        return operand_misuse(operand, "which is no number or pointer");
    if (operand->size > 8 || !operand->size || (type->kind == TYPE_FLOAT && operand->size % 4))
        return operand_misuse(
            operand, "and only integers of up to 64 bits, floats and doubles can be computed with");
    const struct ir_node *word = operand_word(context, operand, 0, operand->size);
    if (type->kind == TYPE_FLOAT) {
        operand->value = operand->size == 4 ? ir_unary(pool, OP_WIDEN_FLOAT, word) : word;
        return NULL;
    }
    word = ir_apply(pool, OP_SHIFT_RIGHT, word, operand->bit_offset);
    operand->value = ir_extend(pool, word, operand->bit_size ?: 8 * operand->size, type->is_signed);
    return NULL;
}

/* If the type consists only of scalars of one kind and size, returns that scalar type. Otherwise
 * NULL. */
static const struct type *only_scalar(const struct type *type)
{
    const struct type *common = NULL;

    if (type->kind == TYPE_ARRAY)
        return only_scalar(type->target);
    if (type->kind != TYPE_STRUCT)
        return type->kind >= TYPE_INTEGER && type->kind <= TYPE_FLOAT && type->size <= 8 ? type
                                                                                         : NULL;
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (!member_is_stored(member) || member->type->is_empty)
            continue;
        const struct type *scalar = member->bit_size ? NULL : only_scalar(member->type);
        if (!scalar || !scalar->size || member->offset % scalar->size ||
            (common && (scalar->kind != common->kind || scalar->size != common->size ||
                        scalar->is_signed != common->is_signed)))
            return NULL;
        common = scalar;
    }
    return common;
}

/* Treats a struct that holds nothing but one number or pointer, such as an atomic, as that
 * value. */
static void unwrap(struct operand *operand)
{
    const struct type *scalar = operand->type->kind == TYPE_STRUCT && operand->size <= 8
                                    ? only_scalar(operand->type)
                                    : NULL;

    if (scalar && scalar->size == operand->size)
        operand->type = scalar;
}

/* When `old` or `new` of a large watch is used as a number, it means the part that the hit
 * accessed. */
static struct error *fetch_touched(const struct context *context, struct operand *operand)
{
    const bool is_untyped = operand->type->is_signless;
    const struct type *type =
        is_untyped ? type_untyped(context->pool, sizeof(uint64_t)) : only_scalar(operand->type);

    if (!type)
        return operand_misuse(operand, "whose members differ in type: name one of them");

    const struct ir_node *word =
        ir_new(context->pool,
               (struct ir_node){{operand->pieces->kind == PIECE_OLD ? OP_OLD : OP_NEW, type->size,
                                 is_untyped ? CONDITION_ACCESSED : CONDITION_ELEMENT},
                                .label = operand->label});
    const struct slice label = operand->label;
    if (type->kind != TYPE_FLOAT)
        word = ir_extend(context->pool, word, 8 * type->size, type->is_signed);
    else if (type->size == sizeof(float))
        word = ir_unary(context->pool, OP_WIDEN_FLOAT, word);
    *operand = operand_computed(type, word);
    operand->label = label;
    return NULL;
}

struct error *operand_fetch(const struct context *context, struct operand *operand)
{
    if (operand->value)
        return NULL;
    if (operand->pieces && operand->pieces->kind >= PIECE_OLD &&
        operand->size == operand->pieces->size && operand->size > CONDITION_VALUE_MAX)
        return fetch_touched(context, operand);
    unwrap(operand);
    TRY(operand->type->kind == TYPE_ARRAY || operand->type->kind == TYPE_FUNCTION
            ? decay(context, operand)
            : load_scalar(context, operand));
    operand->size = operand->type->size;
    operand->address = NULL;
    operand->pieces = NULL;
    operand->is_thread_local = false;
    return NULL;
}

bool operand_follow_implicit(const struct context *context, struct operand *operand)
{
    uint64_t at = operand->offset;
    const struct piece *piece = piece_at(operand->pieces, &at);

    if (!piece || !piece->pointee || at ||
        (operand->type->kind != TYPE_POINTER && operand->type->kind != TYPE_REFERENCE))
        return false;
    const struct type *type = type_target(operand->type);
    const struct slice label = operand->label;
    *operand =
        operand_part(context, piece->pointee, &(struct member){.type = type, .size = type->size});
    operand->label = label;
    return true;
}

struct error *operand_follow(struct context *context, struct operand *operand)
{
    if (operand->type->kind == TYPE_ARRAY) {
        const struct type *element = operand->type->target;

        *operand = operand_part(context, operand,
                                &(struct member){.type = element, .size = element->size});
        return NULL;
    }
    if (operand_follow_implicit(context, operand))
        return NULL;
    if (operand->type->kind != TYPE_FUNCTION && operand->type->kind != TYPE_POINTER &&
        operand->type->kind != TYPE_REFERENCE)
        return operand_misuse(operand, operand->value && !operand->type->is_signless
                                           ? "which is no pointer; cast it, as in *(int *)ADDRESS"
                                           : "so it is no pointer");
    TRY(operand_fetch(context, operand));
    struct operand target = operand_at(search_definition(context, type_target(operand->type)),
                                       ir_followed(context->pool, operand->value, operand->label));
    target.label = operand->label;
    target.module = operand->module;
    *operand = target;
    return NULL;
}

struct error *operand_resolve(struct context *context, struct operand *operand)
{
    if (operand->type->kind == TYPE_REFERENCE)
        TRY(operand_follow(context, operand));
    return operand->type->is_dynamic ? dynamic_array_resolve(context, operand) : NULL;
}

static const struct type *lasting_type(const struct context *context, const struct type *type)
{
    const struct loaded_module *program;
    const struct type *inner = type;

    while (inner->is_temporary && inner->target)
        inner = inner->target;
    if (inner->is_signless || type->kind == TYPE_FUNCTION || type->kind == TYPE_VOID ||
        type == &type_unknown)
        return NULL;
    if (!type->is_temporary)
        return type;
    return address_space_modules(context->scope->space, &program)
               ? type_keep(name_index_of(program->module)->pool, type)
               : NULL;
}

struct error *operand_locate(const struct context *context, const struct operand *operand,
                             struct object *object)
{
    const struct ir_node *address = operand->address;

    if (!address)
        TRY(operand_address(context, operand, &address));
    *object = (struct object){.size = operand->size,
                              .type = lasting_type(context, operand->type),
                              .bit_offset = operand->bit_offset,
                              .bit_size = operand->bit_size,
                              .is_thread_local = operand->is_thread_local,
                              .is_allocated = operand->is_allocated,
                              .module = operand->module,
                              .is_in_node = operand->is_in_node};
    if (operand->owner_word)
        error_free(ir_evaluate(context->scope, operand->owner_word, NULL, &object->owner_word));
    return ir_evaluate(context->scope, address, object, &object->address);
}
