/* Finds the members and base classes of a struct, by C++'s rules for inheritance. */
#include "debuginfo/types/members.h"

#include <dwarf.h>

#include "base/text.h"
#include "debuginfo/dwarf/die.h"
#include "debuginfo/dwarf/parents.h"
#include "debuginfo/names/scoped_name.h"
#include "debuginfo/types/value.h"

/* With shared base classes, a few classes can have very many paths between them. */
enum { MAX_VISITS = 1 << 16 };

struct search {
    const char *name;
    struct scoped_name class;
    struct member_path *found;
    const struct member *steps[TYPE_MAX_DEPTH + 2];
    int visits;
};

static bool is_transparent(const struct member *member)
{
    return !member->name && member->type && member->type->kind == TYPE_STRUCT;
}

/* The pointer to a virtual table is `_vptr.Base` with gcc, and `_vptr$Base` with clang. */
static bool is_same_vptr(const char *a, const char *b)
{
    const size_t length = strlen("_vptr");

    return !strncmp(a, "_vptr", length) && !strncmp(b, "_vptr", length) && a[length] && b[length] &&
           !strcmp(a + length + 1, b + length + 1);
}

/* Rust's tuple fields are __0, __1 and so on. */
static bool is_called(const struct member *member, const char *name)
{
    return member->name &&
           (!strcmp(name, member->name) || is_same_vptr(name, member->name) ||
            (name[0] <= '9' && !strncmp(member->name, "__", 2) && !strcmp(name, member->name + 2)));
}

static char *qualified_name(const struct type *class)
{
    Dwarf_Die die = class->die;

    return die_qualified_name(class->name_index->module, &die);
}

bool type_is_same_class(const struct type *a, const struct type *b)
{
    Dwarf_Die first = a->die, second = b->die;

    if (a->kind != TYPE_STRUCT || b->kind != TYPE_STRUCT ||
        strcmp(dwarf_diename(&first) ?: "", dwarf_diename(&second) ?: "") != 0)
        return false;
    if (first.addr == second.addr)
        return true;
    /* Classes in anonymous namespaces can have the same name, and others can have none. */
    if (!a->is_incomplete && !b->is_incomplete &&
        (a->size != b->size ||
         (!dwarf_diename(&first) &&
          die_constant(&first, DW_AT_decl_line) != die_constant(&second, DW_AT_decl_line))))
        return false;
    AUTO_FREE char *first_name = qualified_name(a);
    AUTO_FREE char *second_name = qualified_name(b);
    return !strcmp(first_name, second_name);
}

bool type_may_inherit(const struct type *class)
{
    Dwarf_Die die = class->die;

    /* A complete struct of C can still be the base of a class of C++. */
    return !class->is_incomplete || die_language(&die) != LANGUAGE_C;
}

/* The last virtual base on a path, or NULL. `*offset` is where the path ends, counted from that. */
static const struct type *last_virtual_base(const struct member *const *steps, size_t length,
                                            uint64_t *offset)
{
    for (*offset = 0; length--; *offset += steps[length]->offset)
        if (steps[length]->kind == MEMBER_VIRTUAL_BASE)
            return steps[length]->type;
    return NULL;
}

/* An object has one copy of each virtual base, however many paths lead to it. */
static bool leads_to_same_place(const struct member_path *path, const struct member *const *steps,
                                size_t length)
{
    uint64_t offset, other_offset;
    const struct type *base = last_virtual_base(path->steps, path->length, &offset);
    const struct type *other = last_virtual_base(steps, length, &other_offset);

    return base && other && offset == other_offset && type_is_same_class(base, other);
}

static void take_path(struct member_path *path, const struct member *const *steps, size_t length,
                      const struct type *holder)
{
    memcpy(path->steps, steps, length * sizeof(struct member *));
    path->length = length;
    path->holder = holder;
}

struct base_search {
    const struct base_query *query;
    struct member_path *found;
    const struct member *steps[TYPE_MAX_DEPTH];
    int visits;
};

static bool is_wanted_base(const struct base_query *query, const struct type *base)
{
    if (query->class)
        return type_is_same_class(query->class, base);
    AUTO_FREE char *name = qualified_name(base);
    return !strcmp(name, query->name);
}

static void visit_bases(struct base_search *search, const struct type *type, size_t depth)
{
    const struct base_query *query = search->query;
    struct member_path *found = search->found;

    for (size_t i = 0; i < type->count && depth < TYPE_MAX_DEPTH && ++search->visits < MAX_VISITS;
         i++) {
        const struct member *base = search->steps[depth] = &type->members[i];

        if (!member_is_base(base) || base->type->kind != TYPE_STRUCT)
            continue;
        if (!is_wanted_base(query, base->type))
            visit_bases(search,
                        query->complete ? query->complete(query->context, base->type) : base->type,
                        depth + 1);
        else if (!found->length || !depth)
            take_path(found, search->steps, depth + 1, base->type);
        else if (!leads_to_same_place(found, search->steps, depth + 1))
            found->other_holder = base->type;
    }
}

void members_find_base(const struct type *type, const struct base_query *query,
                       struct member_path *path)
{
    path->length = 0;
    path->other_holder = NULL;
    visit_bases(&(struct base_search){query, .found = path}, type, 0);
    if (path->length == 1)
        path->other_holder = NULL;
}

/* Whether a member of `holder` hides the one that the path leads to. It does if that one lies in a
 * virtual base which `holder` derives from (C++17, 13.2). */
static bool hides(const struct type *holder, const struct member *const *steps, size_t length)
{
    struct member_path path;
    const struct type *base = last_virtual_base(steps, length, &(uint64_t){0});

    if (base)
        members_find_base(holder, &(struct base_query){.class = base}, &path);
    return base && path.length;
}

/* Takes in one more member of the wanted name, which `search->steps` leads to. */
static void note(struct search *search, const struct type *holder, size_t length)
{
    struct member_path *found = search->found;

    if (!found->length || hides(holder, found->steps, found->length)) {
        take_path(found, search->steps, length, holder);
        return;
    }
    const bool is_same = search->steps[length - 1]->kind == MEMBER_STATIC
                             ? type_is_same_class(holder, found->holder)
                             : leads_to_same_place(found, search->steps, length);
    if (!is_same && !hides(found->holder, search->steps, length))
        found->other_holder = holder;
}

static bool is_class(const struct search *search, const struct type *type)
{
    AUTO_TEXT(name);

    type_name(type, &name);
    return scoped_name_fit(&search->class, utstring_body(&name));
}

static void visit(struct search *search, const struct type *type, size_t depth, bool is_in_class)
{
    is_in_class = is_in_class || is_class(search, type);
    for (size_t i = 0; is_in_class && i < type->count; i++) {
        if (is_called(search->steps[depth] = &type->members[i], search->name)) {
            note(search, type, depth + 1);
            return;
        }
    }
    for (size_t i = 0; i < type->count && ++search->visits < MAX_VISITS; i++)
        if (is_transparent(search->steps[depth] = &type->members[i]))
            visit(search, type->members[i].type, depth + 1, is_in_class);
}

void members_find(const struct type *type, const char *name, struct member_path *path)
{
    struct search search;

    scoped_name_parse(name, &search.class);

    const bool has_class = search.class.count > 1;
    search.name = has_class ? search.class.parts[--search.class.count].word.start : name;
    search.found = path;
    search.visits = 0;
    path->length = 0;
    path->other_holder = NULL;
    visit(&search, type, 0, !has_class);
}

static void list(const struct type *type, UT_array *names, int *visits)
{
    for (size_t i = 0; i < type->count && ++*visits < MAX_VISITS; i++)
        if (is_transparent(&type->members[i]))
            list(type->members[i].type, names, visits);
        else if (type->members[i].name)
            array_push(names, &type->members[i].name);
}

void members_list(const struct type *type, UT_array *names)
{
    list(type, names, &(int){0});
}

void members_append_name(const struct type *whole, const struct type *holder,
                         const struct member *member, UT_string *path)
{
    AUTO_FREE char *name = text_printable(member->name);
    struct member_path found;

    utstring_printf(path, ".");
    if (holder != whole && holder->name) {
        members_find(whole, member->name, &found);
        if (found.length && (found.other_holder || found.steps[found.length - 1] != member)) {
            type_name(holder, path);
            utstring_printf(path, "::");
        }
    }
    utstring_printf(path, "%s", name);
}
