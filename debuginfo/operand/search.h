/* Searches the debug info of all modules in an address space. Each search reads only as much as it
 * needs. */
#pragma once

#include "debuginfo/address_space/symbols.h"
#include "debuginfo/names/names.h"
#include "debuginfo/operand/operand.h"

enum name_kind { SEEK_VARIABLE, SEEK_ENUMERATOR, SEEK_TYPE };

struct query {
    enum name_kind kind;
    struct slice qualifier, name; /* as in a token. The name may leave out outer scopes. */
    struct slice keyword;         /* as in a node */
    /* Also search inside functions and, for types and enumerators, in system libraries. */
    bool is_thorough;
};

/* How useful a match is, from best to worst. */
enum match_quality { MATCH_USABLE, MATCH_OPTIMISED_OUT, MATCH_LOCAL, MATCH_MISSING };

struct match {
    enum match_quality quality;
    struct loaded_module loaded;
    Dwarf_Die die;
    /* How many scopes it shares with the current function; -1 if it is not visible from there. */
    int depth;
};

/* Finds the best match. If there is none, its quality is MATCH_MISSING. It fails only if several
 * are equally good, and the error lists them. */
MUST_USE struct error *search_name(struct context *context, const struct query *query,
                                   struct match *match);
/* Offers every name of that kind in the program to `near`. */
void search_near_names(struct context *context, enum name_kind kind, struct near_matches *near);

/* Finds the DIE of the variable that starts at a symbol. */
bool search_symbol(const struct symbol *symbol, uint64_t bias, Dwarf_Die *variable);
/* If `type` is a struct that is only declared, returns its definition from any module. Otherwise,
 * or if there is none, returns `type`. */
const struct type *search_definition(struct context *context, const struct type *type);
