/* Searches the debug info for variables, enumerators and types by name, and for variables by
 * address. */
#include "debuginfo/operand/search.h"

#include <dwarf.h>
#include <fnmatch.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/names/scoped_name.h"
#include "debuginfo/operand/frame.h"

enum { MAX_CHOICES = 8 };

struct candidate {
    struct match match;
    unsigned distance; /* lower means closer to where the name is used */
    /* Tells duplicates apart, since every unit that uses a thing describes it again. */
    uint64_t identity[2];
};

struct search {
    struct context *context;
    const struct query *query;
    struct scoped_name name;
    const char *qualifier;
    const char *function; /* the function in which the name is used, or "" */
    const Dwarf_CU *home; /* the unit of that function, or of the watched object's type */
    struct candidate best[MAX_CHOICES];
    size_t count;
};

/* System libraries have large debug files, and users seldom mean their private names. */
static bool is_system_library(const struct module *module)
{
    const char *path = module_path(module);

    return !strncmp(path, "/usr/lib", strlen("/usr/lib")) || !strncmp(path, "/lib", strlen("/lib"));
}

/* Lists the module of the current code or watched object first, and then the others. System
 * libraries are included only with `all`. The caller frees the list. */
static UT_array *modules_to_search(struct context *context, bool all)
{
    const struct module *home = context_frame(context)->loaded.module
                                    ?: context->watched ? context->watched->module
                                                        : NULL;
    const struct loaded_module *modules;
    const size_t count = address_space_modules(context->scope->space, &modules);
    UT_array *chosen = ARRAY_NEW(struct loaded_module);

    for (size_t i = 0; i < count; i++)
        if (modules[i].module == home)
            array_push(chosen, &modules[i]);
    for (size_t i = 0; i < count; i++)
        if (modules[i].module != home && (all || !i || !is_system_library(modules[i].module)))
            array_push(chosen, &modules[i]);
    return chosen;
}

static bool is_wanted_kind(const struct query *query, int tag)
{
    if (query->kind == SEEK_VARIABLE)
        return tag == DW_TAG_variable || tag == DW_TAG_formal_parameter || tag == DW_TAG_member;
    if (query->kind == SEEK_ENUMERATOR)
        return tag == DW_TAG_enumerator;
    if (!query->keyword.length)
        return tag_is_type(tag);
    if (slice_is(query->keyword, "enum"))
        return tag == DW_TAG_enumeration_type;
    if (slice_is(query->keyword, "union"))
        return tag == DW_TAG_union_type;
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static bool is_in_file(Dwarf_Die *die, const char *file)
{
    return path_ends_with(die_unit_name(die), file) || path_ends_with(die_file(die), file);
}

static void identify_variable(const struct index_entry *entry, struct candidate *candidate)
{
    Dwarf_Die *die = &candidate->match.die;
    uint64_t *identity = candidate->identity;
    bool is_thread_local;

    if (die_static_address(die, identity, &is_thread_local) || die_first_address(die, identity)) {
        candidate->match.quality = MATCH_USABLE;
    } else if (entry->is_inner) {
        candidate->match.quality = MATCH_LOCAL;
    } else if (dwarf_hasattr_integrate(die, DW_AT_const_value)) {
        candidate->match.quality = MATCH_USABLE;
        die_number(die, DW_AT_const_value, &identity[1]);
    } else {
        candidate->match.quality = die_is_declaration(die) ? MATCH_MISSING : MATCH_OPTIMISED_OUT;
    }
}

static void identify(const struct index_entry *entry, enum name_kind kind,
                     struct candidate *candidate)
{
    Dwarf_Die die = candidate->match.die;

    if (kind == SEEK_VARIABLE) {
        identify_variable(entry, candidate);
    } else if (kind == SEEK_ENUMERATOR) {
        die_number(&die, DW_AT_const_value, candidate->identity);
    } else if (dwarf_peel_type(&die, &die) || !die_is_declaration(&die)) {
        die_number(&die, DW_AT_byte_size, &candidate->identity[0]);
        die_number(&die, DW_AT_decl_line, &candidate->identity[1]);
    } else {
        /* Only a declaration, which is used if no unit has the definition. */
        candidate->match.quality = MATCH_OPTIMISED_OUT;
    }
}

static int compare(const struct candidate *a, const struct candidate *b)
{
    return (int)a->match.quality - (int)b->match.quality ?: (int)a->distance - (int)b->distance;
}

/* Whether a qualified name belongs to the standard library of C++ or Rust or, in Go, to a package
 * other than main. */
static bool is_from_library(Dwarf_Die *die, const char *name)
{
    return die_language(die) == LANGUAGE_GO
               ? fnmatch("main.*", name, 0)
               : !fnmatch("@(std|core|alloc|__gnu_cxx)::*", name, FNM_EXTMATCH);
}

static void consider(struct search *search, const struct loaded_module *loaded,
                     const struct index_entry *entry)
{
    struct candidate candidate = {.match = {MATCH_USABLE, *loaded, entry_die(entry), 0}};
    Dwarf_Die *die = &candidate.match.die;
    const bool has_scopes = entry->is_inner || die_language(die) != LANGUAGE_C ||
                            dwarf_hasattr(die, DW_AT_abstract_origin);
    AUTO_FREE char *full =
        has_scopes ? die_qualified_name(loaded->module, die) : xstrdup(entry->name);

    if (!scoped_name_fit(&search->name, full))
        return;
    /* The compiler would try the function's own scopes, from the inside out. */
    candidate.match.depth = scoped_name_depth_in(&search->name, full, search->function);
    candidate.distance =
        2 * (NAME_MAX_SCOPES - candidate.match.depth) + (die_origin(die).cu != search->home);
    /* In C, a name without a keyword means the typedef. */
    candidate.distance = 2 * candidate.distance + (entry->tag != DW_TAG_typedef);
    identify(entry, search->query->kind, &candidate);
    /* Of two variables that are equally near, the program's own is the one that is meant. */
    if (search->query->kind == SEEK_VARIABLE)
        candidate.distance = 2 * candidate.distance + is_from_library(die, full);
    const int order = search->count ? compare(&candidate, search->best) : -1;
    if (order > 0 || candidate.match.quality == MATCH_MISSING)
        return;
    if (order < 0)
        search->count = 0;
    for (size_t i = 0; i < search->count; i++)
        if (!memcmp(search->best[i].identity, candidate.identity, sizeof candidate.identity))
            return;
    if (search->count < MAX_CHOICES)
        search->best[search->count++] = candidate;
}

static void search_module(struct search *search, const struct loaded_module *loaded,
                          enum name_depth depth)
{
    const char *qualifier = search->qualifier;
    const bool is_chosen = !*qualifier || module_is_called(loaded->module, qualifier);
    struct name_index *name_index = name_index_of(loaded->module);
    struct index_entry entry;

    if (!is_chosen && strstr(qualifier, ".so"))
        return;
    for (size_t cursor = 0; name_index_next(name_index, depth, &cursor, &entry);) {
        Dwarf_Die die = entry_die(&entry);

        if (entry.is_inner == (depth == NAMES_INNER) && is_wanted_kind(search->query, entry.tag) &&
            scoped_name_may_end_in(&search->name, entry.name) &&
            (is_chosen || is_in_file(&die, qualifier)))
            consider(search, loaded, &entry);
    }
}

static struct error *ambiguous(struct search *search)
{
    AUTO_TEXT(text);

    utstring_printf(&text, "%.*s is ambiguous; choose", SLICE(search->query->name));
    for (size_t i = 0; i < search->count; i++) {
        struct match *match = &search->best[i].match;
        AUTO_FREE char *name = die_qualified_name(match->loaded.module, &match->die);
        const char *unit = die_unit_name(&match->die);

        utstring_printf(&text, "%s %s:%s", !i ? "" : i + 1 < search->count ? "," : " or",
                        basename(*unit ? unit : die_file(&match->die) ?: module_path(match->loaded.module)), name);
    }
    AUTO_FREE char *message = text_printable(utstring_body(&text));
    return error_new(ERROR_INVALID, "%s", message);
}

static bool is_settled(const struct search *search)
{
    return search->count &&
           (search->best->match.quality == MATCH_USABLE || search->query->kind == SEEK_TYPE);
}

struct error *search_name(struct context *context, const struct query *query, struct match *match)
{
    AUTO(array_free)
    UT_array *modules = modules_to_search(
        context, query->qualifier.length || (query->is_thorough && query->kind != SEEK_VARIABLE));
    AUTO_FREE char *name = xasprintf("%.*s", SLICE(query->name));
    AUTO_FREE char *qualifier = xasprintf("%.*s", SLICE(query->qualifier));
    struct search search = {context, query, .qualifier = qualifier, .function = ""};
    struct frame *frame = context_frame(context);

    scoped_name_parse(name, &search.name);

    if (frame->count >= 2) {
        Dwarf_Die *function = &frame->scopes[frame_function(frame, frame->first)];

        search.function =
            pool_keep(context->pool, die_qualified_name(frame->loaded.module, function));
        search.home = die_origin(function).cu;
    } else if (context->watched && context->watched->type) {
        search.home = context->watched->type->die.cu;
    }
    ARRAY_FOREACH (const struct loaded_module, loaded, modules) {
        if (!is_settled(&search))
            search_module(&search, loaded, NAMES_OUTER);
        if (!is_settled(&search) && query->is_thorough &&
            (loaded == utarray_front(modules) || query->qualifier.length ||
             !is_system_library(loaded->module)))
            search_module(&search, loaded, NAMES_INNER);
    }
    *match = search.count ? search.best->match : (struct match){.quality = MATCH_MISSING};
    return search.count > 1 ? ambiguous(&search) : NULL;
}

void search_near_names(struct context *context, enum name_kind kind, struct near_matches *near)
{
    AUTO(array_free) UT_array *modules = modules_to_search(context, false);
    const struct query query = {.kind = kind};
    struct index_entry entry;

    ARRAY_FOREACH (const struct loaded_module, loaded, modules)
        for (size_t cursor = 0;
             name_index_next(name_index_of(loaded->module), NAMES_OUTER, &cursor, &entry);)
            if (is_wanted_kind(&query, entry.tag))
                near_matches_offer(near, entry.name);
}

static bool has_size(struct name_index *name_index, Dwarf_Die *variable, uint64_t size)
{
    return type_of(name_index, variable)->size == size;
}

/* Whether the entry describes the symbol. DWARF has no index from a variable's address to its unit.
 * But every unit that uses a global declares it, so accepting a declaration often ends the search
 * early. */
static bool describes(struct name_index *name_index, const struct index_entry *entry,
                      const struct symbol *symbol, uint64_t address)
{
    Dwarf_Die die = entry_die(entry);
    const bool is_named = strstr(symbol->name, entry->name);
    bool is_thread_local = false;
    uint64_t found;

    /* Rust describes thread-locals that the linker has discarded, all at offset 0 and with one
     * name. */
    if (symbol->is_thread_local && die_linkage_name(&die) && die_language(&die) == LANGUAGE_RUST) {
        const struct elf_symbol *own = module_symbol_named(symbol->module, die_linkage_name(&die));

        return own && own->address == address;
    }
    if (name_index_static_address(name_index, &die, &found, &is_thread_local))
        return found == address && is_thread_local == symbol->is_thread_local &&
               (is_named || has_size(name_index, &die, symbol->size));
    if (!is_named)
        return false;
    if (die_first_address(&die, &found))
        return found == address;
    /* For some architectures, clang gives thread-locals no location. */
    const bool is_same =
        symbol->is_global ? dwarf_hasattr_integrate(&die, DW_AT_external) : symbol->is_thread_local;
    return is_same && !strcmp(symbol->name, entry->name) &&
           (die_language(&die) == LANGUAGE_C || !die_linkage_name(&die)) &&
           has_size(name_index, &die, symbol->size);
}

bool search_symbol(const struct symbol *symbol, uint64_t bias, Dwarf_Die *variable)
{
    struct name_index *name_index = name_index_of(symbol->module);
    const uint64_t address = symbol->address - (symbol->is_thread_local ? 0 : bias);
    const void **memo =
        name_index_memo(name_index, MEMO_SYMBOL, address ^ (uint64_t)symbol->is_thread_local << 63);
    const enum name_depth depth = strpbrk(symbol->name, ".:") ? NAMES_INNER : NAMES_OUTER;
    struct index_entry entry;

    if (!*memo) {
        Dwarf_Die *found = POOL_NEW(name_index->pool, Dwarf_Die, .addr = NULL);

        for (size_t cursor = 0;
             !found->addr && name_index_next(name_index, depth, &cursor, &entry);)
            if (entry.tag == DW_TAG_variable && describes(name_index, &entry, symbol, address))
                *found = entry_die(&entry);
        *memo = found;
    }
    *variable = *(const Dwarf_Die *)*memo;
    return variable->addr;
}

const struct type *search_definition(struct context *context, const struct type *type)
{
    if (type->kind != TYPE_STRUCT || !type->is_incomplete)
        return type;
    AUTO(array_free) UT_array *modules = modules_to_search(context, true);
    type = type_complete(type->name_index, type);
    ARRAY_FOREACH (const struct loaded_module, loaded, modules)
        type = type_complete(name_index_of(loaded->module), type);
    return type;
}
