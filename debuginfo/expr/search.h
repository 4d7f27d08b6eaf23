/* Searches of the debug info of a whole space. Each reads no further than it has to. */
#pragma once

#include "debuginfo/address_space/symbols.h"
#include "debuginfo/expr/operand.h"
#include "debuginfo/names/names.h"

enum sought { SEEK_VARIABLE, SEEK_ENUMERATOR, SEEK_TYPE };

struct query {
    enum sought sought;
    struct slice qualifier, name; /* as in a token. The name may leave out outer scopes. */
    struct slice keyword;         /* as in a node */
    bool is_thorough; /* also inside functions; for types and enumerators, also in the system's
                         libraries */
};

/* From the best to the worst. */
enum standing { IS_USABLE, IS_OPTIMISED_OUT, IS_LOCAL, IS_MISSING };

struct match {
    enum standing standing;
    struct loaded_module loaded;
    Dwarf_Die die;
    int depth; /* how many scopes it shares with the function; -1 if the compiler would not see it
                */
};

/* Fails only if several are equally good, and lists them. */
MUST_USE struct error *search_name(struct context *context, const struct query *query,
                                   struct match *match);
/* Offers the program's names of that kind. */
void search_near_names(struct context *context, enum sought sought, struct near_matches *near);

/* The variable that a symbol is, or that it is the start of. */
bool search_symbol(const struct symbol *symbol, uint64_t bias, Dwarf_Die *variable);
/* The definition, in any module, of a struct that is only declared; or else `type` itself. */
const struct type *search_definition(struct context *context, const struct type *type);
