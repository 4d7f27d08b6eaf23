/* The name index of a module: a list of the names in its DWARF, which is built only as far as it is
 * read. It also owns the module's types and other cached results. */
#pragma once

#include "debuginfo/elf/module.h"
#include "debuginfo/types/pool.h"

/* A named DIE: a variable, a parameter, an enumerator or a type. */
struct index_entry {
    const char *name;
    void *die;
    Dwarf_CU *unit;
    uint16_t tag;
    bool is_inner; /* inside a function, or a C struct */
    /* The next struct with this name, numbered from 1; 0 until that one is hashed. */
    uint32_t next_same_name;
};

/* Whether to list the names inside functions too. Those are most of the DWARF, and most searches do
 * not need them. */
enum name_depth { NAMES_OUTER, NAMES_INNER };

struct name_index {
    struct module *module;
    UT_array *pool;
    struct memo *memos;

    UT_array *entries;
    struct same_name_list *structs; /* a hash of the structs among the first `hashed` entries */
    size_t hashed;
    UT_array *unopened; /* functions and C structs (Dwarf_Die) whose insides are not yet listed */
    size_t opened;
    Dwarf_CU *last_unit;
    bool has_all_units, has_instances;
};

/* Returns the module's index, which the module owns. This does not read any DWARF yet. */
NEVER_NULL struct name_index *name_index_of(struct module *module);

/* Iterates over the outer entries and then, with NAMES_INNER, over the inner ones. `*cursor` starts
 * as 0. */
bool name_index_next(struct name_index *name_index, enum name_depth depth, size_t *cursor,
                     struct index_entry *entry);

/* Iterates over the outer structs, classes and unions with that unqualified name. `*cursor` starts
 * as 0. */
bool name_index_next_struct(struct name_index *name_index, const char *name, size_t *cursor,
                            Dwarf_Die *die);

static inline Dwarf_Die entry_die(const struct index_entry *entry)
{
    return (Dwarf_Die){.addr = entry->die, .cu = entry->unit};
}

/* After link-time optimisation, a static variable has two DIEs: one in its source file's unit, and
 * one with its address in a unit that the linker made. Returns the second, or `variable` if there
 * is none. */
Dwarf_Die name_index_instance(struct name_index *name_index, Dwarf_Die *variable);

/* Like die_static_address, but corrects the wrong thread-local offsets that some compilers
 * write. */
bool name_index_static_address(struct name_index *name_index, Dwarf_Die *variable,
                               uint64_t *address, bool *is_thread_local);

bool tag_is_type(int tag);

enum memo_topic {
    MEMO_TYPE,
    MEMO_NAME,
    MEMO_DEFINITION,
    MEMO_UNIT,
    MEMO_SYMBOL,
    MEMO_INSTANCE,
    MEMO_POINTER,
    MEMO_PARAMETERS,
    MEMO_REENTRY,
    MEMO_CODE_CHECKS,
    MEMO_LIBRARY,
};

/* Returns the cache entry for one result, so that it is computed only once. A new entry holds
 * NULL. */
NEVER_NULL const void **name_index_memo(struct name_index *name_index, enum memo_topic topic,
                                        uint64_t key);
