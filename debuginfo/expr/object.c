/* Finds the bytes that a watch expression names, and the name of given bytes. */
#include <inttypes.h>

#include "base/text.h"
#include "debuginfo/expr/expr.h"
#include "debuginfo/expr/lookup.h"
#include "debuginfo/expr/sema.h"
#include "debuginfo/library/access.h"
#include "debuginfo/library/view.h"
#include "debuginfo/operand/tls.h"

struct error *expr_check_object(const char *text)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct node *root;
    uint64_t size;

    return parse(pool, text, NULL, &root, &size);
}

static uint64_t widest_at(uint64_t address, uint64_t most)
{
    uint64_t size = 8;

    while (size > 1 && (address % size || size > most))
        size /= 2;
    return size;
}

static bool is_offset(const struct node *node)
{
    return node->kind == NODE_BINARY &&
           (slice_is(node->token.text, "+") || slice_is(node->token.text, "-"));
}

/* Narrows `object` to `size` bytes at `offset`. It keeps a type only if they are exactly one member
 * or element. Appends to `path` the innermost member that holds them, and any offset into that. */
static void cut(const struct arch *arch, struct object *object, uint64_t offset, uint64_t size,
                UT_string *path)
{
    const uint64_t address = object->address + offset;
    struct object part = *object;

    if (offset || size != object->size)
        value_narrow(arch, object, offset, size, NULL, NULL, &part, path);
    *object = part;
    if (part.address == address && part.size == size)
        return;
    if (part.address != address)
        utstring_printf(path, "+%" PRIu64, address - part.address);
    object->address = address;
    object->size = size;
    object->bit_offset = object->bit_size = 0;
    object->type = NULL;
}

/* The size to use if the user gave none: that of the member which starts at `offset`, or else what
 * a plain address would get. */
static uint64_t natural_size(const struct arch *arch, const struct object *whole, uint64_t offset)
{
    struct object part;
    AUTO_TEXT(path);

    value_narrow(arch, whole, offset, 1, NULL, NULL, &part, &path);
    if (part.type && part.type->kind < TYPE_ARRAY && part.address == whole->address + offset &&
        part.size)
        return part.size;
    return widest_at(whole->address + offset, offset < whole->size ? whole->size - offset : 8);
}

static bool reads_memory(const struct ir_node *ir)
{
    return ir && (ir->insn.opcode == OP_LOAD || reads_memory(ir->a) || reads_memory(ir->b) ||
                  reads_memory(ir->c));
}

/* To watch a computed pointer or number means to watch the memory at that address. */
static struct error *follow_value(struct context *context, struct operand *operand, bool has_size)
{
    const struct type *type = operand->type;

    if (type->kind == TYPE_POINTER)
        return operand_follow(context, operand);
    if (type->kind != TYPE_INTEGER || (reads_memory(operand->value) && !has_size))
        return error_new(
            ERROR_INVALID,
            "%.*s is a value, not a place in memory; watch a variable, and test values with --if",
            SLICE(operand->label));
    *operand = operand_at(&type_void, operand->value);
    return NULL;
}

/* Splits an expression such as `server+200` into an object and an offset in bytes. Sets `*is_piece`
 * only if it has that form. */
static struct error *find_base(struct context *context, const struct node *node,
                               struct operand *base, uint64_t *offset, bool *is_piece)
{
    struct operand distance;
    uint64_t count;

    if (!is_offset(node)) {
        TRY(sema_analyse(context, node, base));
        *is_piece = !base->value && (base->type->kind != TYPE_POINTER || node->kind == NODE_NAME);
        return NULL;
    }
    TRY(find_base(context, node->left, base, offset, is_piece));
    TRY(sema_value(context, node->right, &distance));
    *is_piece &= ir_is_constant(distance.value) && type_is_integer(distance.type);
    count = distance.value->insn.operand;
    *offset += slice_is(node->token.text, "+") ? count : -count;
    return NULL;
}

static struct error *find_operand(struct context *context, const struct node *root, bool has_size,
                                  struct operand *operand, uint64_t *offset, bool *is_piece)
{
    if (is_offset(root))
        TRY(find_base(context, root, operand, offset, is_piece));
    if (*is_piece && operand->type->kind < TYPE_ARRAY && !operand->type->is_signless &&
        operand->type->kind != TYPE_VOID && *offset >= operand->size)
        return error_new(
            ERROR_INVALID,
            "%.*s is outside the %" PRIu64 " bytes of %.*s, since the offset counts bytes; %s",
            SLICE(root->text), operand->size, SLICE(operand->label),
            operand->type->kind == TYPE_POINTER ? "for what it points to, use an index"
                                                : "for what lies there, use its name or address");
    if (*is_piece)
        return NULL;
    *offset = 0;
    TRY(sema_analyse(context, root, operand));
    return operand->value && !operand->source ? follow_value(context, operand, has_size) : NULL;
}

/* If the compiler has shrunk a variable to a flag, DWARF describes only a computed value. Its
 * symbol gives the bytes that can be watched. */
static void prefer_symbol(struct context *context, const struct node *root, struct operand *operand)
{
    AUTO_FREE char *name = xasprintf("%.*s", SLICE(root->text));
    struct symbol symbol;

    if (operand->pieces && operand->module && !operand->pieces->next &&
        operand->pieces->kind == PIECE_WORD &&
        symbols_find_exact(context->scope->space, name, &symbol) &&
        symbol.module == operand->module) {
        *operand = operand_at(type_untyped(context->pool, symbol.size),
                              ir_constant(context->pool, symbol.address));
        operand->module = symbol.module;
    }
}

/* Replaces the operand with the bytes to watch for it, and returns what the watch reports. */
static enum view choose_view(struct context *context, struct operand *operand)
{
    const enum view view = operand->view;

    if (operand->source) {
        const struct slice label = operand->label;

        *operand = *operand->source;
        operand->label = label;
        return view;
    }
    library_unwrap(context, operand);
    return library_is_text(library_type_of(operand->type)) && !operand->is_thread_local &&
                   !operand->is_allocated
               ? VIEW_TEXT
               : VIEW_BYTES;
}

struct error *expr_find_object(const struct scope *scope, const char *text, struct object *object)
{
    AUTO(array_free) UT_array *pool = pool_new();
    struct context context = context_new(scope, pool);
    const struct node *root;
    struct operand operand;
    uint64_t size, offset = 0;
    bool is_piece = false;
    AUTO_TEXT(path);

    *object = (struct object){0};
    context.is_locating = true;
    TRY(sema_parse(&context, text, &root, &size));
    TRY(find_operand(&context, root, size, &operand, &offset, &is_piece));
    prefer_symbol(&context, root, &operand);
    if (type_has_gaps(operand.type))
        return operand_misuse(&operand, "with gaps between its elements; name one of them, or the "
                                        "array that it is a section of");

    /* An offset or a size asks for the bytes themselves. */
    const enum view view =
        operand.source || (!size && !is_piece) ? choose_view(&context, &operand) : VIEW_BYTES;
    TRY(operand_locate(&context, &operand, object));
    if (view != VIEW_BYTES) {
        view_select(context.arch, view, object);
        return NULL;
    }
    if (!size && !object->size && object->type)
        return operand_misuse(&operand,
                              "whose size is unknown or 0; name a part of it, or add /SIZE");
    if (!size && (is_piece || !object->size))
        size = natural_size(context.arch, object, offset);
    if (size)
        cut(context.arch, object, offset, size, &path);
    if (!object->is_thread_local && object->address + (object->size - 1) < object->address)
        return error_new(ERROR_INVALID, "%.*s runs past the end of the address space",
                         SLICE(root->text));
    return NULL;
}

char *expr_name_object(struct address_space *space, struct object *object)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct scope scope = {.space = space};
    struct context context = context_new(&scope, pool);
    struct symbol symbol;
    AUTO_TEXT(name);

    if (object->is_thread_local || !symbols_at(space, object->address, &symbol) ||
        symbol.is_thread_local || !symbol.module)
        return NULL;
    const struct operand operand = lookup_symbol(&context, &symbol);
    struct object part;
    AUTO(error_free) struct error *error = operand_locate(&context, &operand, &part);
    if (error)
        part = (struct object){symbol.address, .size = symbol.size};
    /* Prefer the name in DWARF, since the symbol has a suffix from the compiler, as in count.0 or
     * limit.lto_priv.1. */
    const char *own = part.type && operand.label.start && strchr(symbol.name, '.')
                          ? operand.label.start
                          : symbol.name;
    AUTO_FREE char *printable = text_printable(own);
    utstring_printf(&name, "%s", printable);
    cut(context.arch, &part, object->address - symbol.address, object->size, &name);
    if (!object->type && !part.bit_size)
        object->type = part.type;
    return xstrdup(utstring_body(&name));
}

struct error *expr_thread_local_address(const struct scope *scope, struct module *module,
                                        uint64_t offset, uint64_t *address)
{
    AUTO(array_free) UT_array *pool = pool_new();
    const struct context context = context_new(scope, pool);
    struct loaded_module loaded = {.module = module};
    const struct ir_node *ir;

    address_space_module_bias(scope->space, module, &loaded.bias);
    const struct operand operand =
        tls_operand(&context, &loaded, offset, &type_void, slice_of("the variable"));
    TRY(operand_address(&context, &operand, &ir));
    return ir_evaluate(scope, ir, NULL, address);
}
