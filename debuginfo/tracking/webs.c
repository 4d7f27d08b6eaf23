/* Webs, as disjoint sets. */
#include "debuginfo/tracking/webs.h"

struct web *webs_new(int count)
{
    struct web *webs = xcalloc(count + 1, sizeof(*webs));

    for (int i = 0; i < count; i++)
        webs[i].parent = i;
    return webs;
}

static struct web *root_of(struct web *webs, int web)
{
    while (webs[web].parent != web)
        web = webs[web].parent = webs[webs[web].parent].parent;
    return &webs[web];
}

void webs_unite(struct web *webs, int a, int b)
{
    if (a != b && a != NO_WEB && b != NO_WEB)
        root_of(webs, a)->parent = root_of(webs, b)->parent;
}

static bool is_void_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER && type_target(type)->kind == TYPE_VOID;
}

void webs_witness(struct web *webs, int web, const struct type *type)
{
    if (web == NO_WEB || !type)
        return;
    struct web *root = root_of(webs, web);
    if (!root->type || (is_void_pointer(root->type) && type->kind == TYPE_POINTER))
        root->type = type;
    else if (!layout_same(root->type, type) && !(type_is_integer(type) && type_is_integer(root->type)))
        root->is_disputed |= !is_void_pointer(type) || root->type->kind != TYPE_POINTER;
}

const struct type *webs_type(struct web *webs, int web)
{
    const struct web *root = web == NO_WEB ? NULL : root_of(webs, web);

    return root && !root->is_disputed ? root->type : NULL;
}
