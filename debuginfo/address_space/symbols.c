/* Finds ELF symbols by name or address, and chooses among several of one name. */
#include "debuginfo/address_space/symbols.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "debuginfo/address_space/perf_map.h"
#include "debuginfo/address_space/space_internal.h"
#include "debuginfo/address_space/symbol_query.h"
#include "debuginfo/names/names.h"

enum { MAX_CHOICES_SHOWN = 8 };

static void describe(const struct loaded_module *loaded, struct elf_symbol *found,
                     struct symbol *symbol)
{
    const bool is_thread_local = found->type == STT_TLS;

    *symbol = (struct symbol){.name = elf_symbol_name(loaded->module, found),
                              .module = loaded->module,
                              .address = found->address + (is_thread_local ? 0 : loaded->bias),
                              .size = found->size,
                              .is_global = found->is_global,
                              .is_function = elf_symbol_is_function(found),
                              .is_thread_local = is_thread_local,
                              .is_indirect = found->type == STT_GNU_IFUNC,
                              .is_fragment = strstr(found->name, ".cold")};
}

bool symbols_at(struct address_space *space, uint64_t address, struct symbol *symbol)
{
    struct loaded_module loaded;

    if (!address_space_module_at(space, address, &loaded) || !loaded.module->image)
        return space->jitted && perf_map_find(space->jitted, address, symbol);
    struct elf_symbol *found = module_symbol_at(loaded.module, address - loaded.bias);
    if (found)
        describe(&loaded, found, symbol);
    return found;
}

bool symbols_find_exact(struct address_space *space, const char *name, struct symbol *symbol)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    for (size_t i = 0; i < count; i++) {
        struct elf_symbol *found = module_symbol_named(modules[i].module, name);

        if (found) {
            describe(&modules[i], found, symbol);
            return true;
        }
    }
    return false;
}

bool symbols_is_typo(struct address_space *space, const char *name, bool is_code)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    for (size_t i = 0; i < count; i++) {
        struct module *module = modules[i].module;

        /* The separate debug files of libraries are slow to open, and their names are private. */
        for (enum symbol_source source = 0; source <= (i ? SYMBOLS_OWN : SYMBOLS_SEPARATE);
             source++) {
            UT_array *symbols = module_symbols(module, source);

            ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
                if (elf_symbol_is_function(symbol) == is_code &&
                    name_is_typo(name, elf_symbol_name(module, symbol)))
                    return true;
        }
    }
    return false;
}

static int rank(const struct symbol_match *match)
{
    return !match->is_renamed << 2 | !match->symbol->is_old_version << 1 | match->symbol->is_global;
}

/* Keeps only the matches of the highest rank, and one for each address. */
static void keep_best(UT_array *matches)
{
    struct symbol_match *all = ARRAY_DATA(struct symbol_match, matches);
    size_t kept = 0;

    ARRAY_FOREACH (const struct symbol_match, match, matches) {
        bool is_known = false;

        if (kept && rank(match) > rank(all))
            kept = 0;
        for (size_t i = 0; i < MIN(kept, MAX_CHOICES_SHOWN); i++)
            is_known |= all[i].loaded.module == match->loaded.module &&
                        all[i].symbol->address == match->symbol->address;
        if (!kept || (rank(match) == rank(all) && !is_known))
            all[kept++] = *match;
    }
    utarray_resize(matches, kept);
}

static struct error *ambiguous(const struct symbol_query *query, const UT_array *matches)
{
    const struct symbol_match *all = ARRAY_DATA(const struct symbol_match, matches);
    const size_t count = utarray_len(matches);
    AUTO_TEXT(text);

    utstring_printf(&text, "%s is ambiguous; choose", query->name);
    for (size_t i = 0; i < MIN(count, MAX_CHOICES_SHOWN); i++)
        utstring_printf(&text, "%s %s:%s (0x%" PRIx64 ")",
                        !i              ? ""
                        : i + 1 < count ? ","
                                        : " or",
                        basename(all[i].symbol->file ?: all[i].loaded.module->path),
                        all[i].symbol->name, all[i].symbol->address + all[i].loaded.bias);
    if (count > MAX_CHOICES_SHOWN)
        utstring_printf(&text, " or one of %zu more", count - MAX_CHOICES_SHOWN);
    AUTO_FREE char *message = text_printable(utstring_body(&text));
    return error_new(ERROR_INVALID, "%s", message);
}

/* Searches the program's own symbols first, then those that libraries export, then the libraries'
 * local ones. A separate debug file is opened only if everything before it has failed. */
static void search(struct address_space *space, const struct symbol_query *query, UT_array *matches)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);

    for (enum symbol_source source = 0; count && source < SYMBOLS_SOURCE_COUNT; source++)
        if (source != SYMBOLS_SEPARATE || !utarray_len(matches))
            symbol_query_collect(query, &modules[0], source, matches);
    for (size_t i = 1; i < count && !utarray_len(matches); i++)
        symbol_query_collect(query, &modules[i], SYMBOLS_EXPORTED, matches);
    for (enum symbol_source source = SYMBOLS_OWN;
         source < SYMBOLS_SOURCE_COUNT && !utarray_len(matches); source++)
        for (size_t i = 1; i < count; i++)
            symbol_query_collect(query, &modules[i], source, matches);
    keep_best(matches);
}

/* If the program has a copy relocation for a library's variable, or for an alias of it, the
 * variable lives in the program. The library's original is then never used. */
static void follow_copy(struct address_space *space, struct symbol_match *match)
{
    const struct loaded_module *modules;
    const struct elf_symbol *original = match->symbol;

    if (!address_space_modules(space, &modules) || modules[0].module == match->loaded.module ||
        original->type != STT_OBJECT || original->is_protected)
        return;
    UT_array *exported = module_symbols(match->loaded.module, SYMBOLS_EXPORTED);
    UT_array *copies = module_symbols(modules[0].module, SYMBOLS_EXPORTED);
    ARRAY_FOREACH (const struct elf_symbol, alias, exported) {
        if (alias->address != original->address || alias->type != STT_OBJECT)
            continue;
        ARRAY_FOREACH (struct elf_symbol, copy, copies) {
            if (!strcmp(copy->name, alias->name)) {
                *match = (struct symbol_match){.loaded = modules[0], .symbol = copy};
                return;
            }
        }
    }
}

struct error *symbols_find(struct address_space *space, const char *name, struct symbol *symbol)
{
    AUTO(symbol_query_done) struct symbol_query query;
    AUTO(array_free) UT_array *matches = ARRAY_NEW(struct symbol_match);

    symbol_query_parse(name, &query);
    if (!query.name[0])
        return error_new(ERROR_INVALID, "a symbol's name is missing");
    search(space, &query, matches);
    struct symbol_match *match = utarray_front(matches);
    if (!match)
        return symbol_query_failure(&query, space, false);
    if (utarray_len(matches) > 1)
        return ambiguous(&query, matches);
    follow_copy(space, match);
    describe(&match->loaded, match->symbol, symbol);
    return NULL;
}
