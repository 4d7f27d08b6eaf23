/* Resolves a location, which is a function's name, FILE:LINE or an address, to code addresses. */
#include <ctype.h>
#include <dwarf.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "debuginfo/address_space/function_search.h"
#include "debuginfo/address_space/ifunc.h"
#include "debuginfo/address_space/lines.h"
#include "debuginfo/address_space/module_lifetime.h"
#include "debuginfo/address_space/symbol_query.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/entry.h"
#include "debuginfo/dwarf/line_table.h"
#include "debuginfo/dwarf/units.h"
#include "debuginfo/names/names.h"

struct search {
    struct address_space *space;
    struct symbol_query *query;
    const struct loaded_module *loaded;
    UT_array *found;
};

static void add_address(const struct search *search, uint64_t address)
{
    array_push(search->found, &(uint64_t){address + search->loaded->bias});
}

static void add_from_dwarf(const struct search *search)
{
    const UT_array *addresses = module_find_function(search->loaded->module, search->query);

    ARRAY_FOREACH (const uint64_t, address, addresses)
        add_address(search, *address);
}

/* A thunk only adjusts `this` and jumps to the method. It matches only if the user typed its
 * mangled name. */
static bool is_thunk(const struct search *search, const char *symbol)
{
    return !fnmatch("_ZT[hvc]*", symbol, 0) && strcmp(symbol, search->query->name) != 0;
}

static struct error *add_from_symbols(const struct search *search, enum symbol_source source)
{
    AUTO(array_free) UT_array *matches = ARRAY_NEW(struct symbol_match);

    symbol_query_collect(search->query, search->loaded, source, matches);
    ARRAY_FOREACH (const struct symbol_match, match, matches) {
        uint64_t address = match->symbol->address;

        /* gcc splits a function into a head and a .part. The head calls the .part, so a breakpoint
         * on both would count a call twice. */
        if (!elf_symbol_is_function(match->symbol) || is_thunk(search, match->symbol->name) ||
            (match->is_renamed && strstr(match->symbol->name, ".part.")))
            continue;
        if (match->symbol->type == STT_GNU_IFUNC)
            TRY(ifunc_resolve(search->space, search->loaded, match->symbol, &address));
        add_address(search, entry_past_prologue(search->loaded->module, address));
    }
    return NULL;
}

/* Adds the functions that glibc's headers call in place of the wanted one. Each address uses up a
 * breakpoint, so it adds only those that some module imports. */
static void add_redirections(const struct search *search)
{
    struct module *module = search->loaded->module;
    UT_array *symbols = module_symbols(module, SYMBOLS_EXPORTED);

    ARRAY_FOREACH (const struct elf_symbol, symbol, symbols)
        if (name_is_redirected(search->query->name, symbol->name) &&
            modules_import(search->space, (const char *const[]){symbol->name, NULL}))
            add_address(search, entry_past_prologue(module, symbol->address));
}

/* Searches the modules in order, and stops at the first that has the function. Only that one and
 * the program are searched for inlined copies. Libraries are first searched for the exact name, so
 * that `write` means the C library's function and not a method of some other library. */
static struct error *find_function(struct search *search)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(search->space, &modules);

    for (size_t i = 0; i < count && !utarray_len(search->found); i++) {
        search->loaded = &modules[i];
        search->query->least_fit = i ? FIT_WHOLE : FIT_LOOSE;
        if (module_is_go(modules[i].module))
            add_from_dwarf(search);
        if (utarray_len(search->found))
            break;
        TRY(add_from_symbols(search, SYMBOLS_EXPORTED));
        TRY(add_from_symbols(search, SYMBOLS_OWN));
        if (i == 0 || utarray_len(search->found))
            add_from_dwarf(search);
        if (utarray_len(search->found))
            add_redirections(search);
    }
    search->query->least_fit = FIT_LOOSE;
    for (size_t i = 0; i < count && !utarray_len(search->found); i++) {
        search->loaded = &modules[i];
        for (enum symbol_source source = 0; source < SYMBOLS_SOURCE_COUNT; source++)
            TRY(add_from_symbols(search, source));
        if (i > 0)
            add_from_dwarf(search);
    }
    return utarray_len(search->found) ? NULL
                                      : symbol_query_failure(search->query, search->space, true);
}

/* Fortran ignores case, and its debug info has every name in lower case. Rust's `crate` is a scope
 * that can be left out. */
static struct error *find_function_as_typed(struct search *search)
{
    char *name = search->query->name;
    const struct loaded_module *program;

    if (!strncmp(name, "crate::", strlen("crate::")))
        memmove(name, name + strlen("crate::"), strlen(name) - strlen("crate::") + 1);
    scoped_name_parse(name, &search->query->scoped);

    AUTO(error_free) struct error *error = find_function(search);
    if (!error || fnmatch("*[[:upper:]]*", name, 0) ||
        !address_space_modules(search->space, &program) ||
        !module_has_language(program->module, LANGUAGE_FORTRAN))
        return TAKE(error);
    for (; *name; name++)
        *name = (char)tolower((unsigned char)*name);
    return find_function(search);
}

struct line_search {
    const char *file;
    int wanted;
    int best; /* the first line at or after `wanted` that has code, or 0 */
    bool saw_file;
    UT_array *starts; /* the addresses (uint64_t) of that line's statements */
};

/* An editor sends an absolute path. The debug info may name the same file through .. or a symbolic
 * link. */
static bool is_same_file(const char *path, const char *typed)
{
    struct stat a, b;

    return typed[0] == '/' && !stat(path, &a) && !stat(typed, &b) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool is_wanted_file(const struct line_search *lines, struct line_table *table, size_t file)
{
    const char *path = strcmp(line_table_file_name(table, file), basename(lines->file))
                           ? NULL
                           : line_table_file_path(table, file);

    return path && (path_ends_with(path, lines->file) || is_same_file(path, lines->file));
}

static void search_table(struct line_search *lines, struct line_table *table)
{
    const size_t file_count = line_table_file_count(table);
    AUTO_FREE bool *is_wanted = xcalloc(file_count + 1, sizeof *is_wanted);
    const struct line_row *rows;

    for (size_t i = 0; i < file_count; i++)
        is_wanted[i] = is_wanted_file(lines, table, i);

    const size_t count = memchr(is_wanted, true, file_count) ? line_table_rows(table, &rows) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct line_row *row = &rows[i];
        const int line = (int)row->line;

        if (row->is_end || !is_wanted[MIN(row->file, file_count)])
            continue;
        lines->saw_file = true;
        if (!row->is_statement || line < lines->wanted || (lines->best && line > lines->best) ||
            (row[1].is_end && row[1].address == row->address))
            continue;
        if (line != lines->best)
            utarray_clear(lines->starts);
        lines->best = line;
        array_push(lines->starts, &row->address);
    }
}

static void search_module(struct line_search *lines, struct module *module)
{
    Dwarf_Die unit;

    for (Dwarf_CU *at = NULL; module_next_line_unit(module, &at, &unit);) {
        struct line_table *table = die_has_code(&unit) ? line_table_of(module, &unit) : NULL;

        if (table)
            search_table(lines, table);
    }
}

/* A line can have several statements. This adds only the first in each function or inlined copy. */
static void add_first_starts(const struct search *search, const struct line_search *lines)
{
    struct module *module = search->loaded->module;
    AUTO(array_free) UT_array *functions = ARRAY_NEW(void *);

    ARRAY_FOREACH (const uint64_t, start, lines->starts) {
        Dwarf_Die function;
        bool is_known = false;
        int declared;

        if (!function_of_statement(module, *start, lines->best, &function)) {
            function.addr = NULL;
        } else if (lines->best > lines->wanted && !dwarf_decl_line(&function, &declared) &&
                   declared > lines->wanted) {
            continue; /* the wanted line lies between two functions */
        }
        ARRAY_FOREACH (void *, other, functions)
            is_known |= *other == function.addr;
        if (is_known)
            continue;
        array_push(functions, &function.addr);
        add_address(search, entry_past_prologue(module, *start));
    }
}

static struct error *find_line(struct search *search, int line)
{
    const struct loaded_module *modules;
    const size_t count = address_space_modules(search->space, &modules);
    AUTO(array_free) UT_array *starts = ARRAY_NEW(uint64_t);
    struct line_search lines = {.file = search->query->qualifier, .wanted = line, .starts = starts};
    AUTO_FREE char *file = text_printable(lines.file);

    for (size_t i = 0; i < count && !lines.saw_file; i++) {
        search->loaded = &modules[i];
        search_module(&lines, modules[i].module);
    }
    if (lines.saw_file)
        add_first_starts(search, &lines);
    if (utarray_len(search->found))
        return NULL;
    if (lines.saw_file && lines.best)
        return error_new(ERROR_INVALID, "%s:%d is in no function; the next line with code is %d",
                         file, line, lines.best);
    if (lines.saw_file)
        return error_new(ERROR_INVALID, "%s has no code at line %d or after it", file, line);
    if (count && !module_dwarf(modules[0].module))
        return error_wrap(module_missing_debug_info(modules[0].module), "no source file %s", file);
    return error_new(ERROR_NOT_FOUND, "no code comes from a source file %s", file);
}

static struct error *find_number(struct search *search)
{
    const struct symbol_query *query = search->query;
    const bool is_hex = tolower((unsigned char)query->name[1]) == 'x';
    char *end;

    errno = 0;
    const uint64_t number = strtoull(query->name, &end, is_hex ? 16 : 10);
    if (query->qualifier && *end == ':') /* a column follows, as in a compiler's message */
        end += strspn(end, ":0123456789");
    if (*end || errno || (query->qualifier && (!number || number > INT_MAX))) {
        AUTO_FREE char *text = text_printable(query->name);

        return error_new(ERROR_INVALID, "%s is not %s", text,
                         query->qualifier ? "a line number" : "an address");
    }
    if (query->qualifier)
        return find_line(search, (int)number);
    array_push(search->found, &number);
    return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

struct error *linespec_find(struct address_space *space, const char *location, UT_array *addresses)
{
    AUTO(symbol_query_done) struct symbol_query query;
    AUTO(array_free) UT_array *found = ARRAY_NEW(uint64_t);
    struct search search = {.space = space, .query = &query, .found = found};

    /* As in gdb, an address may be written with a leading star. */
    symbol_query_parse(location + strspn(location, " *"), &query);
    if (!query.name[0])
        return error_new(ERROR_INVALID, "a location is a function, FILE:LINE or an address");
    TRY(isdigit((unsigned char)query.name[0]) ? find_number(&search)
                                              : find_function_as_typed(&search));
    utarray_sort(found, compare_addresses);
    ARRAY_FOREACH (const uint64_t, address, found)
        if (address == utarray_front(found) || address[0] != address[-1])
            array_push(addresses, address);
    return NULL;
}
