/* Members by name. */
#include "debuginfo/types/members.h"

#include "base/text.h"
#include "debuginfo/scoped_name.h"
#include "debuginfo/value.h"

/* Classes can share bases, so a few of them can make very many paths. */
enum { MAX_VISITS = 1 << 16 };

struct search {
    const char *name;
    struct scoped_name class;
    struct member_path *found;
    bool is_found_shared;
    const struct member *steps[TYPE_MAX_DEPTH + 2];
    int visits;
};

static bool is_transparent(const struct member *member)
{
    return !member->name && member->type && member->type->kind == TYPE_STRUCT;
}

/* Rust's tuple fields are __0, __1 and so on. */
static bool is_called(const struct member *member, const char *name)
{
    return member->name &&
           (!strcmp(name, member->name) ||
            (name[0] <= '9' && !strncmp(member->name, "__", 2) && !strcmp(name, member->name + 2)));
}

/* What lies in a virtual base is there once, and any other class hides it. */
static void note(struct search *search, const struct type *holder, size_t length, bool is_shared)
{
    struct member_path *found = search->found;

    if (!found->length || search->is_found_shared > is_shared) {
        memcpy(found->steps, search->steps, length * sizeof(struct member *));
        found->length = length;
        found->holder = holder;
        search->is_found_shared = is_shared;
    } else if (!is_shared) {
        found->rival = holder;
    }
}

static bool is_class(const struct search *search, const struct type *type)
{
    AUTO_TEXT(name);

    type_name(type, &name);
    return scoped_name_fit(&search->class, utstring_body(&name));
}

static void visit(struct search *search, const struct type *type, size_t depth, bool is_in_class,
                  bool is_shared)
{
    is_in_class = is_in_class || is_class(search, type);
    for (size_t i = 0; is_in_class && i < type->count; i++) {
        if (is_called(search->steps[depth] = &type->members[i], search->name)) {
            note(search, type, depth + 1, is_shared || type->members[i].kind == MEMBER_STATIC);
            return;
        }
    }
    for (size_t i = 0; i < type->count && ++search->visits < MAX_VISITS; i++)
        if (is_transparent(search->steps[depth] = &type->members[i]))
            visit(search, type->members[i].type, depth + 1, is_in_class,
                  is_shared || type->members[i].kind == MEMBER_VIRTUAL_BASE);
}

void members_find(const struct type *type, const char *name, struct member_path *path)
{
    struct search search;

    scoped_name_parse(name, &search.class);

    const bool has_class = search.class.count > 1;
    search.name = has_class ? search.class.parts[--search.class.count].word.start : name;
    search.found = path;
    search.visits = 0;
    search.is_found_shared = false;
    path->length = 0;
    path->rival = NULL;
    visit(&search, type, 0, !has_class, false);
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
        if (found.length && (found.rival || found.steps[found.length - 1] != member)) {
            type_name(holder, path);
            utstring_printf(path, "::");
        }
    }
    utstring_printf(path, "%s", name);
}
