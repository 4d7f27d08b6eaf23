/* Matches a name as the user typed it against ELF symbol tables. */
#include "debuginfo/address_space/symbol_query.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "debuginfo/address_space/symbols.h"
#include "debuginfo/elf/module_internal.h"
#include "debuginfo/names/names.h"

static char *trimmed(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)text[0]); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return xstrndup(text, length);
}

void symbol_query_parse(const char *text, struct symbol_query *query)
{
    const char *colon = strchr(text, ':');

    while (colon && colon[1] == ':')
        colon = strchr(colon + 2, ':');
    if (colon && memchr(text, '[', colon - text) && text[0] != '[') /* as in name[abi:cxx11] */
        colon = NULL;
    query->qualifier = colon ? trimmed(text, colon - text) : NULL;
    text = colon ? colon + 1 : text;
    query->name = trimmed(text, strlen(text));
    query->least_fit = FIT_WHOLE;
    scoped_name_parse(query->name, &query->scoped);
}

void symbol_query_done(struct symbol_query *query)
{
    free(query->qualifier);
    free(query->name);
}

bool symbol_query_means(const struct symbol_query *query, const char *shown, const char *mangled)
{
    if (!scoped_name_last(&query->scoped)->parameters.start)
        return scoped_name_fit(&query->scoped, shown) >= query->least_fit;

    AUTO_FREE char *overload = mangled ? name_demangle(mangled, true) : NULL;
    return overload && scoped_name_fit(&query->scoped, overload) >= query->least_fit;
}

/* A mangled name contains each identifier literally. Checking for that avoids demangling nearly all
 * symbols. */
static bool may_demangle_to(const struct symbol_query *query, const char *mangled)
{
    const struct name_piece word = scoped_name_last(&query->scoped)->word;
    const char *start = word.start + (word.start[0] == '~');

    return mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R') &&
           (!strncmp(start, "operator", strlen("operator")) ||
            memmem(mangled, strlen(mangled), start, word.end - start));
}

static bool is_in_file(const struct elf_symbol *symbol, const char *file)
{
    return symbol->file && !strcmp(basename(symbol->file), basename(file));
}

/* In Go, a dot is part of a name, and does not start a suffix from the compiler. */
static void collect_go(const struct symbol_query *query, const struct loaded_module *loaded,
                       UT_array *symbols, UT_array *matches)
{
    if (query->qualifier && !module_is_called(loaded->module, query->qualifier))
        return;
    ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
        if (name_matches_go(query->name, symbol->name, query->least_fit == FIT_LOOSE))
            array_push(matches, &(struct symbol_match){*loaded, symbol,
                                                       strcmp(query->name, symbol->name) != 0});
}

void symbol_query_collect(const struct symbol_query *query, const struct loaded_module *loaded,
                          enum symbol_source source, UT_array *matches)
{
    const bool by_file = query->qualifier && !module_is_called(loaded->module, query->qualifier);
    const char *plain = query->scoped.is_rooted ? query->name + 2 : query->name;
    const char *parameters = scoped_name_last(&query->scoped)->parameters.start;
    const size_t length = parameters ? (size_t)(parameters - plain) : strlen(plain);
    UT_array *symbols = module_symbols(loaded->module, source);

    if (module_is_go(loaded->module)) {
        collect_go(query, loaded, symbols, matches);
        return;
    }
    ARRAY_FOREACH (struct elf_symbol, symbol, symbols) {
        const char *name = symbol->name;
        const bool same_start = name[0] == plain[0] && !strncmp(name, plain, length);

        if (!(same_start && strchr("@.", name[length])) &&
            !(may_demangle_to(query, name) &&
              symbol_query_means(query, elf_symbol_name(loaded->module, symbol), name)))
            continue;
        /* A .cold symbol marks the middle of a function, so nobody means it. */
        if (strstr(name + (same_start ? length : 0), ".cold") ||
            (by_file && !is_in_file(symbol, query->qualifier)))
            continue;
        array_push(matches, &(struct symbol_match){*loaded, symbol,
                                                   strchr(name + (same_start ? length : 0), '.')});
    }
}

/* An expression cannot spell a name such as Rust's `f::{{closure}}`, Go's `type..eq.T`,
 * `type:.eq.T` and `pkg.(*T).f`, or C++'s `vtable for T` and `operator+`. */
static bool is_spellable(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)";

    if (!isalpha((unsigned char)*name) && !strchr("_(", *name))
        return false;
    for (int depth = 0; *name; name++) {
        if (!strncmp(name, anonymous, strlen(anonymous)))
            name += strlen(anonymous) - 1;
        else if (!strncmp(name, "::", 2))
            name++;
        else if (*name == '<' || (depth && *name == '>'))
            depth += *name == '<' ? 1 : -1;
        else if (strchr("{}[]", *name) || !strncmp(name, "..", 2) ||
                 (!depth && !name_is_word_byte(*name) && !strchr(".@", *name)))
            return false;
    }
    return true;
}

static void offer_symbols(struct module *module, bool wants_function, struct near_matches *near)
{
    const enum symbol_source last = module->is_executable ? SYMBOLS_SEPARATE : SYMBOLS_OWN;

    for (enum symbol_source source = SYMBOLS_EXPORTED; source <= last; source++) {
        UT_array *symbols = module_symbols(module, source);

        ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
            if (wants_function ? elf_symbol_is_function(symbol)
                               : is_spellable(elf_symbol_name(module, symbol)))
                near_matches_offer(near, elf_symbol_name(module, symbol));
    }
}

/* A source file has another suffix, and a library may be named without its own. */
static bool names_library(const char *qualifier)
{
    const char *name = basename(qualifier);

    return !strchr(name, '.') || !fnmatch("*.so", name, 0) || !fnmatch("*.so.*", name, 0) ||
           !fnmatch("*.node", name, 0);
}

struct error *symbol_query_failure(const struct symbol_query *query, struct address_space *space,
                                   bool wants_function)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(space, &modules);
    struct near_matches near = {.wanted = query->name};
    AUTO_TEXT(text);
    const struct loaded_module *named = NULL;

    for (size_t i = 0; query->qualifier && !named && i < count; i++)
        if (module_is_called(modules[i].module, query->qualifier))
            named = &modules[i];
    if (!named && query->qualifier && *query->qualifier && names_library(query->qualifier)) {
        AUTO_FREE char *library = text_printable(query->qualifier);

        return error_new(ERROR_NOT_FOUND, "%s" LIBRARY_NOT_LOADED, library);
    }
    for (size_t i = 0; i < count; i++)
        if (!named || named == &modules[i])
            offer_symbols(modules[i].module, wants_function, &near);
    AUTO_FREE char *hint = near_matches_text(&near);
    const bool is_stripped = count && (!named || named == modules) &&
                             !utarray_len(module_symbols(modules[0].module, SYMBOLS_OWN)) &&
                             !module_dwarf(modules[0].module);
    utstring_printf(&text, "no %s %s%s%s%s", wants_function ? "function" : "symbol", query->name,
                    query->qualifier ? " in " : "", query->qualifier ?: "",
                    is_stripped ? "" : hint);
    if (is_stripped) {
        AUTO(error_free) struct error *missing = module_missing_debug_info(modules[0].module);

        utstring_printf(&text, "; %s, or give an address%s", missing->message, hint);
    }
    for (size_t i = 1; i < count; i++) {
        if (modules[i].module->is_rebuilt && !module_dwarf(modules[i].module)) {
            AUTO(error_free) struct error *missing = module_missing_debug_info(modules[i].module);

            utstring_printf(&text, "; %s", missing->message);
            break;
        }
    }
    AUTO_FREE char *message = text_printable(utstring_body(&text));
    return error_new(ERROR_NOT_FOUND, "%s", message);
}
