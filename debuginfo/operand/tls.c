/* Finds thread-local variables. The ABI fixes where the executable's TLS block is. The dynamic
 * linker places the blocks of libraries, and glibc exports symbols that tell debuggers how to read
 * its records of them. */
#include "debuginfo/operand/tls.h"

#include "debuginfo/address_space/link_map.h"
#include "debuginfo/address_space/symbols.h"

/* The number of words for each module in a thread's dynamic thread vector (DTV). */
enum { VECTOR_ENTRY = 2 };

uint64_t tls_executable_offset(const struct arch *arch, const struct tls_segment *segment)
{
    /* The block's address has the same remainder modulo its alignment as in the file. */
    const uint64_t mask = segment->alignment - 1, start = arch->tls.control_block;

    if (arch->tls.is_below)
        return -(segment->size + (-(segment->address + segment->size) & mask));
    return start + ((segment->address - start) & mask) - arch->tls.bias;
}

static bool is_executable(const struct context *context, const struct module *module)
{
    const struct loaded_module *modules;

    return address_space_modules(context->scope->space, &modules) && modules->module == module;
}

static bool read_number(const struct context *context, uint64_t address, size_t size,
                        uint64_t *number)
{
    uint8_t bytes[sizeof *number];

    if (!context->scope->memory || !memory_read(context->scope->memory, address, bytes, size))
        return false;
    *number = bytes_load(bytes, size, context->arch->big_endian);
    return true;
}

static bool find_link_map(const struct context *context, uint64_t bias, uint64_t *map)
{
    const struct scope *scope = context->scope;

    if (!scope->memory)
        return false;

    AUTO(array_free) UT_array *links = link_map_read(scope->space, scope->memory, NULL);
    ARRAY_FOREACH (const struct link_map, link, links) {
        *map = link->address;
        if (link->bias == bias)
            return true;
    }
    return false;
}

/* Reads a field of struct link_map. glibc describes each field by three 32-bit numbers: its size in
 * bits, a count, and its offset. */
static bool read_field(const struct context *context, uint64_t map,
                       const struct symbol *description, uint64_t *value)
{
    uint64_t offset;

    return read_number(context, description->address + 8, 4, &offset) &&
           read_number(context, map + offset, context->arch->word_size, value);
}

/* Builds IR that reads a block's address from the DTV. Until the thread first uses the block, its
 * entry is -1 or missing, or is left over from a closed library. */
static const struct ir_node *allocated_block(const struct context *context, uint64_t id,
                                             struct slice label)
{
    UT_array *pool = context->pool;
    const unsigned word = context->arch->word_size;
    const struct ir_node *slot =
        ir_apply(pool, OP_ADD, operand_thread_pointer(context, label), context->arch->tls.vector);
    const struct ir_node *vector = ir_load(pool, slot, word, label);
    const struct ir_node *length = ir_load(
        pool, ir_apply(pool, OP_SUBTRACT, vector, (uint64_t)VECTOR_ENTRY * word), word, label);
    const struct ir_node *block =
        ir_load(pool, ir_apply(pool, OP_ADD, vector, id * VECTOR_ENTRY * word), word, label);
    const struct ir_node *none = ir_constant(pool, 0);
    const struct ir_node *is_unused =
        ir_unary(pool, OP_NOT, ir_extend(pool, ir_apply(pool, OP_ADD, block, 1), 8 * word, false));
    const struct ir_node *found = ir_choice(pool, ir_apply(pool, OP_LESS, length, id), none,
                                            ir_choice(pool, is_unused, none, block));
    const char *name =
        pool_keep(pool, xasprintf("this thread has not used %.*s yet: its address", SLICE(label)));

    return ir_followed(pool, ir_unary(pool, IR_UNTRACKED, found), slice_of(name));
}

static const struct ir_node *library_block(const struct context *context,
                                           const struct loaded_module *loaded, struct slice label,
                                           struct operand *operand)
{
    struct address_space *space = context->scope->space;
    struct symbol offset_field, id_field;
    uint64_t map, offset, id;

    if (!symbols_find_exact(space, "_thread_db_link_map_l_tls_offset", &offset_field) ||
        !symbols_find_exact(space, "_thread_db_link_map_l_tls_modid", &id_field))
        return ir_failure(context->pool,
                          "%.*s is a thread-local variable of a library, and only glibc 2.34 or "
                          "later says where those are",
                          SLICE(label));
    const bool is_listed = find_link_map(context, loaded->bias, &map) &&
                           read_field(context, map, &offset_field, &offset) &&
                           read_field(context, map, &id_field, &id) && id;
    /* Two special offsets mean "not placed yet" and "never placed". They are 0 and -1 on
     * architectures where no block can be at offset 0, and otherwise -1 and -2. */
    const int64_t least = context->arch->tls.is_below || context->arch->tls.control_block;
    if (is_listed && sign_extend(offset, 8 * context->arch->word_size) >= least)
        return ir_constant(context->pool, context->arch->tls.is_below
                                              ? -offset
                                              : offset - context->arch->tls.bias);
    operand->is_allocated = is_listed;
    if (is_listed && context->scope->registers &&
        register_known(context->scope->registers, context->arch->thread_pointer) &&
        context->scope->registers->value[context->arch->thread_pointer]) {
        operand->is_thread_local = false;
        return allocated_block(context, id, label);
    }
    return ir_failure(context->pool,
                      "%.*s has no fixed place in each thread: its library is still being "
                      "loaded, or came by dlopen; load it at the start with LD_PRELOAD, or "
                      "choose one thread's copy with --at LOCATION",
                      SLICE(label));
}

struct operand tls_operand(const struct context *context, const struct loaded_module *loaded,
                           uint64_t offset, const struct type *type, struct slice label)
{
    struct tls_segment segment;
    struct operand operand = {type, type->size, .is_thread_local = true};
    const struct ir_node *block =
        is_executable(context, loaded->module) && module_tls(loaded->module, &segment)
            ? ir_constant(context->pool, tls_executable_offset(context->arch, &segment))
            : library_block(context, loaded, label, &operand);

    operand.address = ir_apply(context->pool, OP_ADD, block, offset);
    return operand;
}
