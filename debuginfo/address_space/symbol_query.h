/* Matching names as people type them against a space's ELF symbols. */
#pragma once

#include "debuginfo/elf/symbol_table.h"
#include "debuginfo/names/scoped_name.h"

struct symbol_query {
    char *qualifier; /* a source file or a module, or NULL */
    char *name;
    struct scoped_name scoped;
    enum name_fit least_fit; /* FIT_WHOLE, until a search lowers it */
};

struct symbol_match {
    struct loaded_module loaded;
    struct elf_symbol *symbol;
    bool is_renamed; /* by the compiler, as in `count.0` or `parse.isra.0` */
};

void symbol_query_parse(const char *text, struct symbol_query *query);
void symbol_query_done(struct symbol_query *query);
#define cleanup_symbol_query_done symbol_query_done

/* Whether the query means what is called `shown`. `mangled`, its symbol, may be NULL. */
bool symbol_query_means(const struct symbol_query *query, const char *shown, const char *mangled);

/* Appends what one table has, as struct symbol_match. */
void symbol_query_collect(const struct symbol_query *query, const struct loaded_module *loaded,
                          enum symbol_source source, UT_array *matches);

/* ERROR_NOT_FOUND, with near matches. */
MUST_USE struct error *symbol_query_failure(const struct symbol_query *query,
                                            struct address_space *space, bool wants_function);
