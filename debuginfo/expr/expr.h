/* C expressions against a target's debug info: what to watch, and when a hit counts. */
#pragma once

#include "arch/condition.h"
#include "debuginfo/address_space/address_space.h"

enum { EXPR_MAX_LENGTH = 4096, EXPR_MAX_DEPTH = 64, OBJECT_MAX_POINTERS = 8 };

/* Lives as long as the module cache. */
struct type;

enum { FP_REGISTER_MAX = 16 };

/* Floating-point and vector registers by DWARF column. `read` returns the size, or 0 if unknown. */
struct fp_registers {
    size_t (*read)(const struct fp_registers *registers, unsigned column,
                   uint8_t bytes[FP_REGISTER_MAX]);
    void *context;
};

/* Where names are looked up, and values read. */
struct scope {
    struct address_space *space;
    const struct memory *memory;
    const struct registers *registers; /* a stopped thread's, for its locals; may be NULL */
    bool is_return_address;            /* the registers are those of an outer frame */
    unsigned inline_depth;             /* how many of the innermost inlined calls to leave out */
    const struct fp_registers *fp_registers; /* may be NULL */
    unsigned callers_asked; /* 0; bounds the search for an argument that was passed on and on */
};

/* Bytes in the target, and what they mean. */
struct object {
    uint64_t address; /* for a thread-local: the offset from each thread's thread pointer */
    uint64_t size;
    const struct type *type; /* NULL if unknown */
    uint16_t bit_offset,
        bit_size; /* a bit-field: from the low bit of `size` bytes read as one word */
    bool is_thread_local;
    /* A thread-local whose block the dynamic linker allocates at each thread's first use. `address`
     * is that in the scope's thread. Also set where that fails with ERROR_UNAVAILABLE. */
    bool is_allocated;
    struct module *module; /* that defines the variable which the expression starts from, or NULL */
    /* Where the pointers and indexes that led here are stored: if one changes, the object moves. */
    struct {
        uint64_t address, size;
    } pointers[OBJECT_MAX_POINTERS];
    size_t pointer_count;
    bool has_more_pointers; /* than `pointers` has room for */
};

/* Syntax alone, so that a typing mistake is caught before a program is started. */
MUST_USE struct error *expr_check_object(const char *text);
MUST_USE struct error *expr_check_condition(const char *text);

/* `text` is ADDRESS, ADDRESS/SIZE, SYMBOL, SYMBOL+OFFSET/SIZE or a C expression. ERROR_NOT_FOUND
 * means that a later library may define the name; ERROR_UNAVAILABLE, that a pointer on the way is
 * null or unreadable (`object->pointers` is then filled that far), or that thread-local storage is
 * not set up yet (`object->is_thread_local` is then set). */
MUST_USE struct error *expr_find_object(const struct scope *scope, const char *text,
                                        struct object *object);

/* Compiles a condition. `watched` gives `old` and `new` their type; it is NULL for a breakpoint at
 * `pc`, where the parameters and locals are read from the registers of each arrival. For a watch,
 * `pc` is 0, and locals are those of `scope`. */
MUST_USE struct error *expr_compile_condition(const struct scope *scope, const char *text,
                                              const struct object *watched, uint64_t pc,
                                              struct condition *condition);

/* Where the scope's thread has the thread-local at `offset` in a module's block. */
MUST_USE struct error *expr_thread_local_address(const struct scope *scope, struct module *module,
                                                 uint64_t offset, uint64_t *address);

/* The name of the variable, member or element at these bytes, such as "cfg.limit" or "buf+3", or
 * NULL. Sets `object->type` where the bytes are exactly one such. The caller frees the name. */
char *expr_name_object(struct address_space *space, struct object *object);
