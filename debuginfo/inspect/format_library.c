/* Formats a value of a library type as its source would write it: `{1, 2, 3}` or `"busy"`. */
#include <inttypes.h>

#include "base/text.h"
#include "debuginfo/inspect/format_operand.h"
#include "debuginfo/library/access.h"
#include "debuginfo/library/contents.h"
#include "debuginfo/library/nodes.h"

/* An Rc can lead back to itself. */
enum { MAX_NESTING = 12 };

static struct error *put_text(const struct formatter *formatter, const struct operand *string)
{
    struct text_copy text;

    TRY(library_read_text(&formatter->context, string, VALUE_TEXT_MAX + 1, &text));
    text_format(text.bytes, text.size, formatter->limit, formatter->out);
    return NULL;
}

static struct error *put_entry(struct formatter *formatter, const struct operand *container,
                               struct node_walk *walk, uint64_t position)
{
    struct operand key = {0}, value = *container;

    if (!walk)
        TRY(library_take_element(&formatter->context, &value,
                                 ir_constant(formatter->context.pool, position)));
    else if (!node_walk_entry(walk, position, &key, &value))
        return error_new(ERROR_FAILED, "%s", node_walk_damage(walk));
    if (key.type) {
        text_append(formatter->out, "[");
        TRY(formatter_put(formatter, &key));
        text_append(formatter->out, "] = ");
    }

    AUTO(error_free) struct error *error = formatter_put(formatter, &value);
    return error ? error_new(ERROR_FAILED, "its element %" PRIu64 " cannot be read", position)
                 : NULL;
}

static struct error *put_elements(struct formatter *formatter, const struct operand *container)
{
    struct node_walk *walk = NULL;
    uint64_t length;

    TRY(library_read_length(&formatter->context, container, &length));
    if (library_has_nodes(library_type_of(container->type)))
        TRY(node_walk_new(&formatter->context, container, &walk));
    text_append(formatter->out, "{");
    for (uint64_t i = 0; i < length; i++) {
        text_append(formatter->out, i ? ", " : "");
        if (utstring_len(formatter->out) >= formatter->limit) {
            text_append(formatter->out, "...");
            break;
        }
        TRY(put_entry(formatter, container, walk, i));
    }
    text_append(formatter->out, "}");
    return NULL;
}

static struct error *put_content(struct formatter *formatter, const struct library_type *library,
                                 struct operand operand)
{
    struct context *context = &formatter->context;
    uint64_t is_full = true;

    if (library->kind == LIBRARY_POINTER && library->vendor != VENDOR_RUST) {
        operand = operand_computed(type_pointer_to(context->pool, context->arch, library->element),
                                   library_data(context, &operand));
        return formatter_put(formatter, &operand);
    }
    if (library->kind == LIBRARY_OPTIONAL)
        TRY(ir_evaluate(context->scope, library_is_full(context, &operand), NULL, &is_full));
    if (!is_full) {
        text_append(formatter->out, "std::nullopt");
        return NULL;
    }
    library_take_content(context, &operand);
    return formatter_put(formatter, &operand);
}

bool formatter_put_library(struct formatter *formatter, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    UT_string *out = formatter->out;
    const size_t start = utstring_len(out);

    /* An Option is an enum like any other. */
    if (!library || operand->type->has_variants)
        return false;
    if (formatter->depth == MAX_NESTING) {
        text_append(out, "{...}");
        return true;
    }
    formatter->depth++;
    AUTO(error_free)
    struct error *error = library_is_text(library) ? put_text(formatter, operand)
                          : library_is_container(library)
                              ? put_elements(formatter, operand)
                              : put_content(formatter, library, *operand);
    formatter->depth--;
    if (!error)
        return true;
    out->d[out->i = start] = '\0';
    /* In a record of a hit, memory is missing because it was not copied. */
    if (error->code != ERROR_FAILED || formatter->is_recorded)
        return false;
    utstring_printf(out, "<corrupt: %s>", error->message);
    return true;
}
