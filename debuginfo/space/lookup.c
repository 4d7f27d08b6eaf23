/* Matching names as people type them against a space's ELF symbols. */
#include "debuginfo/space/lookup.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "debuginfo/names.h"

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
    text += strspn(text, " :");
    query->last_part = query->name = trimmed(text, strlen(text));
    for (const char *at = query->name; *at && *at != '<'; at++)
        if (at[0] == ':' && at[1] == ':')
            query->last_part = at + 2;
}

void symbol_query_done(struct symbol_query *query)
{
    free(query->qualifier);
    free(query->name);
}

bool path_ends_with(const char *path, const char *typed)
{
    while (!strncmp(typed, "./", 2))
        typed += 2;
    const size_t length = strlen(path), wanted = strlen(typed);

    return wanted <= length && !strcmp(path + length - wanted, typed) &&
           (wanted == length || path[length - wanted - 1] == '/');
}

/* Past the bracket that closes the one at `text`. */
static const char *skip_brackets(const char *text)
{
    int depth = 0;

    do
        depth += (strchr("<([", *text) != NULL) - (strchr(">)]", *text) != NULL);
    while (*++text && depth > 0);
    return text;
}

bool symbol_query_names(const struct symbol_query *query, const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *typed = query->name;

    while (*name) {
        if (*name == *typed) {
            name++;
            typed++;
        } else if (*name == ' ') {
            name++;
        } else if (*typed == ' ') {
            typed++;
        } else if (!strncmp(name, anonymous, strlen(anonymous))) {
            name += strlen(anonymous);
        } else if (strchr("<([", *name) && (!*typed || *typed == ':')) {
            name = skip_brackets(name);
        } else {
            return false;
        }
    }
    return !*typed;
}

/* A mangled name holds each identifier as it is, which spares demangling nearly all of them. */
static bool may_demangle_to(const struct symbol_query *query, const char *mangled)
{
    const char *part = query->last_part + (query->last_part[0] == '~');

    return mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R') &&
           (!strncmp(part, "operator", strlen("operator")) ||
            memmem(mangled, strlen(mangled), part, strcspn(part, "<[(")));
}

static bool is_in_file(const struct elf_symbol *symbol, const char *file)
{
    return symbol->file && !strcmp(basename(symbol->file), basename(file));
}

void symbol_query_collect(const struct symbol_query *query, const struct loaded_module *loaded,
                          enum symbol_source source, UT_array *matches)
{
    const bool by_file = query->qualifier && !module_is_called(loaded->module, query->qualifier);
    const size_t length = strlen(query->name);
    UT_array *symbols = module_symbols(loaded->module, source);

    ARRAY_FOREACH (struct elf_symbol, symbol, symbols) {
        const char *name = symbol->name;
        const bool same_start = name[0] == query->name[0] && !strncmp(name, query->name, length);

        if (!(same_start && strchr("@.", name[length])) &&
            !(may_demangle_to(query, name) &&
              symbol_query_names(query, elf_symbol_name(loaded->module, symbol))))
            continue;
        /* A .cold part is the middle of a function. */
        if (strstr(name + (same_start ? length : 0), ".cold") ||
            (by_file && !is_in_file(symbol, query->qualifier)))
            continue;
        array_push(matches, &(struct symbol_match){*loaded, symbol,
                                                   strchr(name + (same_start ? length : 0), '.')});
    }
}

static void offer_symbols(struct module *module, bool wants_function, struct near_matches *near)
{
    for (enum symbol_source source = SYMBOLS_EXPORTED; source <= SYMBOLS_OWN; source++) {
        UT_array *symbols = module_symbols(module, source);

        ARRAY_FOREACH (struct elf_symbol, symbol, symbols)
            if (!wants_function || elf_symbol_is_function(symbol))
                near_matches_offer(near, elf_symbol_name(module, symbol));
    }
}

struct error *symbol_query_failure(const struct symbol_query *query, struct space *space,
                                   bool wants_function)
{
    const struct loaded_module *modules;
    const size_t count = space_modules(space, &modules);
    struct near_matches near = {.wanted = query->name};
    AUTO_TEXT(text);

    for (size_t i = 0; i < count; i++)
        offer_symbols(modules[i].module, wants_function, &near);
    AUTO_FREE char *hint = near_matches_text(&near);
    utstring_printf(&text, "no %s %s%s%s%s", wants_function ? "function" : "symbol", query->name,
                    query->qualifier ? " in " : "", query->qualifier ?: "", hint);
    if (count && !near.count && !utarray_len(module_symbols(modules[0].module, SYMBOLS_OWN)) &&
        !module_dwarf(modules[0].module)) {
        AUTO(error_free) struct error *missing = module_missing_debug_info(modules[0].module);

        utstring_printf(&text, "; %s", missing->message);
    }
    AUTO_FREE char *message = text_printable(utstring_body(&text));
    return error_new(ERROR_NOT_FOUND, "%s", message);
}
