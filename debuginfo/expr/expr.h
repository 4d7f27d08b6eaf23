/* Evaluates C expressions against a target's debug info, to find what to watch and to compile
 * conditions. */
#pragma once

#include "arch/condition.h"
#include "debuginfo/address_space/address_space.h"

enum { EXPR_MAX_LENGTH = 4096, EXPR_MAX_DEPTH = 64, OBJECT_MAX_POINTERS = 8 };

/* A type from the debug info. It lives as long as the module cache. */
struct type;

enum { FP_REGISTER_MAX = 16 };

/* Reads floating-point and vector registers by their DWARF number. `read` returns the register's
 * size, or 0 if it is unknown. */
struct fp_registers {
    size_t (*read)(const struct fp_registers *registers, unsigned column,
                   uint8_t bytes[FP_REGISTER_MAX]);
    void *context;
};

/* The place in which an expression's names are looked up, and from which its values are read. */
struct scope {
    struct address_space *space;
    const struct memory *memory;
    /* Those of a stopped thread, needed for its locals; may be NULL. */
    const struct registers *registers;
    bool is_return_address; /* the registers are those of an outer frame */
    unsigned inline_depth;  /* how many of the innermost inlined calls to leave out */
    const struct fp_registers *fp_registers; /* may be NULL */
    /* Pass 0; limits how many callers are searched for an argument's value. */
    unsigned callers_asked;
};

/* A range of bytes in the target, with their type. */
struct object {
    uint64_t address; /* for a thread-local: the offset from each thread's thread pointer */
    uint64_t size;
    const struct type *type; /* NULL if unknown */
    uint16_t bit_offset,
        /* For a bit-field; the offset counts from the low bit of the `size` bytes as one number. */
        bit_size;
    bool is_thread_local;
    /* Set for a thread-local whose block the dynamic linker allocates when a thread first uses it.
     * `address` is then the absolute address in the scope's thread. It is also set if finding that
     * address fails with ERROR_UNAVAILABLE. */
    bool is_allocated;
    struct module *module; /* the module that defines the expression's first variable, or NULL */
    /* Where the pointers and indexes are stored that were read to find the object. If one of them
     * changes, the expression means other bytes. */
    struct {
        uint64_t address, size;
    } pointers[OBJECT_MAX_POINTERS];
    size_t pointer_count;
    bool has_more_pointers; /* there were more than `pointers` has room for */
};

/* These check only the syntax, so that a typing mistake is caught before a program is started. */
MUST_USE struct error *expr_check_object(const char *text);
MUST_USE struct error *expr_check_condition(const char *text);

/* Finds the bytes that `text` names. It is ADDRESS, ADDRESS/SIZE, SYMBOL, SYMBOL+OFFSET/SIZE or a C
 * expression.
 *
 * ERROR_NOT_FOUND means that a library which is loaded later may define the name. ERROR_UNAVAILABLE
 * means one of two things. Either a pointer on the way is null or unreadable, and
 * `object->pointers` lists those read so far. Or thread-local storage is not set up yet, and
 * `object->is_thread_local` is set. */
MUST_USE struct error *expr_find_object(const struct scope *scope, const char *text,
                                        struct object *object);

/* Compiles a condition to bytecode. For a watch, `watched` gives `old` and `new` their type, `pc`
 * is 0, and local variables are those of `scope`. For a breakpoint, `watched` is NULL, and local
 * variables are those at `pc`, read from the registers at each hit. */
MUST_USE struct error *expr_compile_condition(const struct scope *scope, const char *text,
                                              const struct object *watched, uint64_t pc,
                                              struct condition *condition);

/* Finds the address, in the scope's thread, of the thread-local at `offset` in a module's TLS
 * block. */
MUST_USE struct error *expr_thread_local_address(const struct scope *scope, struct module *module,
                                                 uint64_t offset, uint64_t *address);

/* Returns the name of the variable, member or element at the object's bytes, such as "cfg.limit" or
 * "buf+3", or NULL. The caller frees it. If the bytes are exactly one of those, it also sets
 * `object->type`. */
char *expr_name_object(struct address_space *space, struct object *object);
