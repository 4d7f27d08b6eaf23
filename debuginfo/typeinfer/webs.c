/* Implements webs as disjoint sets, with union-find. */
#include "debuginfo/typeinfer/webs.h"

struct node {
    const void *place; /* where the paths join; NULL for a store */
    int parent;
    int inputs; /* the index of its first input, or NO_WEB */
    bool is_read, is_disputed;
    const struct type *type;
};

struct input {
    int node, next;
};

struct webs {
    UT_array *nodes, *inputs;
    bool is_open;
};

static struct node *node_at(const struct webs *webs, int index)
{
    return &ARRAY_DATA(struct node, webs->nodes)[index];
}

static int add_node(struct webs *webs, const void *place)
{
    const int index = (int)utarray_len(webs->nodes);

    array_push(webs->nodes, &(struct node){place, index, .inputs = NO_WEB});
    return index;
}

struct webs *webs_new(int store_count)
{
    struct webs *webs = NEW(struct webs);

    webs->nodes = ARRAY_NEW(struct node);
    webs->inputs = ARRAY_NEW(struct input);
    for (int i = 0; i < store_count; i++)
        add_node(webs, NULL);
    return webs;
}

void webs_free(struct webs *webs)
{
    if (!webs)
        return;
    array_free(webs->nodes);
    array_free(webs->inputs);
    free(webs);
}

bool webs_merge(struct webs *webs, const void *place, int *node, int new)
{
    if (*node == new || *node == NO_WEB || new == NO_WEB)
        return false;
    if (node_at(webs, *node)->place != place) {
        *node = add_node(webs, place);
        return true;
    }
    if (webs->is_open) {
        array_push(webs->inputs, &(struct input){new, node_at(webs, *node)->inputs});
        node_at(webs, *node)->inputs = (int)utarray_len(webs->inputs) - 1;
    }
    return false;
}

void webs_open(struct webs *webs)
{
    webs->is_open = true;
}

static bool is_void_pointer(const struct type *type)
{
    return type->kind == TYPE_POINTER && type_target(type)->kind == TYPE_VOID;
}

static void add_type(struct node *node, const struct type *type)
{
    if (!type)
        return;
    if (!node->type || (is_void_pointer(node->type) && type->kind == TYPE_POINTER))
        node->type = type;
    else if (!type_layout_same(node->type, type) &&
             !(type_is_integer(type) && type_is_integer(node->type)))
        node->is_disputed |= !is_void_pointer(type) || node->type->kind != TYPE_POINTER;
}

static struct node *root_of(const struct webs *webs, int index)
{
    while (node_at(webs, index)->parent != index)
        index = node_at(webs, index)->parent = node_at(webs, node_at(webs, index)->parent)->parent;
    return node_at(webs, index);
}

void webs_note_access(struct webs *webs, int node, bool is_load, const struct type *type)
{
    if (node == NO_WEB)
        return;
    node_at(webs, node)->is_read |= is_load;
    add_type(root_of(webs, node), type);
}

void webs_unite(struct webs *webs, int first, int second)
{
    struct node *kept = root_of(webs, first), *other = root_of(webs, second);

    other->parent = kept->parent;
    kept->is_disputed |= other->is_disputed;
    add_type(kept, other->type);
}

void webs_close(struct webs *webs)
{
    AUTO(array_free) UT_array *read = ARRAY_NEW(int);
    const struct input *inputs = ARRAY_DATA(const struct input, webs->inputs);

    for (int i = 0; i < (int)utarray_len(webs->nodes); i++)
        if (node_at(webs, i)->is_read)
            array_push(read, &i);
    for (size_t done = 0; done < utarray_len(read); done++) {
        const int merge = ARRAY_DATA(int, read)[done];

        for (int at = node_at(webs, merge)->inputs; at != NO_WEB; at = inputs[at].next) {
            webs_unite(webs, merge, inputs[at].node);
            if (!TAKE_AS(node_at(webs, inputs[at].node)->is_read, true))
                array_push(read, &inputs[at].node);
        }
    }
}

const struct type *webs_type(struct webs *webs, int node)
{
    const struct node *root = node == NO_WEB ? NULL : root_of(webs, node);

    return root && !root->is_disputed ? root->type : NULL;
}
