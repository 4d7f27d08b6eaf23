/* Distributes a profile's samples among the members of a type. A sample belongs to the member in
 * which its access starts, by the same path that names the access elsewhere. */
#include "debuginfo/typeinfer/profile_rows.h"

#include "base/text.h"
#include "debuginfo/types/type.h"

struct sampled_path {
    const char *path;
    uint64_t samples;
};

struct walk {
    UT_array *paths;
    void (*visit)(const struct layout_row *row, void *context);
    void *context;
};

static uint64_t samples_under(const struct walk *walk, const char *path)
{
    const size_t length = strlen(path);
    uint64_t samples = 0;

    ARRAY_FOREACH (const struct sampled_path, each, walk->paths)
        if (!strncmp(each->path, path, length) && strchr(".[", each->path[length]))
            samples += each->samples;
    return samples;
}

/* Base classes and anonymous members do not appear in paths, so their count is the sum of their
 * members' counts. */
static uint64_t samples_of(const struct walk *walk, const struct member *member, const char *outer)
{
    uint64_t samples = 0;

    if (member->name) {
        AUTO_FREE char *name = text_printable(member->name);
        AUTO_FREE char *path = xasprintf("%s%s%s", outer, *outer ? "." : "", name);

        return samples_under(walk, path);
    }
    for (size_t i = 0; member->type->kind == TYPE_STRUCT && i < member->type->count; i++)
        if (member_is_stored(&member->type->members[i]))
            samples += samples_of(walk, &member->type->members[i], outer);
    return samples;
}

static void visit_inside(const struct walk *walk, const struct layout_row *outer)
{
    const struct type *type = outer->type;

    if (type->kind == TYPE_ARRAY) {
        AUTO_FREE char *path = xasprintf("%s[]", outer->path);

        visit_inside(walk, &(struct layout_row){outer->depth, outer->offset, .type = type->target,
                                                .path = path});
    }
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
        const struct member *member = &type->members[i];

        if (!member_is_stored(member))
            continue;
        AUTO_FREE char *name = text_printable(member->name ?: "");
        AUTO_FREE char *path =
            xasprintf("%s%s%s", outer->path, *outer->path && *name ? "." : "", name);
        const struct layout_row row = {outer->depth + 1,
                                       outer->offset + member->offset,
                                       member->size,
                                       samples_of(walk, member, outer->path),
                                       member->type,
                                       member->name ? name : NULL,
                                       path,
                                       member->bit_size};

        walk->visit(&row, walk->context);
        if (row.samples)
            visit_inside(walk, &row);
    }
}

void profile_rows_visit(const struct type *type, const UT_array *places,
                        void (*visit)(const struct layout_row *row, void *context), void *context)
{
    AUTO(array_free) UT_array *pool = pool_new();
    AUTO(array_free) UT_array *paths = ARRAY_NEW(struct sampled_path);

    ARRAY_FOREACH (const struct sampled_place, place, places) {
        struct typed_access any_element = place->access;
        AUTO_TEXT(path);

        any_element.is_indexed = true;
        access_field(&any_element, false, &path);
        array_push(paths, &(struct sampled_path){pool_keep(pool, xstrdup(utstring_body(&path))),
                                                 place->samples});
    }
    visit_inside(&(struct walk){paths, visit, context},
                 &(struct layout_row){.type = type, .path = ""});
}
