/* The methods of library types that an expression can use, under their names in C++ and Rust. */
#include "base/text.h"
#include "debuginfo/expr/call.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/library/access.h"

enum method {
    LENGTH,
    IS_EMPTY,
    CAPACITY,
    FRONT,
    BACK,
    ELEMENT,
    DATA,
    USE_COUNT,
    IS_FULL,
    IS_NOT_FULL,
    CONTENT,
};

#define KIND(name) (1u << LIBRARY_##name)

enum {
    RUNS = KIND(STRING) | KIND(VECTOR),
    SEQUENCES = RUNS | KIND(BITS) | KIND(DEQUE) | KIND(LIST),
    CONTAINERS = SEQUENCES | KIND(TREE) | KIND(HASH),
};

struct method_name {
    const char *name;
    enum method method;
    unsigned kinds;
};

static const struct method_name methods[] = {
    {"size", LENGTH, CONTAINERS},
    {"len", LENGTH, CONTAINERS},
    {"length", LENGTH, KIND(STRING)},
    {"empty", IS_EMPTY, CONTAINERS},
    {"is_empty", IS_EMPTY, CONTAINERS},
    {"capacity", CAPACITY, RUNS},
    {"front", FRONT, SEQUENCES},
    {"back", BACK, SEQUENCES},
    {"at", ELEMENT, CONTAINERS},
    {"data", DATA, RUNS},
    {"c_str", DATA, KIND(STRING)},
    {"as_ptr", DATA, RUNS},
    {"get", DATA, KIND(POINTER)},
    {"use_count", USE_COUNT, KIND(POINTER)},
    {"has_value", IS_FULL, KIND(OPTIONAL)},
    {"is_some", IS_FULL, KIND(OPTIONAL)},
    {"is_none", IS_NOT_FULL, KIND(OPTIONAL)},
    {"value", CONTENT, KIND(OPTIONAL) | KIND(WRAPPER)},
    {"unwrap", CONTENT, KIND(OPTIONAL) | KIND(WRAPPER)},
    {"get", CONTENT, KIND(WRAPPER)},
    {"load", CONTENT, KIND(WRAPPER)},
    {"borrow", CONTENT, KIND(WRAPPER)},
    {"borrow_mut", CONTENT, KIND(WRAPPER)},
};

/* These give a Result around the content of a Mutex or RwLock, which `unwrap` then opens. */
static bool is_locking(struct slice name)
{
    return slice_is(name, "lock") || slice_is(name, "read") || slice_is(name, "write");
}

static bool applies(const struct method_name *entry, const struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);

    if (!library)
        return operand->type->kind == TYPE_ARRAY && !operand->type->is_incomplete &&
               !operand->type->is_signless && !operand->type->rank && (entry->kinds & KIND(VECTOR));
    /* An Rc stands for its content in Rust, so `get` is that of the Cell inside. */
    return (entry->kinds & 1u << library->kind) &&
           (entry->method != USE_COUNT || library_has(library, FIELD_OWNERS)) &&
           !(library->kind == LIBRARY_POINTER && library->vendor == VENDOR_RUST &&
             entry->method == DATA);
}

static const struct method_name *find_method(struct slice name, const struct operand *operand)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_is(name, methods[i].name) && applies(&methods[i], operand))
            return &methods[i];
    return NULL;
}

bool method_is_known(struct slice name, const struct operand *operand)
{
    return find_method(name, operand);
}

static struct error *no_such_method(struct slice name, const struct operand *operand)
{
    const char *separator = "; it knows";
    AUTO_TEXT(problem);

    utstring_printf(&problem, "and debugd cannot call its %.*s()", SLICE(name));
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (applies(&methods[i], operand))
            utstring_printf(&problem, "%s %s", TAKE_AS(separator, ","), methods[i].name);
    return operand_misuse(operand, utstring_body(&problem));
}

static struct operand size_value(const struct context *context, const struct ir_node *value)
{
    return operand_computed(type_integer(context->arch->word_size, false), value);
}

static struct error *apply_to_array(struct context *context, enum method method,
                                    struct operand *array)
{
    const uint64_t count = array->type->count;

    if (method == DATA)
        return operand_fetch(context, array);
    if (method == FRONT || method == BACK)
        return sema_index(
            context, array,
            size_value(context, ir_constant(context->pool, method == BACK ? count - 1 : 0)), true);
    *array = method == IS_EMPTY ? operand_computed(&type_bool, ir_constant(context->pool, !count))
                                : size_value(context, ir_constant(context->pool, count));
    return NULL;
}

static struct error *take_end(struct context *context, bool is_back, struct operand *operand)
{
    const struct operand container = *operand;
    const struct ir_node *length = library_length(context, operand);

    TRY(library_take_element(context, operand,
                             is_back ? ir_apply(context->pool, OP_SUBTRACT, length, 1)
                                     : ir_constant(context->pool, 0)));
    operand->address = library_require(context, &container, length, operand->address, "is empty");
    return NULL;
}

static struct error *apply(struct context *context, enum method method, struct operand *operand)
{
    const struct library_type *library = library_type_of(operand->type);
    const struct ir_node *value;

    if (!library)
        return apply_to_array(context, method, operand);
    switch (method) {
    case LENGTH:
        library_take_length(context, operand);
        break;
    case IS_EMPTY:
        library_take_emptiness(context, operand);
        break;
    case CAPACITY:
        value = library_capacity(context, operand);
        if (!value)
            return operand_misuse(operand, "which has no capacity");
        *operand = size_value(context, value);
        break;
    case FRONT:
    case BACK:
        return take_end(context, method == BACK, operand);
    case DATA:
        *operand = operand_computed(type_pointer_to(context->pool, context->arch, library->element),
                                    library_data(context, operand));
        break;
    case USE_COUNT:
        library_take_use_count(context, operand);
        break;
    case IS_FULL:
    case IS_NOT_FULL:
        value = library_is_full(context, operand);
        *operand = operand_computed(
            &type_bool, method == IS_FULL ? value : ir_unary(context->pool, OP_NOT, value));
        break;
    default:
        library_take_content(context, operand);
    }
    return NULL;
}

struct error *call_method(struct context *context, struct slice name, const struct node *argument,
                          struct operand *operand, bool *is_method)
{
    struct operand receiver = *operand, innermost = {0};
    const struct method_name *entry = NULL;

    *is_method = true;
    for (int depth = 0; depth < SEMA_MAX_LAYERS && !(entry = find_method(name, &receiver));
         depth++) {
        const struct library_type *library = library_type_of(receiver.type);

        if (library && library->kind == LIBRARY_WRAPPER && library->vendor == VENDOR_RUST &&
            is_locking(name)) {
            *operand = receiver;
            return NULL;
        }
        innermost = library ? receiver : innermost;
        if (!sema_open_layer(context, &receiver))
            break;
    }
    if (!entry) {
        *is_method = innermost.type;
        return innermost.type ? no_such_method(name, &innermost) : NULL;
    }
    *operand = receiver;
    /* The argument of `load` is a memory order, which does not matter here. */
    if ((entry->method == ELEMENT) != (argument != NULL) && !slice_is(name, "load"))
        return error_new(ERROR_INVALID, "%s takes %s argument", entry->name,
                         argument ? "no" : "one");
    return entry->method == ELEMENT ? sema_subscript(context, operand, argument, true)
                                    : apply(context, entry->method, operand);
}
