/* Computes a watched value from a copy of its container's members. */
#include "debuginfo/library/view.h"

#include "debuginfo/library/access.h"

static void narrow(struct object *object, uint64_t start, uint64_t end)
{
    object->view_offset = start;
    object->address += start;
    object->size = end - start;
}

void view_select(const struct arch *arch, enum view view, struct object *object)
{
    const struct library_type *library = library_type_of(object->type);
    const int64_t word = arch->word_size;

    object->view = view;
    object->viewed = object->type;
    object->type = NULL;
    if (!library)
        return;

    const int64_t data = library->offsets[FIELD_DATA], length = library->offsets[FIELD_LENGTH];
    if (library_is_packed_string(library))
        narrow(object, 0, (view == VIEW_TEXT ? 3 : 2) * word);
    else if (view == VIEW_TEXT)
        narrow(object, MIN(data, length), MAX(data, length) + word);
    else if (library_has(library, FIELD_LENGTH))
        narrow(object, length, length + word);
    else if (library->kind == LIBRARY_DEQUE)
        narrow(object, data, library->offsets[FIELD_END] + DEQUE_ITERATOR_WORDS * word);
    else if (library_has(library, FIELD_LIMIT))
        narrow(object, data, library->offsets[FIELD_LIMIT] + word);
}

struct object view_result(const struct arch *arch, const struct object *object)
{
    const struct type *type = object->view == VIEW_TEXT     ? library_text_type(arch)
                              : object->view == VIEW_EMPTY  ? &type_bool
                              : object->view == VIEW_LENGTH ? type_integer(arch->word_size, false)
                                                            : object->viewed;

    return (struct object){.size = type->size, .type = type, .module = object->module};
}

uint64_t view_number(struct address_space *space, const struct object *object, const uint8_t *bytes)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct scope scope = {.space = space};
    const struct context context = context_new(&scope, pool);
    const struct piece watched = {PIECE_BYTES, object->size, .bytes = bytes};
    const struct piece skipped = {PIECE_ABSENT, object->view_offset, .next = &watched};
    const struct operand container = operand_in(object->viewed, &skipped);
    uint64_t number = 0;

    if (object->view == VIEW_PLUS_ONE)
        return bytes_load(bytes, object->size, context.arch->big_endian) + 1;
    error_free(ir_evaluate(&scope, library_length(&context, &container), NULL, &number));
    return object->view == VIEW_EMPTY ? !number : number;
}

/* Two copies of the watched bytes. */
struct update {
    const struct arch *arch;
    const struct object *object;
    const uint8_t *before, *now;
};

/* The word that is `index` words after a field. */
static uint64_t word_in(const struct update *update, const uint8_t *bytes, enum library_field field,
                        uint64_t index)
{
    const struct object *object = update->object;
    const unsigned word = update->arch->word_size;
    const uint64_t at =
        library_type_of(object->viewed)->offsets[field] + index * word - object->view_offset;

    return at < object->size && word <= object->size - at
               ? bytes_load(bytes + at, word, update->arch->big_endian)
               : 0;
}

static bool has_changed(const struct update *update, enum library_field field, uint64_t index)
{
    return word_in(update, update->before, field, index) !=
           word_in(update, update->now, field, index);
}

/* New storage changes all three pointers, in any order. */
static bool is_vector_half_updated(const struct update *update)
{
    const uint64_t end = word_in(update, update->now, FIELD_END, 0);
    const bool has_moved = has_changed(update, FIELD_DATA, 0);

    if (!end && !word_in(update, update->now, FIELD_DATA, 0) &&
        !word_in(update, update->now, FIELD_LIMIT, 0))
        return false;
    return end < word_in(update, update->now, FIELD_DATA, 0) ||
           end > word_in(update, update->now, FIELD_LIMIT, 0) ||
           has_moved != has_changed(update, FIELD_LIMIT, 0) ||
           (has_moved && !has_changed(update, FIELD_END, 0));
}

static bool is_deque_half_updated(const struct update *update)
{
    const struct library_type *library = library_type_of(update->object->viewed);
    const uint64_t block = library_deque_block(library) * library->element->size;
    const enum library_field iterators[] = {FIELD_DATA, FIELD_END};
    unsigned in_new_table = 0;

    for (size_t i = 0; i < COUNT_OF(iterators); i++) {
        const uint64_t first = word_in(update, update->now, iterators[i], DEQUE_FIRST);
        const bool has_new_block = has_changed(update, iterators[i], DEQUE_FIRST);
        const bool has_new_node = has_changed(update, iterators[i], DEQUE_NODE);

        if (word_in(update, update->now, iterators[i], DEQUE_LAST) - first != block ||
            word_in(update, update->now, iterators[i], DEQUE_CURRENT) - first >= block ||
            (has_new_block && !has_new_node))
            return true;
        in_new_table += has_new_node && !has_new_block;
    }
    /* When the table of blocks is reallocated, both iterators get a new node for the same block. */
    return in_new_table == 1;
}

bool view_is_half_updated(const struct arch *arch, const struct object *object,
                          const uint8_t *before, const uint8_t *now)
{
    const struct library_type *library = library_type_of(object->viewed);
    const struct update update = {arch, object, before, now};
    const uint8_t long_flag = arch->big_endian ? 0x80 : 1;

    if (!library)
        return false;
    if (library_is_packed_string(library))
        return (*now & ~*before & long_flag) && !has_changed(&update, FIELD_LENGTH, 0);
    if (library_has(library, FIELD_LENGTH) || !library_has(library, FIELD_END))
        return false;
    if (library->kind == LIBRARY_DEQUE)
        return is_deque_half_updated(&update);
    /* At the end of a word of bits, the pointer advances and the count of bits starts again. */
    return is_vector_half_updated(&update) ||
           (library->kind == LIBRARY_BITS && !has_changed(&update, FIELD_END, 0) &&
            !word_in(&update, now, FIELD_END, 1) && word_in(&update, before, FIELD_END, 1) > 1);
}

struct error *view_read_text(const struct scope *scope, const struct object *object, UT_array *pool,
                             size_t most, struct text_copy *text)
{
    const struct context context = context_new(scope, pool);
    struct operand string =
        operand_at(object->viewed, ir_constant(pool, object->address - object->view_offset));

    string.label = slice_of("the string");
    return library_read_text(&context, &string, most, text);
}

unsigned view_parts_written(const struct arch *arch, const struct object *object, uint64_t address,
                            uint64_t size)
{
    const struct library_type *library = library_type_of(object->viewed);
    const uint64_t start = object->address - object->view_offset, word = arch->word_size;
    const bool sets_length =
        ranges_overlap(address, size, start + library->offsets[FIELD_LENGTH], word) ||
        (library_is_packed_string(library) && ranges_overlap(address, size, start, 1));

    return (sets_length ? STRING_LENGTH : 0) |
           (ranges_overlap(address, size, start + library->offsets[FIELD_DATA], word)
                ? STRING_POINTER
                : 0);
}
