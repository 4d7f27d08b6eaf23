/* What each instruction believes that it accesses: a type, and a place inside it. A function is
 * analysed when it is first asked about. Results live as long as the module cache. */
#pragma once

#include "debuginfo/types/value.h"

/* Why an access has no type. */
enum access_reason {
    REASON_NONE,
    /* These two have none to find. */
    REASON_SAVE,
    REASON_CANARY,
    REASON_NO_DEBUG_INFO,
    REASON_ASSEMBLY,
    REASON_TOO_LARGE,
    REASON_UNDESCRIBED,
    REASON_VOID,
    REASON_INCOMPLETE,
    REASON_CALL,
    REASON_LOADED,
    REASON_DISAGREE,
    REASON_COMPUTED,
    REASON_CAST,
    REASON_INDEX,
    REASON_TEMPORARY,
    REASON_LITERAL,
    REASON_THREAD_BLOCK,
    REASON_COUNT,
};

struct typed_access {
    const struct type *type; /* NULL if there is a `reason` */
    const char *variable;    /* that has this type, if the address says which; or NULL */
    uint64_t offset;         /* with `is_indexed`, of one element that it might be */
    uint32_t size;
    bool is_indexed; /* which element of an array inside the type is decided at run time */
    uint32_t stride;
    /* With `is_indexed`: the object starts `root_offset` before the register `root`. */
    bool has_root;
    bool is_root_sure; /* otherwise the register may point to another object of the type */
    int8_t root;
    int64_t root_offset;
    bool is_linkage; /* an entry of the GOT, which stands for `variable` */
    enum access_reason reason;
};

/* For one of the memory operands of the instruction at `pc`. */
struct typed_access typeinfer_access(struct address_space *space, uint64_t pc, size_t operand);

/* For the instruction that must have run just before the one at `pc`. False if that makes no
 * access, or if a jump leads to `pc` too. */
bool typeinfer_previous(struct address_space *space, uint64_t pc, struct typed_access *access);

/* The symbol whose address the GOT's entry at `address` holds, or NULL. */
const char *typeinfer_table_symbol(struct address_space *space, uint64_t address);
/* What the global pointer holds while the code at `pc` runs. False if nothing fixed. */
bool typeinfer_global_pointer(struct address_space *space, uint64_t pc, uint64_t *value);

const char *access_reason_text(enum access_reason reason);

/* Appends the path to the member that it starts in, as "peer.port" or "slot[].id"; with `last`, to
 * the one that it ends in. It stops at a union or at bit-fields if several members would do. */
void access_field(const struct typed_access *access, bool last, UT_string *out);
