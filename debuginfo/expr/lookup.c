/* Resolves a name to an operand. It tries the values of a hit, then local variables, then those of
 * the source file, and then all modules. */
#include "debuginfo/expr/lookup.h"

#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/expr/special.h"
#include "debuginfo/expr/spelling.h"
#include "debuginfo/expr/suggest.h"
#include "debuginfo/library/access.h"
#include "debuginfo/names/scoped_name.h"
#include "debuginfo/operand/dwarf_location.h"
#include "debuginfo/operand/frame.h"
#include "debuginfo/operand/tls.h"

static bool find_hit_value(const struct context *context, struct slice name,
                           struct operand *operand)
{
    const struct object *watched = context->watched;

    if (context->purpose != FOR_NOW && slice_is(name, "tid")) {
        *operand = operand_computed(type_integer(4, true), ir_leaf(context->pool, OP_TID, 0, name));
        return true;
    }
    if (!watched || !(slice_is(name, "old") || slice_is(name, "new")))
        return false;
    const struct piece *piece =
        POOL_NEW(context->pool, struct piece, slice_is(name, "old") ? PIECE_OLD : PIECE_NEW,
                 .size = watched->size);
    *operand = (struct operand){watched->type ?: type_untyped(context->pool, watched->size),
                                watched->size,
                                watched->bit_offset,
                                watched->bit_size,
                                .module = watched->module,
                                .pieces = piece};
    return true;
}

static bool find_literal(const struct context *context, struct slice name, struct operand *operand)
{
    const bool is_null = slice_is(name, "NULL") || slice_is(name, "nullptr");

    if (!is_null && !slice_is(name, "true") && !slice_is(name, "false"))
        return false;
    *operand = operand_computed(is_null ? type_pointer_to(context->pool, context->arch, &type_void)
                                        : &type_bool,
                                ir_constant(context->pool, slice_is(name, "true")));
    return true;
}

static bool find_enumerator(const struct context *context, const struct type *type,
                            struct slice name, struct operand *operand)
{
    for (size_t i = 0; type && type->kind == TYPE_ENUM && i < type->count; i++)
        if (slice_is(name, type->enumerators[i].name)) {
            *operand =
                operand_computed(type, ir_constant(context->pool, type->enumerators[i].value));
            return true;
        }
    return false;
}

/* With a copy relocation, the variable is in the program, but only the library may have DWARF for
 * it. */
static bool describe_copy(struct address_space *space, const struct symbol *copy,
                          struct loaded_module *loaded, Dwarf_Die *variable)
{
    const struct loaded_module *modules;
    const size_t count =
        copy->is_global && !copy->is_thread_local ? address_space_modules(space, &modules) : 0;

    for (size_t i = 1; i < count && copy->module == modules[0].module; i++) {
        const struct elf_symbol *found = module_symbol_named(modules[i].module, copy->name);
        struct symbol original = *copy;

        if (!found || !found->is_global || found->type != STT_OBJECT || found->size != copy->size)
            continue;
        *loaded = modules[i];
        original.module = loaded->module;
        original.address = found->address + loaded->bias;
        return search_symbol(&original, loaded->bias, variable);
    }
    return false;
}

struct operand lookup_symbol(struct context *context, const struct symbol *symbol)
{
    static const struct type code = {TYPE_FUNCTION, .name = "function"};
    struct loaded_module loaded = {.module = symbol->module};
    const struct type *type =
        symbol->is_function ? &code : type_untyped(context->pool, symbol->size);
    struct operand operand = {0};
    Dwarf_Die variable = {0};
    uint64_t address;
    bool is_thread_local;

    if (!symbol->is_function &&
        address_space_module_bias(context->scope->space, loaded.module, &loaded.bias) &&
        (search_symbol(symbol, loaded.bias, &variable) ||
         describe_copy(context->scope->space, symbol, &loaded, &variable))) {
        /* If a variable only ever has two values, clang may store a flag and describe how to
         * compute the value from it. */
        if (!die_static_address(&variable, &address, &is_thread_local) &&
            die_first_address(&variable, &address))
            operand = dwarf_location_of(context, &loaded, &variable);
        else if (type_of(name_index_of(loaded.module), &variable) != &type_unknown)
            type = type_of(name_index_of(loaded.module), &variable);
    }
    if (type->kind == TYPE_ARRAY && !type->count && type->target->size && !type->is_dynamic)
        type = type->is_signless
                   ? type
                   : type_array_of(context->pool, type->target, symbol->size / type->target->size);
    if (symbol->is_thread_local)
        operand = tls_operand(context, &loaded, symbol->address, type, slice_of(symbol->name));
    else if (!operand.type)
        operand = operand_at(type, ir_constant(context->pool, symbol->address));
    operand.label = slice_of(variable.addr ? dwarf_diename(&variable) : symbol->name);
    operand.size = operand.size ?: symbol->size;
    operand.module = symbol->module;
    return operand;
}

/* Fixes a local variable to the frame in which the watch is armed, since a hit can happen in any
 * function. A small parameter is replaced by its present value, and any other local by its present
 * address. */
static struct error *bind_to_frame(struct context *context, Dwarf_Die *variable,
                                   struct operand *operand)
{
    const bool is_parameter = dwarf_tag(variable) == DW_TAG_formal_parameter;
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    uint64_t word;

    if (!dwarf_attr(variable, DW_AT_location, &attribute) || die_first_address(variable, &word) ||
        operand->is_thread_local || operand->is_allocated)
        return NULL;
    if (is_parameter && operand->size && operand->size <= 8) {
        TRY(ir_evaluate(context->scope, operand_word(context, operand, 0, operand->size), NULL,
                        &word));
        *operand = operand_in(operand->type,
                              POOL_NEW(context->pool, struct piece, PIECE_WORD, operand->size,
                                       .ir = ir_constant(context->pool, word)));
        return NULL;
    }
    if (!operand->address || dwarf_formblock(&attribute, &block))
        return error_new(ERROR_INVALID,
                         "%.*s has no fixed place in this optimised code, so a condition cannot "
                         "read it; make it volatile, or compile with -O0",
                         SLICE(operand->label));
    TRY(ir_evaluate(context->scope, operand->address, NULL, &word));
    operand->address = ir_constant(context->pool, word);
    return NULL;
}

static bool has_value(Dwarf_Die *variable)
{
    return dwarf_hasattr(variable, DW_AT_location) ||
           dwarf_hasattr_integrate(variable, DW_AT_const_value);
}

/* Searches the scopes from `first` to `last`. Leaves `operand->type` NULL if the name is not
 * there. */
static struct error *find_local(struct context *context, size_t first, size_t last,
                                struct slice name, struct operand *operand)
{
    struct frame *frame = context_frame(context);
    AUTO(array_free) UT_array *variables = ARRAY_NEW(Dwarf_Die);

    for (size_t i = first; i <= last && i + 1 < frame->count; i++)
        frame_variables(&frame->scopes[i], variables);
    ARRAY_FOREACH (Dwarf_Die, variable, variables) {
        /* If Go has moved `x` to the heap, it describes a pointer called `&x`. */
        const bool is_on_heap = *dwarf_diename(variable) == '&';

        if (!slice_is(name, dwarf_diename(variable) + is_on_heap))
            continue;
        *operand = frame_variable(context, variable);
        if (context->purpose == FOR_WATCH)
            TRY(bind_to_frame(context, variable, operand));
        return is_on_heap ? operand_follow(context, operand) : NULL;
    }
    return NULL;
}

static void find_own_member(struct context *context, size_t function, struct slice name,
                            struct operand *operand)
{
    struct operand self = {0};
    AUTO(error_free)
    struct error *error = find_local(context, function, function, slice_of("this"), &self);

    if (error || !self.type ||
        die_language(&context_frame(context)->scopes[function]) == LANGUAGE_C)
        return;
    error = lookup_member(context, name, &self);
    if (!error)
        *operand = self;
}

/* Whether the variable belongs to a namespace or class. gcc defines those at the top level of the
 * unit too. */
static bool is_scoped(struct module *module, Dwarf_Die *variable)
{
    AUTO_FREE char *name =
        dwarf_hasattr(variable, DW_AT_specification) ? die_qualified_name(module, variable) : NULL;

    return name && strstr(name, "::");
}

/* Finds a top-level variable in the source file that `function` comes from. */
static bool find_in_unit(struct module *module, Dwarf_Die *function, struct slice name,
                         Dwarf_Die *variable)
{
    Dwarf_Die origin = die_origin(function), unit;
    bool is_found = false;

    if (!dwarf_diecu(&origin, &unit, NULL, NULL))
        return false;
    DIE_FOREACH_CHILD (child, &unit)
        if (dwarf_tag(&child) == DW_TAG_variable && slice_is(name, dwarf_diename(&child) ?: "") &&
            !is_scoped(module, &child) && (!is_found || has_value(&child))) {
            *variable = child;
            is_found = true;
        }
    return is_found;
}

static struct error *find_symbol(struct context *context, struct slice qualifier, struct slice name,
                                 struct operand *operand)
{
    AUTO_FREE char *text =
        xasprintf("%.*s%s%.*s", SLICE(qualifier), qualifier.length ? ": " : "", SLICE(name));
    struct symbol symbol;

    TRY(symbols_find(context->scope->space, text, &symbol));
    *operand = lookup_symbol(context, &symbol);
    return NULL;
}

/* Finds a global through its symbol. A copy relocation may have moved it, and DWARF does not show
 * that. */
static bool find_exported(struct context *context, Dwarf_Die *variable, const char *name,
                          struct operand *operand)
{
    struct frame *frame = context_frame(context);
    struct module *module = frame->loaded.module;
    const struct loaded_module *program;

    if (!dwarf_hasattr_integrate(variable, DW_AT_external) ||
        (has_value(variable) && address_space_modules(context->scope->space, &program) &&
         program->module == module))
        return false;
    AUTO(error_free)
    struct error *own =
        find_symbol(context, slice_of(module_path(module)), slice_of(name), operand);
    AUTO(error_free)
    struct error *other = own && die_is_declaration(variable)
                              ? find_symbol(context, slice_of(""), slice_of(name), operand)
                              : NULL;
    if (own && (other || !die_is_declaration(variable)))
        return false;
    const struct type *declared = type_of(name_index_of(module), variable);
    if (operand->type->is_signless && declared->size == operand->size)
        operand->type = declared;
    return true;
}

/* clang only declares a class that a library defines, such as std::string. The variable's symbol
 * still gives its size. */
static void take_size_of_symbol(const struct context *context, struct operand *operand)
{
    struct symbol symbol;

    if (!operand->size && operand->type->kind == TYPE_STRUCT && operand->type->is_incomplete &&
        operand->address && ir_is_constant(operand->address) && !operand->is_thread_local &&
        symbols_at(context->scope->space, operand->address->insn.operand, &symbol) &&
        symbol.address == operand->address->insn.operand)
        operand->size = symbol.size;
}

struct operand lookup_defined(struct context *context, Dwarf_Die *variable, const char *name)
{
    struct operand operand;

    if (!find_exported(context, variable, name, &operand)) {
        operand = frame_variable(context, variable);
        operand.module = context_frame(context)->loaded.module;
        take_size_of_symbol(context, &operand);
    }
    return operand;
}

static void use_match(struct context *context, struct match *match, struct operand *operand)
{
    Dwarf_Die enumeration;

    if (dwarf_tag(&match->die) != DW_TAG_enumerator) {
        *operand = dwarf_location_of(context, &match->loaded, &match->die);
        operand->module = match->loaded.module;
        take_size_of_symbol(context, operand);
    } else if (die_parent(match->loaded.module, &match->die, &enumeration)) {
        find_enumerator(context, type_load(name_index_of(match->loaded.module), &enumeration),
                        slice_of(dwarf_diename(&match->die)), operand);
    }
}

static struct error *find_described(struct context *context, const struct token *name,
                                    enum name_kind kind, bool is_thorough, struct match *match,
                                    struct operand *operand)
{
    TRY(search_name(context,
                    &(struct query){kind, name->qualifier, name->name, .is_thorough = is_thorough},
                    match));
    if (match->quality == MATCH_USABLE)
        use_match(context, match, operand);
    return NULL;
}

/* Searches the namespaces and classes around the function, whose variables hide the global ones. */
static struct error *find_in_namespace(struct context *context, Dwarf_Die *function,
                                       const struct token *name, struct operand *operand)
{
    AUTO_FREE char *inside = die_qualified_name(context_frame(context)->loaded.module, function);
    struct match match;

    if (!strstr(inside, "::"))
        return NULL;
    AUTO(error_free)
    struct error *error =
        search_name(context, &(struct query){SEEK_VARIABLE, .name = name->name}, &match);
    if (!error && match.quality == MATCH_USABLE && match.depth > 0)
        use_match(context, &match, operand);
    return NULL;
}

static struct error *find_nearby(struct context *context, const struct token *name,
                                 struct operand *operand)
{
    struct frame *frame = context_frame(context);
    Dwarf_Die variable;

    if (!frame->count)
        return NULL;
    const size_t function = frame_function(frame, frame->first);
    TRY(find_local(context, frame->first, function, name->name, operand));
    if (!operand->type)
        find_own_member(context, function, name->name, operand);
    if (!operand->type)
        TRY(find_in_namespace(context, &frame->scopes[function], name, operand));
    if (operand->type)
        return NULL;
    if (find_in_unit(frame->loaded.module, &frame->scopes[function], name->name, &variable)) {
        *operand = lookup_defined(context, &variable, dwarf_diename(&variable));
        return NULL;
    }
    /* The pc may be in a call that is inlined at the very start of a function. The user then means
     * the locals of that outer function. */
    return find_local(context, function + 1, frame->count, name->name, operand);
}

/* Whether the program has a variable whose symbol contains the name in decorated form, such as
 * `limit.2` from clang's LTO, `main.limit` or `_ZN3net5limitE`. This is much quicker than searching
 * the DWARF. */
static bool has_decorated_symbol(struct address_space *space, const char *name)
{
    const size_t length = strlen(name);
    const struct loaded_module *program;

    if (!address_space_modules(space, &program))
        return false;
    UT_array *symbols = module_symbols(program->module, SYMBOLS_OWN);
    ARRAY_FOREACH (const struct elf_symbol, symbol, symbols) {
        const char *at = elf_symbol_is_function(symbol) ? NULL : strstr(symbol->name, name);

        if (at && (at == symbol->name ? at[length] == '.' : strchr(".0123456789", at[-1]) != NULL))
            return true;
    }
    return false;
}

/* Searches the DWARF in the cases where that must win over a symbol. The program's own enumerators
 * and variables come before the functions and local symbols of its libraries. */
static struct error *find_before_symbols(struct context *context, const struct token *name,
                                         struct operand *operand)
{
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(name->name));
    struct symbol symbol;
    struct match match;
    const bool is_symbol = symbols_find_exact(context->scope->space, text, &symbol);

    if (!is_symbol && (context->pc || context->purpose != FOR_NOW))
        TRY(find_described(context, name, SEEK_ENUMERATOR, false, &match, operand));
    if (!is_symbol && !operand->type && special_constant(context, name->name, operand))
        return NULL;

    const bool is_library_code = is_symbol && symbol.is_function && !symbol.module->is_executable;
    if (operand->type || (is_symbol && symbol.is_global && !is_library_code))
        return NULL;

    const bool is_decorated = has_decorated_symbol(context->scope->space, text);
    return is_decorated || is_library_code || (!is_symbol && !strchr(text, ':'))
               ? find_described(context, name, SEEK_VARIABLE, is_decorated, &match, operand)
               : NULL;
}

/* Rust's thread_local! turns the name into a scope, and keeps the value in a variable inside that.
 * The debug info describes several of those, and only the one in use has a symbol. */
static void find_rust_thread_local(struct context *context, struct slice name,
                                   struct operand *operand)
{
    static const char *const holders[] = {"__RUST_STD_INTERNAL_VAL", "VAL", "__KEY"};
    struct address_space *space = context->scope->space;
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);
    struct symbol found;
    size_t matches = 0;

    for (size_t i = 0; i < COUNT_OF(holders) * count && !matches; i++) {
        AUTO_FREE char *inner = xasprintf("%.*s::%s", SLICE(name), holders[i % COUNT_OF(holders)]);
        struct module *module = modules[i / COUNT_OF(holders)].module;
        UT_array *symbols = module_symbols(module, SYMBOLS_OWN);
        struct scoped_name wanted;

        scoped_name_parse(inner, &wanted);
        ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
            matches += symbol->type == STT_TLS &&
                       scoped_name_fit(&wanted, elf_symbol_name(module, symbol)) &&
                       symbols_find_exact(space, symbol->name, &found);
    }
    if (matches != 1)
        return;
    *operand = lookup_symbol(context, &found);
    if (library_type_of(operand->type))
        library_take_content(context, operand);
}

struct error *lookup_global(struct context *context, const struct token *name,
                            struct operand *operand)
{
    struct match match, enumerator;

    *operand = (struct operand){0};

    if (!name->qualifier.length)
        TRY(find_before_symbols(context, name, operand));
    AUTO(error_free)
    struct error *error =
        operand->type ? NULL : find_symbol(context, name->qualifier, name->name, operand);
    if (!error)
        return NULL;
    /* DWARF can tell apart what symbols cannot: the statics of different functions and, after LTO,
     * those of different files. */
    TRY(find_described(context, name, SEEK_VARIABLE, true, &match, operand));
    if (error->code != ERROR_NOT_FOUND && !name->qualifier.length)
        return TAKE(error);
    if (!operand->type)
        TRY(find_described(context, name, SEEK_ENUMERATOR, context->purpose != FOR_NOW, &enumerator,
                           operand));
    if (!operand->type)
        find_rust_thread_local(context, name->name, operand);
    return operand->type ? NULL : suggest_name(context, name, &match, TAKE(error));
}

static struct error *find_as_spelled(struct context *context, const struct token *name,
                                     struct operand *operand)
{
    *operand = (struct operand){0};
    TRY(special_got_entry(context, name, operand));
    if (operand->type)
        return NULL;
    if (name->qualifier.length)
        return lookup_global(context, name, operand);
    if (find_literal(context, name->name, operand) ||
        (context->watched &&
         (find_hit_value(context, name->name, operand) ||
          find_enumerator(context, context->watched->type, name->name, operand))))
        return NULL;
    TRY(find_nearby(context, name, operand));
    return operand->type || find_hit_value(context, name->name, operand)
               ? NULL
               : lookup_global(context, name, operand);
}

struct error *lookup_name(struct context *context, const struct token *name,
                          struct operand *operand)
{
    AUTO(error_free) struct error *error = find_as_spelled(context, name, operand);
    struct token other = *name;

    if (!error || error->code != ERROR_NOT_FOUND)
        return TAKE(error);
    other.name = spelling_alternative(context, name->name);
    if (!other.name.length)
        return TAKE(error);

    AUTO(error_free) struct error *second = find_as_spelled(context, &other, operand);
    return second && second->code == ERROR_NOT_FOUND ? TAKE(error) : TAKE(second);
}

/* x86's eax and r8d, and arm64's w0, are the low halves of rax, r8 and x0. */
static int find_low_half(const struct arch *arch, char *name)
{
    const size_t last = strlen(name) - 1;

    if (strchr("eEwW", name[0]))
        name[0] = strchr("eE", name[0]) ? 'r' : 'x';
    else if (strchr("rR", name[0]) && strchr("dD", name[last]))
        name[last] = '\0';
    return arch_register_by_name(arch, name);
}

struct error *lookup_register(const struct context *context, struct slice name,
                              struct operand *operand)
{
    const struct arch *arch = context->arch;
    AUTO_FREE char *text = xasprintf("%.*s", SLICE(name));
    const int whole = arch_register_by_name(arch, text);
    const int index = whole < 0 && name.length ? find_low_half(arch, text) : whole;
    const unsigned size = whole < 0 ? 4 : arch->word_size;
    AUTO_TEXT(names);

    if (index >= 0) {
        const struct ir_node *value =
            ir_leaf(context->pool, OP_REGISTER, index,
                    slice_of(pool_keep(context->pool, xasprintf("$%.*s", SLICE(name)))));

        *operand = operand_computed(type_untyped(context->pool, size),
                                    ir_extend(context->pool, value, 8 * size, false));
        return NULL;
    }
    for (int i = 0; i < arch->register_count; i++)
        if (!arch->registers[i].internal)
            utstring_printf(&names, " $%s", arch->registers[i].name);
    return error_new(ERROR_INVALID, "%s has no register $%.*s; it has $pc $sp%s", arch->name,
                     SLICE(name), utstring_body(&names));
}
