/* Tells a sound container from a corrupt one by its own members, before any element is read. */
#include "debuginfo/library/contents.h"

#include <inttypes.h>

#include "debuginfo/elf/module_internal.h"
#include "debuginfo/library/access.h"

/* No machine that we run on gives a process more bytes than this. */
#define ADDRESS_SPACE_MAX (UINT64_C(1) << 47)

/* A hit's record holds no memory but the stack. A literal can still be read from its file. */
static bool read_bytes(const struct scope *scope, uint64_t address, uint8_t *bytes, size_t size)
{
    struct loaded_module loaded;

    if (!size || (scope->memory && memory_read(scope->memory, address, bytes, size)))
        return true;
    if (!address_space_module_at(scope->space, address, &loaded) || !loaded.module->image)
        return false;

    const GElf_Phdr *segment = image_segment_at(loaded.module->image, address - loaded.bias);
    const struct span file = image_bytes_at(loaded.module->image, address - loaded.bias);
    return segment && !(segment->p_flags & PF_W) && size <= file.size &&
           memcpy(bytes, file.bytes, size);
}

/* Checks that the first and the last element of a string or vector can be read. */
static struct error *check_storage(const struct context *context, const struct operand *container,
                                   uint64_t size)
{
    uint64_t address;
    uint8_t byte;

    TRY(ir_evaluate(context->scope, library_data(context, container), NULL, &address));
    if (!read_bytes(context->scope, address, &byte, 1))
        return error_new(ERROR_FAILED, "it points to unmapped memory at 0x%" PRIx64, address);
    if (!read_bytes(context->scope, address + size - 1, &byte, 1))
        return error_new(ERROR_FAILED, "its %" PRIu64 " bytes run into unmapped memory", size);
    return NULL;
}

struct error *library_read_length(const struct context *context, const struct operand *container,
                                  uint64_t *length)
{
    const struct library_type *library = library_type_of(container->type);
    const struct ir_node *room = library_capacity(context, container);
    const uint64_t size = library->element->size;
    uint64_t capacity = UINT64_MAX;

    TRY(ir_evaluate(context->scope, library_length(context, container), NULL, length));
    if (*length > ADDRESS_SPACE_MAX / MAX(size, 1))
        return error_new(ERROR_FAILED, "its length is %" PRId64, (int64_t)*length);
    if (room) /* An optimising compiler often drops the capacity. */
        error_free(ir_evaluate(context->scope, room, NULL, &capacity));
    if (*length > capacity)
        return error_new(ERROR_FAILED, "its length is %" PRIu64 ", but it has room for %" PRIu64,
                         *length, capacity);
    if (!*length || !size || library->kind > LIBRARY_BITS)
        return NULL;
    return check_storage(context, container,
                         library->kind == LIBRARY_BITS ? (*length + 7) / 8 : *length * size);
}

struct error *library_read_text(const struct context *context, const struct operand *string,
                                size_t most, struct text_copy *text)
{
    TRY(library_read_length(context, string, &text->length));
    TRY(ir_evaluate(context->scope, library_data(context, string), NULL, &text->address));
    text->length *= library_type_of(string->type)->element->size;
    text->size = MIN(text->length, most);

    uint8_t *bytes = pool_keep(context->pool, xcalloc(text->size + 1, 1));
    text->bytes = bytes;
    return read_bytes(context->scope, text->address, bytes, text->size)
               ? NULL
               : error_new(ERROR_FAILED, "a part of its text is not mapped");
}
