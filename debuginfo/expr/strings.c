/* Compares strings a word at a time, since a condition's bytecode has no loops. */
#include "debuginfo/expr/strings.h"

#include "debuginfo/library/access.h"

enum { WORD = 8 };

/* How many instructions a loop that is written out may take: in a condition, and when it is
 * evaluated at once. */
enum { LOOP_IN_CONDITION = 900, LOOP_NOW = 7000 };

/* One side of a comparison of Fortran. Past its end it reads as blanks. */
static const struct ir_node *padded_word(const struct context *context, const struct operand *text,
                                         uint64_t at, unsigned size)
{
    return at < text->size
               ? operand_word(context, text, at, size)
               : ir_constant(context->pool, bytes_load((const uint8_t *)"        ", size, false));
}

/* Fortran compares as if the shorter string were filled up with blanks. */
static struct error *compare_padded(const struct context *context, struct operand *text,
                                    const struct operand *other)
{
    const uint64_t shorter = MIN(text->size, other->size), longer = MAX(text->size, other->size);
    UT_array *pool = context->pool;
    const struct ir_node *equal = NULL;

    if (text->type->is_incomplete || other->type->is_incomplete)
        return operand_misuse(text->type->is_incomplete ? text : other,
                              "whose length is not fixed; compare single characters, as in "
                              "name(1) == 'a'");
    if (longer > EXPR_MAX_LENGTH)
        return operand_misuse(text, "which is too long to compare");
    for (uint64_t at = 0, size; at < longer; at += size) {
        size = MIN(WORD - at % WORD, (at < shorter ? shorter : longer) - at);

        const struct ir_node *same = ir_binary(pool, OP_EQUAL, padded_word(context, text, at, size),
                                               padded_word(context, other, at, size));
        equal = equal ? ir_binary(pool, OP_AND, equal, same) : same;
    }
    *text = operand_computed(type_integer(4, true), equal ?: ir_constant(pool, 1));
    return NULL;
}

struct error *strings_equal_fortran(const struct context *context, struct operand *text,
                                    const struct operand *other)
{
    if (!type_is_fortran_string(text->type) || !type_is_fortran_string(other->type))
        return operand_misuse(type_is_fortran_string(text->type) ? other : text,
                              "so it cannot be compared with a string");
    return compare_padded(context, text, other);
}

/* Any string but one of Fortran. */
struct string {
    struct operand bytes;          /* its first character */
    uint64_t room;                 /* the size of its array, or 0 if that is unknown */
    const struct ir_node *length;  /* NULL if it ends at a NUL */
    const struct ir_node *pointer; /* NULL unless it was given as a pointer */
};

static struct error *string_of(struct context *context, const struct operand *operand, bool is_text,
                               struct string *string)
{
    const struct type *type = operand->type;

    *string = (struct string){.bytes = *operand};
    if (library_is_text(library_type_of(type))) {
        string->length = library_length(context, operand);
        return library_take_element(context, &string->bytes, ir_constant(context->pool, 0));
    }
    if ((type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY) ||
        (is_text && type_target(type)->size != 1))
        return operand_misuse(operand,
                              is_text ? "which is no string" : "which is no array or pointer");
    if (type->kind == TYPE_ARRAY) {
        string->room = type->size;
        return NULL;
    }
    TRY(operand_fetch(context, &string->bytes));
    string->pointer = string->bytes.value;
    return operand_follow(context, &string->bytes);
}

/* The character at `at`, which is a NUL past the string's end. */
static const struct ir_node *character_at(const struct context *context,
                                          const struct string *string, uint64_t at)
{
    UT_array *pool = context->pool;
    const struct ir_node *nul = ir_constant(pool, 0);

    if (string->room && at >= string->room)
        return nul;

    const struct ir_node *stored = operand_word(context, &string->bytes, at, 1);
    return string->length
               ? ir_choice(pool, ir_binary(pool, OP_LESS, ir_constant(pool, at), string->length),
                           stored, nul)
               : stored;
}

/* Compares the first `size` bytes. Each word is read only if those before it were equal, since a
 * string may end just before unmapped memory. */
static const struct ir_node *starts_equal(const struct context *context, const struct string *a,
                                          const struct string *b, uint64_t size)
{
    const uint64_t stored = MIN(size, MIN(a->room ?: size, b->room ?: size));
    UT_array *pool = context->pool;
    const struct ir_node *equal = stored == size
                                      ? ir_constant(pool, 1)
                                      : ir_binary(pool, OP_EQUAL, character_at(context, a, stored),
                                                  character_at(context, b, stored));

    for (uint64_t end = stored, start; end; end = start) {
        start = (end - 1) / WORD * WORD;
        equal = ir_choice(pool,
                          ir_binary(pool, OP_EQUAL,
                                    operand_word(context, &a->bytes, start, end - start),
                                    operand_word(context, &b->bytes, start, end - start)),
                          equal, ir_constant(pool, 0));
    }
    return equal;
}

/* Whether the first `count` characters equal those of a literal. A null pointer equals nothing. */
static const struct ir_node *equals_literal(const struct context *context,
                                            const struct string *string,
                                            const struct string *literal, uint64_t count)
{
    const uint64_t length = literal->room - 1;
    UT_array *pool = context->pool;
    const struct ir_node *test = string->pointer;

    if (string->length)
        test = count > length
                   ? ir_apply(pool, OP_EQUAL, string->length, length)
                   : ir_unary(pool, OP_NOT, ir_apply(pool, OP_LESS, string->length, count));

    const struct ir_node *equal =
        starts_equal(context, string, literal, MIN(count, length + !string->length));
    return test ? ir_choice(pool, test, equal, ir_constant(pool, 0)) : equal;
}

static bool is_literal(const struct string *string)
{
    return string->bytes.pieces && string->bytes.pieces->kind == PIECE_BYTES && string->room &&
           !string->bytes.type->name_index && string->bytes.type->is_temporary;
}

/* How many rounds of a loop fit, if each takes `weight` instructions. */
static uint64_t rounds_of(const struct context *context, unsigned weight)
{
    return (context->purpose == FOR_NOW ? LOOP_NOW : LOOP_IN_CONDITION) / weight;
}

/* What a loop gives if the string goes on after its last round. A condition fails, by reading
 * address 0, and so its hit is shown. */
static const struct ir_node *too_long(const struct context *context, const struct string *string)
{
    UT_array *pool = context->pool;

    return context->purpose == FOR_NOW
               ? ir_failure(pool, "%.*s is too long for that", SLICE(string->bytes.label))
               : ir_load(pool, ir_constant(pool, 0), 1, string->bytes.label);
}

static const struct ir_node *unrolled(UT_array *pool, const struct ir_node *loop)
{
    struct ir_node *copy = pool_keep(pool, xmemdup(loop, sizeof *loop));

    copy->is_unrolled = true;
    return copy;
}

/* One comparison of two strings, a character at a time. */
struct comparison {
    struct string a, b;
    bool ends_at_nul;
    bool wants_order; /* otherwise, any difference gives 1 */
};

static const struct ir_node *compare_round(const struct context *context,
                                           const struct comparison *comparison, uint64_t at,
                                           const struct ir_node *rest)
{
    UT_array *pool = context->pool;
    const struct ir_node *a = character_at(context, &comparison->a, at);
    const struct ir_node *b = character_at(context, &comparison->b, at);
    const struct ir_node *goes_on = a->weight < b->weight ? a : b;

    /* The strings of a library can have a NUL in their text. */
    if (comparison->a.length && comparison->b.length)
        goes_on = ir_binary(pool, OP_LESS, ir_constant(pool, at), comparison->a.length);
    if (comparison->ends_at_nul)
        rest = ir_choice(pool, goes_on, rest, ir_constant(pool, 0));
    return ir_choice(pool, ir_binary(pool, OP_EQUAL, a, b), rest,
                     comparison->wants_order ? ir_binary(pool, OP_SUBTRACT, a, b)
                                             : ir_constant(pool, 1));
}

static const struct ir_node *compare_each(const struct context *context,
                                          const struct comparison *comparison, uint64_t count)
{
    const struct ir_node *same = ir_constant(context->pool, 0);
    const uint64_t rounds = MIN(
        count, rounds_of(context, compare_round(context, comparison, count > 1, same)->weight + 4));
    const struct ir_node *result = rounds == count ? same : too_long(context, &comparison->a);

    for (uint64_t at = rounds; at--;)
        result = compare_round(context, comparison, at, result);
    return unrolled(context->pool, result);
}

static struct operand exact_result(UT_array *pool, const struct type *type,
                                   const struct ir_node *is_not_zero, const struct ir_node *value)
{
    return operand_computed(type, ir_binary(pool, IR_EXACT, is_not_zero, value));
}

struct error *strings_compare(struct context *context, struct operand *text,
                              const struct operand *other, uint64_t count, bool ends_at_nul)
{
    struct comparison comparison = {.ends_at_nul = ends_at_nul};
    const struct string *a = &comparison.a, *b = &comparison.b;
    UT_array *pool = context->pool;
    const struct ir_node *differs;

    TRY(string_of(context, text, ends_at_nul, &comparison.a));
    TRY(string_of(context, other, ends_at_nul, &comparison.b));

    const uint64_t room = MIN(a->room ?: UINT64_MAX - 1, b->room ?: UINT64_MAX - 1);
    if (!ends_at_nul && count > MIN(room, EXPR_MAX_LENGTH))
        return error_new(ERROR_INVALID, "at most %zu bytes can be compared here",
                         (size_t)MIN(room, EXPR_MAX_LENGTH));
    count = MIN(count, room + 1);
    if (!ends_at_nul)
        differs = ir_unary(pool, OP_NOT, starts_equal(context, a, b, count));
    else if (is_literal(a) || is_literal(b))
        differs =
            ir_unary(pool, OP_NOT,
                     equals_literal(context, is_literal(b) ? a : b, is_literal(b) ? b : a, count));
    else
        differs = compare_each(context, &comparison, count);
    if (a->length && b->length && count == UINT64_MAX)
        differs = ir_choice(pool, ir_binary(pool, OP_EQUAL, a->length, b->length), differs,
                            ir_constant(pool, 1));
    comparison.wants_order = true;
    *text = exact_result(pool, type_integer(4, true), differs,
                         compare_each(context, &comparison, count));
    return NULL;
}

struct error *strings_length(struct context *context, struct operand *text, uint64_t bound)
{
    const struct type *type = type_integer(context->arch->word_size, false);
    UT_array *pool = context->pool;
    struct string string;

    TRY(string_of(context, text, true, &string));
    if (string.length) {
        library_take_length(context, text);
        return NULL;
    }

    const struct ir_node *first = character_at(context, &string, 0);
    const uint64_t most = MIN(bound, string.room ?: UINT64_MAX);
    const uint64_t rounds = MIN(most, rounds_of(context, first->weight + 5));
    const struct ir_node *length =
        rounds == most ? ir_constant(pool, most) : too_long(context, &string);
    for (uint64_t at = rounds; at--;)
        length = ir_choice(pool, character_at(context, &string, at), length, ir_constant(pool, at));
    *text = exact_result(pool, type, first, unrolled(pool, length));
    return NULL;
}

struct error *strings_read(struct context *context, const struct operand *text,
                           const uint8_t **bytes, size_t *length)
{
    uint8_t *copy = pool_keep(context->pool, xcalloc(EXPR_MAX_LENGTH, 1));
    uint64_t stated = UINT64_MAX, character;
    struct string string;

    TRY(string_of(context, text, true, &string));
    if (is_literal(&string))
        stated = string.room - 1;
    else if (context->purpose != FOR_NOW)
        return operand_misuse(text, "and a key in a condition has to be a constant");
    else if (string.length)
        TRY(ir_evaluate(context->scope, string.length, NULL, &stated));
    *bytes = copy;
    for (*length = 0; *length < stated; copy[(*length)++] = character) {
        if (*length == EXPR_MAX_LENGTH)
            return operand_misuse(text, "and is too long for a key");
        TRY(ir_evaluate(context->scope, character_at(context, &string, *length), NULL, &character));
        if (!character && stated == UINT64_MAX)
            break;
    }
    return NULL;
}

struct operand strings_literal(const struct context *context, struct slice literal)
{
    uint8_t *bytes = pool_keep(context->pool, xcalloc(literal.length + 1, 1));
    const size_t size = lexer_string(literal, bytes) + 1;

    return operand_in(type_array_of(context->pool, type_char(context->arch), size),
                      POOL_NEW(context->pool, struct piece, PIECE_BYTES, size, .bytes = bytes));
}

struct error *strings_equal_literal(struct context *context, struct operand *text,
                                    struct slice literal)
{
    if (!type_is_fortran_string(text->type)) {
        const struct operand other = strings_literal(context, literal);
        struct string string;

        TRY(string_of(context, text, true, &string));
        *text = operand_computed(type_integer(4, true),
                                 equals_literal(context, &string,
                                                &(struct string){other, .room = other.size},
                                                UINT64_MAX));
        return NULL;
    }

    const size_t room = MAX((size_t)literal.length, MIN(text->size, EXPR_MAX_LENGTH));
    AUTO_FREE uint8_t *bytes = xcalloc(room + 1, 1);
    const size_t length = lexer_string(literal, bytes);

    memset(bytes + length, ' ', room - length);

    const struct piece piece = {PIECE_BYTES, room, .bytes = bytes};
    const struct operand padded =
        operand_in(type_array_of(context->pool, text->type->target, room), &piece);
    return compare_padded(context, text, &padded);
}
