/* Makes the children of containers, smart pointers and wrappers. */
#include "debuginfo/inspect/elements.h"

#include <inttypes.h>

#include "base/text.h"
#include "debuginfo/inspect/format_operand.h"
#include "debuginfo/library/access.h"
#include "debuginfo/library/contents.h"
#include "debuginfo/library/nodes.h"

enum { KEY_TEXT_MAX = 200 };

/* Finds the container or other library object that the variable is. A string
 * has nothing to list but its text, and an Option lists its variant as any enum does. */
static const struct library_type *find_subject(const struct variable *variable,
                                               struct operand *subject)
{
    const struct library_type *library = library_type_of(variable->operand->type);

    *subject = *variable->operand;
    return variable->is_raw || library_is_text(library) || subject->type->has_variants ? NULL
                                                                                       : library;
}

bool elements_count(const struct variable *variable, uint64_t *count, bool *is_array)
{
    const struct context *context = &variable->inspection->context;
    struct operand subject;
    const struct library_type *library = find_subject(variable, &subject);
    AUTO(error_free) struct error *error = NULL;

    if (!library)
        return false;
    *is_array = library_is_container(library);
    *count = 1;
    if (*is_array)
        error = library_read_length(context, &subject, count);
    else if (library->kind != LIBRARY_WRAPPER)
        error = ir_evaluate(context->scope, library_is_full(context, &subject), NULL, count);
    if (error || library->element->kind == TYPE_VOID)
        *count = 0;
    return true;
}

static const struct variable *content_child(const struct variable *variable,
                                            const struct library_type *library,
                                            struct operand operand)
{
    const bool is_pointer = library->kind == LIBRARY_POINTER;
    const char *path = variable->expression;
    AUTO_FREE char *name = is_pointer ? xasprintf("*%s", variable->name) : xstrdup("value");

    library_take_content(&variable->inspection->context, &operand);
    return variable_new(variable->inspection, name,
                        path ? xasprintf(is_pointer ? "(*%s)" : "%s.value()", path) : NULL,
                        operand);
}

/* The walk is kept with the variable, so that each page of children goes on from the last. */
static struct error *find_entry(const struct variable *variable, uint64_t index,
                                struct operand *key, struct operand *value)
{
    struct node_walk **walk = &((struct variable *)variable)->walk;

    if (!*walk) {
        struct node_walk *started;

        TRY(node_walk_new(&variable->inspection->context, variable->operand, &started));
        *walk = started;
    }
    if (!node_walk_entry(*walk, index, key, value))
        return error_new(ERROR_FAILED, "corrupt: %s", node_walk_damage(*walk) ?: "it has changed");
    return NULL;
}

/* Whether the text of a key, typed between brackets, finds that entry again. */
static bool can_look_up(const struct library_type *library, const char *key)
{
    const struct type *type = library->key;

    return !library->has_equal_keys && *key != '<' && strlen(key) < KEY_TEXT_MAX &&
           (library_is_text(library_type_of(type)) ||
            (type->kind >= TYPE_INTEGER && type->kind <= TYPE_POINTER && type->size <= 8));
}

const struct variable *elements_child(const struct variable *variable, uint64_t index)
{
    struct inspection *inspection = variable->inspection;
    struct context *context = &inspection->context;
    struct operand key = {0}, value;
    const struct library_type *library = find_subject(variable, &value);
    AUTO_TEXT(text);

    if (!library_is_container(library))
        return content_child(variable, library, value);

    AUTO(error_free)
    struct error *error =
        library_has_nodes(library)
            ? find_entry(variable, index, &key, &value)
            : library_take_element(context, &value, ir_constant(context->pool, index));
    if (!error && key.type)
        error = operand_format(&inspection->scope, &key, &text);
    if (error)
        value = operand_at(library->element, ir_failure(context->pool, "%s", error->message));
    if (error || !key.type)
        utstring_printf(&text, "%" PRIu64, index);

    const char *inside = utstring_body(&text);
    AUTO_FREE char *name = xasprintf("[%.*s]", (int)text_clip(inside, KEY_TEXT_MAX), inside);
    const bool has_path =
        variable->expression && !error && (!key.type || can_look_up(library, inside));
    return variable_new(inspection, name,
                        has_path ? xasprintf("%s%s", variable->expression, name) : NULL, value);
}
