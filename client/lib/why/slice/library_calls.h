/* Says what the well-known functions of the C and C++ libraries do to memory, by their names. */
#pragma once

#include "client/lib/why/slice/evidence.h"

enum call_kind {
    CALL_OTHER,
    CALL_COPY,  /* memcpy(to, from, size) */
    CALL_FILL,  /* memset(to, byte, size) */
    CALL_TEXT,  /* writes a string, as strcpy and sprintf do */
    CALL_INPUT, /* writes bytes from outside the process */
    CALL_ALLOCATE,
    CALL_REALLOCATE,
    CALL_FREE,
    CALL_ASSERT,         /* reports a failed assertion */
    CALL_CANARY_FAILURE, /* reports a changed stack canary */
};

struct library_call {
    enum call_kind kind;
    const char *name;   /* static, or the evidence's; NULL with CALL_OTHER */
    int8_t destination; /* the position of the argument that it writes through, or -1 */
};

/* `name` is a symbol's, and may be that of one of the library's variants, such as __memcpy_chk. */
struct library_call library_call_find(const struct evidence *evidence, const char *name);

static inline bool call_is_allocator(enum call_kind kind)
{
    return kind == CALL_ALLOCATE || kind == CALL_REALLOCATE || kind == CALL_FREE;
}
