/* Lists the names in a module's DWARF, one unit at a time. A session looks up only a few names, so
 * scanning the list is cheaper than hashing it. Only structs are hashed, since each unit declares
 * many whose definitions have to be found. */
#include "debuginfo/types/name_index.h"

#include <dwarf.h>

#include "base/hash.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/units.h"

enum { MAX_NESTING = 32 };

struct memo {
    uint64_t key[2];
    const void *value;
    UT_hash_handle hh;
};

struct same_name_list {
    uint32_t first, last; /* the first and last entry of that name, numbered from 1 */
    UT_hash_handle hh;
};

struct walk {
    struct name_index *name_index;
    enum language language; /* LANGUAGE_UNSTATED inside functions */
    bool is_inner;
};

static void name_index_free(void *data)
{
    struct name_index *name_index = data;

    HASH_CLEAR(hh, name_index->memos);
    HASH_FREE(name_index->structs, free);
    array_free(name_index->pool);
    array_free(name_index->entries);
    array_free(name_index->unopened);
    free(name_index);
}

struct name_index *name_index_of(struct module *module)
{
    struct cached_part *slot = module_name_index_cache(module);

    if (!slot->data) {
        const struct name_index empty = {module, pool_new(),
                                         .entries = ARRAY_NEW(struct index_entry),
                                         .unopened = ARRAY_NEW(Dwarf_Die)};

        *slot = (struct cached_part){xmemdup(&empty, sizeof empty), name_index_free};
    }
    return slot->data;
}

const void **name_index_memo(struct name_index *name_index, enum memo_topic topic, uint64_t key)
{
    const struct memo wanted = {.key = {topic, key}};
    struct memo *memo;

    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): uthash reads it as bytes
    HASH_FIND(hh, name_index->memos, wanted.key, sizeof wanted.key, memo);
    if (!memo) {
        memo = pool_keep(name_index->pool, xmemdup(&wanted, sizeof wanted));
        HASH_ADD(hh, name_index->memos, key, sizeof memo->key, memo);
    }
    return &memo->value;
}

bool tag_is_type(int tag)
{
    return tag_is_struct(tag) || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef ||
           tag == DW_TAG_base_type;
}

static void add_entry(const struct walk *walk, Dwarf_Die *die, int tag)
{
    const struct index_entry entry = {dwarf_diename(die), die->addr, die->cu, tag,
                                      .is_inner = walk->is_inner};

    if (entry.name)
        array_push(walk->name_index->entries, &entry);
}

static void add_children(const struct walk *walk, Dwarf_Die *parent, int depth);

/* dwz moves what units share into partial units, which may be in another file. */
static void add_unit(struct name_index *name_index, Dwarf_Die *unit, int depth)
{
    const void **seen = name_index_memo(name_index, MEMO_UNIT, (uintptr_t)unit->addr);

    if (!*seen) {
        *seen = unit->addr;
        add_children(&(struct walk){name_index, .language = die_language(unit)}, unit, depth);
    }
}

/* The variables of a Fortran common block are global, but are described inside each procedure that
 * uses them. */
static void add_common_blocks(const struct walk *walk, Dwarf_Die *procedure, int depth)
{
    DIE_FOREACH_CHILD (child, procedure)
        if (dwarf_tag(&child) == DW_TAG_common_block)
            add_children(walk, &child, depth + 1);
}

static void add_die(const struct walk *walk, Dwarf_Die *die, int depth)
{
    const int tag = dwarf_tag(die);
    Dwarf_Die unit;

    if (tag == DW_TAG_variable || tag == DW_TAG_enumerator || tag == DW_TAG_formal_parameter ||
        (tag == DW_TAG_member && walk->language != LANGUAGE_C && die_is_declaration(die)) ||
        (tag_is_type(tag) && !die_is_declaration(die)))
        add_entry(walk, die, tag);

    if (tag == DW_TAG_imported_unit && die_reference(die, DW_AT_import, &unit))
        add_unit(walk->name_index, &unit, depth + 1);
    if (dwarf_haschildren(die) <= 0 || (tag == DW_TAG_subprogram && die_is_declaration(die)))
        return;
    if (walk->language == LANGUAGE_FORTRAN && tag == DW_TAG_subprogram)
        add_common_blocks(walk, die, depth);
    if (!walk->is_inner &&
        (tag == DW_TAG_subprogram || (tag_is_struct(tag) && walk->language == LANGUAGE_C)))
        array_push(walk->name_index->unopened, die);
    else if (tag_is_struct(tag) || tag_is_namespace(tag) || tag == DW_TAG_common_block ||
             tag == DW_TAG_enumeration_type || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_subprogram)
        add_children(walk, die, depth + 1);
}

static void add_children(const struct walk *walk, Dwarf_Die *parent, int depth)
{
    if (depth < MAX_NESTING)
        DIE_FOREACH_CHILD (child, parent)
            add_die(walk, &child, depth);
}

/* The type units of split DWARF are in the .dwo file, beside the unit that uses them. */
static void add_split_types(struct name_index *name_index, Dwarf_Die *split_unit)
{
    Dwarf *file = dwarf_cu_getdwarf(split_unit->cu);
    Dwarf_Die unit;

    if (file == module_dwarf(name_index->module))
        return;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(file, at, &at, NULL, NULL, &unit, NULL);)
        if (unit.addr && dwarf_tag(&unit) == DW_TAG_type_unit)
            add_unit(name_index, &unit, 0);
}

static bool grow(struct name_index *name_index, enum name_depth depth)
{
    Dwarf_Die die;

    if (!name_index->has_all_units &&
        module_next_unit(name_index->module, &name_index->last_unit, &die)) {
        add_unit(name_index, &die, 0);
        add_split_types(name_index, &die);
        return true;
    }
    name_index->has_all_units = true;
    if (depth == NAMES_OUTER || name_index->opened == utarray_len(name_index->unopened))
        return false;
    die = ARRAY_DATA(Dwarf_Die, name_index->unopened)[name_index->opened++];
    add_children(&(struct walk){name_index, .is_inner = true}, &die, 0);
    return true;
}

bool name_index_next(struct name_index *name_index, enum name_depth depth, size_t *cursor,
                     struct index_entry *entry)
{
    while (*cursor >= utarray_len(name_index->entries))
        if (!grow(name_index, depth))
            return false;
    *entry = ARRAY_DATA(struct index_entry, name_index->entries)[*cursor];
    if (entry->is_inner && depth == NAMES_OUTER)
        return false;
    ++*cursor;
    return true;
}

static struct index_entry *entry_numbered(const struct name_index *name_index, size_t number)
{
    return &ARRAY_DATA(struct index_entry, name_index->entries)[number - 1];
}

static void hash_entry(struct name_index *name_index, const char *name, uint32_t number)
{
    struct same_name_list *same_name;

    HASH_FIND_STR(name_index->structs, name, same_name);
    if (same_name) {
        entry_numbered(name_index, same_name->last)->next_same_name = number;
    } else {
        same_name = NEW(struct same_name_list);
        same_name->first = number;
        HASH_ADD_KEYPTR(hh, name_index->structs, name, strlen(name), same_name);
    }
    same_name->last = number;
}

bool name_index_next_struct(struct name_index *name_index, const char *name, size_t *cursor,
                            Dwarf_Die *die)
{
    const struct same_name_list *same_name;
    struct index_entry entry;

    HASH_FIND_STR(name_index->structs, name, same_name);
    *cursor = *cursor     ? entry_numbered(name_index, *cursor)->next_same_name
              : same_name ? same_name->first
                          : 0;
    while (!*cursor && name_index_next(name_index, NAMES_OUTER, &name_index->hashed, &entry)) {
        if (!tag_is_struct(entry.tag))
            continue;
        hash_entry(name_index, entry.name, name_index->hashed);
        if (!strcmp(entry.name, name))
            *cursor = name_index->hashed;
    }
    if (*cursor)
        *die = entry_die(entry_numbered(name_index, *cursor));
    return *cursor;
}

static void add_instances(struct name_index *name_index, Dwarf_Die *parent, int depth)
{
    DIE_FOREACH_CHILD (child, parent) {
        uint64_t address;
        bool is_thread_local;

        if (tag_is_namespace(dwarf_tag(&child)) && depth < MAX_NESTING)
            add_instances(name_index, &child, depth + 1);
        if (dwarf_tag(&child) == DW_TAG_variable && dwarf_hasattr(&child, DW_AT_abstract_origin) &&
            die_static_address(&child, &address, &is_thread_local))
            *name_index_memo(name_index, MEMO_INSTANCE, (uintptr_t)die_origin(&child).addr) =
                pool_keep(name_index->pool, xmemdup(&child, sizeof child));
    }
}

Dwarf_Die name_index_instance(struct name_index *name_index, Dwarf_Die *variable)
{
    Dwarf_Die unit;

    if (!TAKE_AS(name_index->has_instances, true))
        for (Dwarf_CU *cursor = NULL; module_next_unit(name_index->module, &cursor, &unit);)
            if (!strcmp(dwarf_diename(&unit) ?: "", "<artificial>"))
                add_instances(name_index, &unit, 0);
    const Dwarf_Die *instance =
        *name_index_memo(name_index, MEMO_INSTANCE, (uintptr_t)die_origin(variable).addr);
    return instance ? *instance : *variable;
}

bool name_index_static_address(struct name_index *name_index, Dwarf_Die *variable,
                               uint64_t *address, bool *is_thread_local)
{
    struct tls_segment segment;

    if (!die_static_address(variable, address, is_thread_local))
        return false;
    /* gcc with split DWARF, and clang 14 for RISC-V, give a thread-local's address in the file
     * where its offset should be. */
    if (*is_thread_local && module_tls(name_index->module, &segment) &&
        *address - segment.address < segment.size &&
        (*address >= segment.size ||
         (dwarf_cu_getdwarf(variable->cu) != module_dwarf(name_index->module) &&
          strstr(die_producer(variable), "GNU"))))
        *address -= segment.address;
    return true;
}
