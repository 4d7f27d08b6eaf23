/* Finds virtual tables by their ELF symbols, and the class that each belongs to. */
#include "debuginfo/expr/vtable.h"

#include "debuginfo/dwarf/parents.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/names/scoped_name.h"

#define MANGLED_PREFIX "_ZTV"
#define DEMANGLED_PREFIX "vtable for "

bool vtable_is_pointed_to(const struct type *class)
{
    /* Compilers leave out the definition of a class if its virtual table is in another file. */
    if (class->is_incomplete)
        return true;
    for (size_t i = 0; class->kind == TYPE_STRUCT && i < class->count; i++) {
        const struct member *member = &class->members[i];

        if (member->kind == MEMBER_VIRTUAL_BASE ||
            (member->name && !strncmp(member->name, "_vptr", strlen("_vptr"))) ||
            (member->kind == MEMBER_BASE && !member->offset && vtable_is_pointed_to(member->type)))
            return true;
    }
    return false;
}

/* "Pool<a::b>" for "net::Pool<a::b>". */
static const char *without_scopes(const char *name)
{
    const char *last = name;

    for (int depth = 0; *name; name++) {
        depth += (*name == '<' || *name == '(') - (*name == '>' || *name == ')');
        if (!depth && !strncmp(name, "::", 2))
            last = name + 2;
    }
    return last;
}

/* The class that the demangler calls `name`, or NULL. */
static const struct type *find_class(struct module *module, const char *name)
{
    struct name_index *name_index = name_index_of(module);
    struct scoped_name candidate;
    Dwarf_Die die;

    for (size_t cursor = 0;
         name_index_next_struct(name_index, without_scopes(name), &cursor, &die);) {
        AUTO_FREE char *qualified = die_qualified_name(module, &die);

        scoped_name_parse(qualified, &candidate);
        if (scoped_name_fit(&candidate, name) >= FIT_WHOLE)
            return type_load(name_index, &die);
    }
    return NULL;
}

/* The name of the class whose virtual table this symbol is, or NULL if it is none. */
static const char *class_name_of(struct module *module, struct elf_symbol *symbol)
{
    if (!symbol || strncmp(symbol->name, MANGLED_PREFIX, strlen(MANGLED_PREFIX)) != 0)
        return NULL;
    const char *name = elf_symbol_name(module, symbol);
    return strncmp(name, DEMANGLED_PREFIX, strlen(DEMANGLED_PREFIX))
               ? NULL
               : name + strlen(DEMANGLED_PREFIX);
}

bool vtable_exists(struct address_space *space, const struct type *class)
{
    const struct loaded_module *modules;
    Dwarf_Die die = class->die;
    AUTO_FREE char *qualified = die_qualified_name(class->name_index->module, &die);
    struct scoped_name wanted;

    scoped_name_parse(qualified, &wanted);
    for (size_t i = 0, count = address_space_modules(space, &modules); i < count; i++) {
        for (enum symbol_source source = SYMBOLS_EXPORTED; source <= SYMBOLS_OWN; source++) {
            UT_array *symbols = module_symbols(modules[i].module, source);

            ARRAY_FOREACH (struct elf_symbol, symbol, symbols) {
                const char *name = class_name_of(modules[i].module, symbol);

                if (name && scoped_name_fit(&wanted, name) >= FIT_WHOLE)
                    return true;
            }
        }
    }
    return false;
}

static void add_table(const struct loaded_module *loaded, struct elf_symbol *symbol,
                      struct module *home, UT_array *tables)
{
    const char *name = class_name_of(loaded->module, symbol);

    if (!name)
        return;
    /* A copy relocation can put a library's table into the program. */
    const struct vtable table = {symbol->address + loaded->bias, symbol->size,
                                 find_class(loaded->module, name) ?: find_class(home, name)};
    if (table.class)
        array_push(tables, &table);
}

void vtable_candidates(const struct context *context, const struct ir_node *pointer,
                       struct module *home, UT_array *tables)
{
    struct address_space *space = context->scope->space;
    const struct loaded_module *modules;
    struct loaded_module loaded;
    uint64_t address;

    if (context->purpose == FOR_NOW) {
        AUTO(error_free)
        struct error *error = ir_evaluate(context->scope, pointer, NULL, &address);

        /* If a class has no virtual functions, the pointer leads to the very end of its table. */
        if (!error && address_space_module_at(space, address - 1, &loaded))
            add_table(&loaded, module_symbol_at(loaded.module, address - 1 - loaded.bias), home,
                      tables);
        return;
    }
    for (size_t i = 0, count = address_space_modules(space, &modules); i < count; i++) {
        if (i && modules[i].module != home)
            continue;
        UT_array *symbols = module_symbols(modules[i].module, SYMBOLS_OWN);
        if (!utarray_len(symbols))
            symbols = module_symbols(modules[i].module, SYMBOLS_SEPARATE);
        ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
            add_table(&modules[i], symbol, home, tables);
    }
}
