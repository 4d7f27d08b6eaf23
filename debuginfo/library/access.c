/* Does what the accessors of the standard libraries do, by building IR. */
#include "debuginfo/library/access.h"

#include "debuginfo/library/nodes.h"
#include "debuginfo/operand/search.h"

/* The word that is `index` words after a field. */
static const struct ir_node *word_after(const struct context *context,
                                        const struct operand *operand, enum library_field field,
                                        uint64_t index)
{
    const unsigned word = context->arch->word_size;

    return operand_word(context, operand,
                        library_type_of(operand->type)->offsets[field] + index * word, word);
}

const struct ir_node *library_field(const struct context *context, const struct operand *operand,
                                    enum library_field field)
{
    return word_after(context, operand, field, 0);
}

const struct ir_node *library_require(const struct context *context, const struct operand *operand,
                                      const struct ir_node *test, const struct ir_node *address,
                                      const char *problem)
{
    return ir_choice(context->pool, test, address,
                     context->purpose == FOR_NOW
                         ? ir_failure(context->pool, "%.*s %s", SLICE(operand->label), problem)
                         : ir_constant(context->pool, 0));
}

/* The number of elements from one pointer to another. */
static const struct ir_node *distance(const struct context *context, const struct ir_node *from,
                                      const struct ir_node *to, uint64_t size)
{
    UT_array *pool = context->pool;

    return ir_apply(
        pool, OP_DIVIDE_SIGNED,
        ir_extend(pool, ir_binary(pool, OP_SUBTRACT, to, from), 8 * context->arch->word_size, true),
        size);
}

/* The first bit of a string of libc++ says whether its text is on the heap. */
static const struct ir_node *is_long(const struct context *context, const struct operand *string)
{
    return ir_apply(context->pool, OP_AND, operand_word(context, string, 0, 1),
                    context->arch->big_endian ? 0x80 : 1);
}

static const struct ir_node *inner_address(const struct context *context,
                                           const struct operand *operand, uint64_t offset)
{
    const struct ir_node *address;
    AUTO(error_free) struct error *error = operand_address(context, operand, &address);

    return error ? ir_failure(context->pool, "%s", error->message)
                 : ir_apply(context->pool, OP_ADD, address, offset);
}

uint64_t library_deque_block(const struct library_type *library)
{
    const uint64_t size = MAX(library->element->size, 1);

    if (library->vendor == VENDOR_LIBCXX)
        return size < 256 ? 4096 / size : 16;
    return size < 512 ? 512 / size : 1;
}

/* How many elements lie before one of libstdc++'s deque iterators, in its block. */
static const struct ir_node *position_in_block(const struct context *context,
                                               const struct operand *deque,
                                               enum library_field iterator)
{
    return distance(context, word_after(context, deque, iterator, DEQUE_FIRST),
                    word_after(context, deque, iterator, DEQUE_CURRENT),
                    library_type_of(deque->type)->element->size);
}

static const struct ir_node *deque_length(const struct context *context,
                                          const struct operand *deque)
{
    UT_array *pool = context->pool;
    const struct ir_node *blocks =
        distance(context, word_after(context, deque, FIELD_DATA, DEQUE_NODE),
                 word_after(context, deque, FIELD_END, DEQUE_NODE), context->arch->word_size);

    return ir_binary(
        pool, OP_ADD,
        ir_apply(pool, OP_MULTIPLY, blocks, library_deque_block(library_type_of(deque->type))),
        ir_binary(pool, OP_SUBTRACT, position_in_block(context, deque, FIELD_END),
                  position_in_block(context, deque, FIELD_DATA)));
}

const struct ir_node *library_length(const struct context *context, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    UT_array *pool = context->pool;

    if (library_is_packed_string(library))
        return ir_choice(pool, is_long(context, operand),
                         library_field(context, operand, FIELD_LENGTH),
                         ir_apply(pool, OP_SHIFT_RIGHT, operand_word(context, operand, 0, 1),
                                  !context->arch->big_endian));
    if (library_has(library, FIELD_LENGTH))
        return library_field(context, operand, FIELD_LENGTH);
    if (!library_has(library, FIELD_END))
        return ir_constant(pool, library->fixed_length);
    if (library->kind == LIBRARY_DEQUE)
        return deque_length(context, operand);

    const struct ir_node *whole =
        distance(context, library_field(context, operand, FIELD_DATA),
                 library_field(context, operand, FIELD_END), library->element->size);
    if (library->kind != LIBRARY_BITS)
        return whole;
    /* An unsigned int after the pointer counts the bits that are used in the last word. */
    return ir_binary(
        pool, OP_ADD, ir_apply(pool, OP_MULTIPLY, whole, 8),
        operand_word(context, operand, library->offsets[FIELD_END] + context->arch->word_size, 4));
}

const struct ir_node *library_capacity(const struct context *context, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    const uint64_t size = library->element->size, word = context->arch->word_size;
    UT_array *pool = context->pool;

    if (library->kind == LIBRARY_VECTOR && library_has(library, FIELD_LIMIT))
        return distance(context, library_field(context, operand, FIELD_DATA),
                        library_field(context, operand, FIELD_LIMIT), size);
    /* A Vec of elements with no size stores no capacity. */
    if (library->kind > LIBRARY_VECTOR || !library_has(library, FIELD_CAPACITY) || !size)
        return NULL;

    const struct ir_node *stored = library_field(context, operand, FIELD_CAPACITY);
    if (library_is_packed_string(library)) {
        const uint64_t flag = context->arch->big_endian ? UINT64_C(1) << (8 * word - 1) : 1;

        return ir_choice(pool, is_long(context, operand),
                         ir_apply(pool, OP_SUBTRACT, ir_apply(pool, OP_AND, stored, ~flag), 1),
                         ir_constant(pool, (3 * word - 1) / size - 1));
    }
    if (library->kind != LIBRARY_STRING || library->vendor != VENDOR_LIBSTDCXX)
        return stored;
    /* A short string lies in the 16 bytes that otherwise hold the capacity. */
    return ir_choice(pool,
                     ir_binary(pool, OP_EQUAL, library_field(context, operand, FIELD_DATA),
                               inner_address(context, operand, library->offsets[FIELD_CAPACITY])),
                     ir_constant(pool, 15 / size), stored);
}

const struct ir_node *library_data(const struct context *context, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    const struct ir_node *pointer = library_field(context, operand, FIELD_DATA);

    if (library_is_packed_string(library))
        return ir_choice(context->pool, is_long(context, operand), pointer,
                         inner_address(context, operand, library->element->size));
    return ir_apply(context->pool, OP_ADD, pointer, library->content_offset);
}

const struct ir_node *library_is_full(const struct context *context, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    UT_array *pool = context->pool;

    if (library->kind == LIBRARY_POINTER)
        return ir_unary(pool, OP_NOT,
                        ir_unary(pool, OP_NOT, library_field(context, operand, FIELD_DATA)));

    const struct ir_node *is_equal =
        ir_apply(pool, OP_EQUAL,
                 operand_word(context, operand, library->offsets[FIELD_FLAG], library->flag_size),
                 library->flag_value & UINT64_MAX >> (64 - 8 * library->flag_size));
    return library->flag_means_full ? is_equal : ir_unary(pool, OP_NOT, is_equal);
}

/* Replaces the operand with a value that is computed from the bytes of `source`. */
static void take_view(const struct context *context, struct operand *operand, struct operand value,
                      enum view view, const struct operand *source)
{
    value.label = operand->label;
    value.module = operand->module;
    value.view = view;
    value.source = pool_keep(context->pool, xmemdup(source, sizeof *source));
    *operand = value;
}

void library_take_length(const struct context *context, struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    const unsigned word = context->arch->word_size;
    const struct type *type = type_integer(word, library->vendor == VENDOR_GO);
    const struct operand value =
        operand_computed(type, ir_extend(context->pool, library_length(context, operand), 8 * word,
                                         type->is_signed));

    if (library_has(library, FIELD_LENGTH) && !library_is_packed_string(library)) {
        const struct member stored = {
            .type = type, .offset = library->offsets[FIELD_LENGTH], .size = word};
        const struct operand source = operand_part(context, operand, &stored);

        take_view(context, operand, value, VIEW_BYTES, &source);
    } else if (ir_is_constant(value.value)) {
        *operand = value;
    } else {
        take_view(context, operand, value, VIEW_LENGTH, operand);
    }
}

void library_take_emptiness(const struct context *context, struct operand *operand)
{
    const struct ir_node *value = ir_unary(context->pool, OP_NOT, library_length(context, operand));

    take_view(context, operand, operand_computed(&type_bool, value), VIEW_EMPTY, operand);
}

/* Makes a watch on `part` notice when the pointer of `owner` no longer leads to it. */
static void tie_to_owner(const struct context *context, const struct operand *owner,
                         struct operand *part)
{
    const struct library_type *library = library_type_of(owner->type);

    part->label = owner->label;
    part->module = owner->module;
    if (owner->address && library->kind != LIBRARY_DEQUE && !library_is_packed_string(library))
        part->owner_word = inner_address(context, owner, library->offsets[FIELD_DATA]);
}

void library_take_use_count(const struct context *context, struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    /* libc++ stores the number of owners after the first. */
    const bool is_one_less = library->vendor == VENDOR_LIBCXX;
    const struct type *type =
        type_integer(library->vendor == VENDOR_LIBSTDCXX ? 4 : context->arch->word_size, true);
    UT_array *pool = context->pool;
    const struct ir_node *block = library_field(context, operand, FIELD_OWNERS);
    struct operand count =
        operand_at(type, ir_apply(pool, OP_ADD, ir_followed(pool, block, operand->label),
                                  library->owners_offset));

    tie_to_owner(context, operand, &count);

    const struct ir_node *stored =
        ir_extend(pool, operand_word(context, &count, 0, type->size), 8 * type->size, true);
    const struct ir_node *value =
        ir_choice(pool, block, ir_apply(pool, OP_ADD, stored, is_one_less), ir_constant(pool, 0));
    take_view(context, operand, operand_computed(type, value),
              is_one_less ? VIEW_PLUS_ONE : VIEW_BYTES, &count);
}

static const struct ir_node *element_at(UT_array *pool, const struct ir_node *first,
                                        const struct ir_node *position, uint64_t size)
{
    return ir_binary(pool, OP_ADD, first, ir_apply(pool, OP_MULTIPLY, position, size));
}

static const struct ir_node *deque_element(const struct context *context,
                                           const struct operand *deque,
                                           const struct ir_node *position)
{
    const struct library_type *library = library_type_of(deque->type);
    const bool is_gnu = library->vendor == VENDOR_LIBSTDCXX;
    const uint64_t count = library_deque_block(library), word = context->arch->word_size;
    UT_array *pool = context->pool;
    const struct ir_node *blocks = word_after(context, deque, FIELD_DATA, is_gnu ? DEQUE_NODE : 0);
    const struct ir_node *index = ir_binary(pool, OP_ADD,
                                            is_gnu ? position_in_block(context, deque, FIELD_DATA)
                                                   : library_field(context, deque, FIELD_START),
                                            position);
    const struct ir_node *entry = element_at(pool, ir_followed(pool, blocks, deque->label),
                                             ir_apply(pool, OP_DIVIDE, index, count), word);

    return element_at(pool, ir_load(pool, entry, word, deque->label),
                      ir_apply(pool, OP_REMAINDER, index, count), library->element->size);
}

/* An element of a vector<bool> is a bit-field, whose place in its byte must be known now. */
static struct error *bit_at(const struct context *context, const struct operand *bits,
                            const struct ir_node *position, struct operand *bit)
{
    const uint64_t word = context->arch->word_size;
    UT_array *pool = context->pool;
    uint64_t index;

    if (!ir_is_constant(position) && context->purpose != FOR_NOW)
        return operand_misuse(bits, "so its index in a condition has to be a constant");
    TRY(ir_evaluate(context->scope, position, NULL, &index));

    const uint64_t byte = context->arch->big_endian ? index / 8 ^ (word - 1) : index / 8;
    const struct ir_node *first = ir_followed(pool, library_data(context, bits), bits->label);
    *bit = operand_at(&type_bool, ir_after(pool, position, ir_apply(pool, OP_ADD, first, byte)));
    bit->bit_offset = index % 8;
    bit->bit_size = 1;
    return NULL;
}

struct error *library_take_element(struct context *context, struct operand *operand,
                                   const struct ir_node *position)
{
    const struct library_type *library = library_type_of(operand->type);
    const struct type *type = library->element;
    UT_array *pool = context->pool;
    struct operand element;

    if (type->is_incomplete && !type->size)
        return operand_misuse(operand, "and no debug info defines the type of its elements");
    if (library_has_nodes(library))
        return nodes_take_position(context, operand, position);
    if (library->kind == LIBRARY_BITS)
        TRY(bit_at(context, operand, position, &element));
    else if (library->kind == LIBRARY_DEQUE)
        element = operand_at(type, deque_element(context, operand, position));
    else
        element = operand_at(
            type,
            element_at(pool, ir_followed(pool, library_data(context, operand), operand->label),
                       position, type->size));
    tie_to_owner(context, operand, &element);
    *operand = element;
    return NULL;
}

void library_take_content(struct context *context, struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    const struct type *type = search_definition(context, library->element);
    UT_array *pool = context->pool;
    struct operand content;

    if (library->kind == LIBRARY_POINTER) {
        const struct ir_node *pointer = library_field(context, operand, FIELD_DATA);

        content =
            operand_at(type, ir_apply(pool, OP_ADD, ir_followed(pool, pointer, operand->label),
                                      library->content_offset));
        tie_to_owner(context, operand, &content);
    } else {
        content = operand_part(context, operand,
                               &(struct member){.type = type,
                                                .offset = library->offsets[FIELD_CONTENT],
                                                .size = type->size});
    }
    /* A watch may wait in an empty optional for the value that is going to be put there. */
    if (library->kind == LIBRARY_OPTIONAL && !context->is_locating && content.address &&
        !content.is_thread_local)
        content.address = library_require(context, operand, library_is_full(context, operand),
                                          content.address, "holds no value");
    *operand = content;
}

void library_unwrap(struct context *context, struct operand *operand)
{
    for (const struct library_type *library;
         (library = library_type_of(operand->type)) && library->kind == LIBRARY_WRAPPER;)
        library_take_content(context, operand);
}
