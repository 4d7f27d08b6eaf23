/* Reads /proc/kallsyms, and looks up the kernel's symbols by name and by address. */
#include "client/lib/analysis/kallsyms.h"

#include <fcntl.h>
#include <string.h>

#include "debuginfo/names/names.h"

#define KERNEL_MODULE "kernel"

struct kernel_symbol {
    uint64_t address;
    const char *name, *module;
    bool is_code;
};

struct kallsyms {
    char *text;
    UT_array *all; /* sorted by address */
};

struct kallsyms *kallsyms_new(void)
{
    return NEW(struct kallsyms);
}

void kallsyms_free(struct kallsyms *symbols)
{
    if (!symbols)
        return;
    array_free(symbols->all);
    free(symbols->text);
    free(symbols);
}

/* Symbols at one address keep the file's order. The last is the most useful name: a marker such as
 * `_text` comes before the function. */
static int compare_symbols(const void *a, const void *b)
{
    const struct kernel_symbol *first = a, *second = b;

    if (first->address != second->address)
        return first->address > second->address ? 1 : -1;
    return first->name > second->name ? 1 : -1;
}

/* Each line is "ADDRESS TYPE NAME". A module's symbols end in "\t[MODULE]". */
static const UT_array *load(struct kallsyms *symbols)
{
    if (symbols->all)
        return symbols->all;
    symbols->all = ARRAY_NEW(struct kernel_symbol);
    symbols->text = proc_read(AT_FDCWD, "/proc/kallsyms", NULL);
    for (char *rest = symbols->text, *line; (line = strsep(&rest, "\n"));) {
        struct kernel_symbol symbol = {.address = strtoull(line, &line, 16)};

        if (strlen(line) < 4)
            continue;
        symbol.is_code = strchr("tTwW", line[1]);
        line += 3;
        symbol.name = strsep(&line, "\t");
        symbol.module = line ? strsep(&(char *){line + 1}, "]") : KERNEL_MODULE;
        array_push(symbols->all, &symbol);
    }
    if (utarray_len(symbols->all))
        utarray_sort(symbols->all, compare_symbols);
    return symbols->all;
}

static struct error *explain_absence(const UT_array *all, const char *name, bool is_code)
{
    struct near_matches near = {.wanted = name};
    bool has_data = false;

    ARRAY_FOREACH (const struct kernel_symbol, symbol, all) {
        has_data |= !symbol->is_code && !strcmp(symbol->name, "jiffies");
        if (symbol->is_code == is_code)
            near_matches_offer(&near, symbol->name);
    }

    AUTO_FREE char *guesses = near_matches_text(&near);
    return error_new(ERROR_INVALID,
                     "for a program's %s, name the program with -p PID or `-- COMMAND`. With "
                     "neither, the whole machine is watched, and %s%s",
                     name,
                     is_code || has_data ? "the kernel has no such symbol"
                                         : "this kernel lists no variables (CONFIG_KALLSYMS_ALL): "
                                           "take the address from System.map",
                     guesses);
}

static struct error *check_symbol(const struct kernel_symbol *symbol, bool is_code)
{
    if (is_code && !symbol->is_code)
        return error_new(ERROR_INVALID, "%s is a kernel variable, not code: use a watch",
                         symbol->name);
    if ((int64_t)symbol->address >= 0)
        return error_new(ERROR_INVALID,
                         "%s has no one address: it is a per-CPU variable, or kernel.kptr_restrict "
                         "hides it",
                         symbol->name);
    return NULL;
}

struct error *kallsyms_find(struct kallsyms *symbols, const char *text, bool is_code,
                            uint64_t *address, uint64_t *room)
{
    const UT_array *all = load(symbols);
    const char *colon = strchr(text, ':'), *name = colon ? colon + 1 : text;
    AUTO_FREE char *module = colon ? xstrndup(text, colon - text) : NULL;
    const struct kernel_symbol *found = NULL;

    *room = 0;
    ARRAY_FOREACH (const struct kernel_symbol, symbol, all) {
        if (found && !*room)
            *room = symbol->address - found->address;
        if (strcmp(symbol->name, name) != 0 || (module && strcmp(symbol->module, module) != 0))
            continue;
        if (found && found->address != symbol->address)
            return error_new(ERROR_INVALID,
                             "the kernel has several symbols named %s: say MODULE:%s, or take an "
                             "address from /proc/kallsyms",
                             name, name);
        found = symbol;
    }
    if (!found)
        return explain_absence(all, name, is_code);
    *address = found->address;
    return check_symbol(found, is_code);
}

bool kallsyms_is_entry_code(struct kallsyms *symbols, uint64_t address)
{
    static const char *const sections[][2] = {{"__entry_text_start", "__entry_text_end"},
                                              {"__noinstr_text_start", "__noinstr_text_end"}};
    int depth = 0;

    ARRAY_FOREACH (const struct kernel_symbol, symbol, load(symbols))
        for (size_t i = 0; symbol->address <= address && i < COUNT_OF(sections); i++)
            depth += !strcmp(symbol->name, sections[i][0]) - !strcmp(symbol->name, sections[i][1]);
    return depth > 0;
}

struct source_frame kallsyms_frame_at(struct kallsyms *symbols, uint64_t pc)
{
    const UT_array *all = load(symbols);
    const struct kernel_symbol *sorted = ARRAY_DATA(const struct kernel_symbol, all);
    size_t low = 0, high = utarray_len(all);

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (sorted[middle].address <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || !sorted[low - 1].is_code || !sorted[low - 1].address)
        return (struct source_frame){0};
    return (struct source_frame){.function = sorted[low - 1].name,
                                 .module = sorted[low - 1].module};
}
