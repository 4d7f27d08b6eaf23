/* What has been worked out from one module's DWARF: a list of its names, which grows only as far as
 * it is read, and its types. */
#pragma once

#include "debuginfo/elf/module.h"
#include "debuginfo/types/pool.h"

/* A variable, parameter, enumerator or type, and where it is. */
struct entry {
    const char *name;
    void *die;
    Dwarf_CU *unit;
    uint16_t tag;
    bool is_inner;     /* inside a function, or a C struct */
    uint32_t namesake; /* the next struct of its name, numbered from 1, once that is hashed */
};

/* Most of DWARF describes the insides of functions, and most searches can do without them. */
enum reach { REACH_OUTER, REACH_INNER };

struct name_index {
    struct module *module;
    UT_array *pool;
    struct memo *memos;

    UT_array *entries;
    struct namesakes *structs; /* of the first `hashed` entries */
    size_t hashed;
    UT_array *unopened; /* functions and C structs (Dwarf_Die) whose insides are not yet listed */
    size_t opened;
    Dwarf_CU *last_unit;
    bool has_all_units, has_instances;
};

/* Made on first use; it opens nothing. */
NEVER_NULL struct name_index *name_index_of(struct module *module);

/* The outer entries in turn, and then the inner ones if asked. `*cursor` starts as 0. */
bool name_index_next(struct name_index *name_index, enum reach reach, size_t *cursor,
                     struct entry *entry);

/* The outer structs, classes and unions of that name in turn. `*cursor` starts as 0. */
bool name_index_next_struct(struct name_index *name_index, const char *name, size_t *cursor,
                            Dwarf_Die *die);

static inline Dwarf_Die entry_die(const struct entry *entry)
{
    return (Dwarf_Die){.addr = entry->die, .cu = entry->unit};
}

/* After link-time optimisation, a static variable is described in its source file's unit, and given
 * its address in one that the linker made. Returns that entry, or else `variable`. */
Dwarf_Die name_index_instance(struct name_index *name_index, Dwarf_Die *variable);

/* As die_static_address, with a thread-local's offset put right. */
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
    MEMO_CODE_CHECKS
};

/* Where to keep one result, so that it is worked out once. It starts as NULL. */
NEVER_NULL const void **name_index_memo(struct name_index *name_index, enum memo_topic topic,
                                        uint64_t key);
