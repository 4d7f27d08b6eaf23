/* Matches a name as the user typed it against ELF symbol tables. */
#pragma once

#include "debuginfo/address_space/address_space.h"
#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/names/scoped_name.h"

struct symbol_query {
    char *qualifier; /* a source file or a module, or NULL */
    char *name;
    struct scoped_name scoped;
    enum name_fit least_fit; /* the worst match to accept; starts as FIT_WHOLE */
};

struct symbol_match {
    struct loaded_module loaded;
    struct elf_symbol *symbol;
    bool is_renamed; /* the compiler added a suffix, as in `count.0` or `parse.isra.0` */
};

/* Splits `text` into its qualifier and name. The caller releases `query` with symbol_query_done. */
void symbol_query_parse(const char *text, struct symbol_query *query);
void symbol_query_done(struct symbol_query *query);
#define cleanup_symbol_query_done symbol_query_done

/* Whether the query matches the demangled name `shown`. `mangled` is the same name's symbol, or
 * NULL. */
bool symbol_query_means(const struct symbol_query *query, const char *shown, const char *mangled);

/* Appends (as struct symbol_match) the matches in one symbol table of one module. */
void symbol_query_collect(const struct symbol_query *query, const struct loaded_module *loaded,
                          enum symbol_source source, UT_array *matches);

/* Returns the ERROR_NOT_FOUND for a query that matched nothing, with suggestions. */
MUST_USE struct error *symbol_query_failure(const struct symbol_query *query,
                                            struct address_space *space, bool wants_function);
