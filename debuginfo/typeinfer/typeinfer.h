/* Type inference: finds the type, and the member of it, that each instruction accesses. A function
 * is analysed when it is first asked about. Results live as long as the module cache. */
#pragma once

#include "debuginfo/types/value.h"

/* Why an access has no type. */
enum access_reason {
    REASON_NONE,
    /* These two accesses have no type to find. */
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
    const char *variable;    /* the variable of this type, if the address tells which; or NULL */
    uint64_t offset;         /* in the type; with `is_indexed`, that of one example element */
    uint32_t size;
    /* The access is to an array in the type, with an index that is known only at run time. */
    bool is_indexed;
    uint32_t stride;
    /* With `is_indexed` and `has_root`, the object starts `root_offset` bytes before the address in
     * the register `root`. */
    bool has_root;
    bool is_root_sure; /* otherwise the register may point to another object of the type */
    int8_t root;
    int64_t root_offset;
    bool is_linkage; /* it reads the GOT entry for `variable` */
    enum access_reason reason;
};

/* Names one memory operand of the instruction at `pc`. */
struct typed_access typeinfer_access(struct address_space *space, uint64_t pc, size_t operand);

/* Names the access of the instruction before `pc`. False if that makes no access, or if it need not
 * have run because a jump also leads to `pc`. */
bool typeinfer_previous(struct address_space *space, uint64_t pc, struct typed_access *access);

/* The symbol whose address is in the GOT entry at `address`, or NULL. */
const char *typeinfer_table_symbol(struct address_space *space, uint64_t address);
/* Finds the value of the global pointer register in the code at `pc`. False if it has no fixed
 * value. */
bool typeinfer_global_pointer(struct address_space *space, uint64_t pc, uint64_t *value);

const char *access_reason_text(enum access_reason reason);

/* Appends the path of the member in which the access starts, such as "peer.port" or "slot[].id".
 * With `last`, it is the member in which the access ends. The path stops at a union or at
 * bit-fields if several members fit. */
void access_field(const struct typed_access *access, bool last, UT_string *out);
