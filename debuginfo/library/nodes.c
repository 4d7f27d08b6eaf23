/* Walks and searches containers of nodes. Debug info often leaves out the types of the nodes, so
 * their layout comes from each library's ABI. */
#include "debuginfo/library/nodes.h"

#include "debuginfo/library/access.h"
#include "debuginfo/library/block_cache.h"
#include "debuginfo/library/contents.h"

/* A red-black tree that fits in memory is never deeper than this. */
enum { TREE_DEPTH_MAX = 128 };

#define WILD_POINTER "a pointer leads to unmapped memory"
#define BROKEN_LINK "its links do not agree"
#define CYCLE "its nodes form a cycle"

/* The offsets in a node. */
struct node_layout {
    uint64_t next, previous, left, right, parent, root, key, value;
};

struct node_walk {
    struct context context;
    struct scope scope; /* reads through the cache */
    const struct library_type *library;
    struct node_layout layout;
    uint64_t head, length;
    const char *damage;

    uint64_t *nodes; /* those seen so far */
    uint64_t count, room;
    uint64_t ancestors[TREE_DEPTH_MAX]; /* those that come after the last node seen */
    size_t depth;
};

static struct node_layout layout_of(const struct library_type *library, uint64_t word)
{
    const bool is_gnu = library->vendor == VENDOR_LIBSTDCXX;
    struct node_layout layout = {0};
    uint64_t links = 2 * word;

    if (library->kind == LIBRARY_LIST) {
        *(is_gnu ? &layout.previous : &layout.next) = word;
    } else if (library->kind == LIBRARY_HASH) {
        links = is_gnu ? word : 2 * word; /* libc++ has the hash after the link */
    } else if (is_gnu) {
        layout =
            (struct node_layout){.parent = word, .left = 2 * word, .right = 3 * word, .root = word};
        links = 4 * word;
    } else {
        layout = (struct node_layout){.right = word, .parent = 2 * word};
        links = 3 * word + 1; /* the colour is a bool, and the entry may lie in its padding */
    }

    const uint64_t alignment = type_alignment(library->element, word);
    layout.key =
        roundup(links, MAX(alignment, library->key ? type_alignment(library->key, word) : 1));
    layout.value = roundup(layout.key + (library->key ? library->key->size : 0), alignment);
    return layout;
}

struct error *node_walk_new(const struct context *context, const struct operand *container,
                            struct node_walk **result)
{
    const struct library_type *library = library_type_of(container->type);
    struct node_walk *walk = *result =
        POOL_NEW(context->pool, struct node_walk, *context, *context->scope, library,
                 .layout = layout_of(library, context->arch->word_size));
    const struct ir_node *address;

    if (!library->element->size || (library->key && !library->key->size))
        return operand_misuse(container, "and no debug info defines the type of its elements");
    TRY(operand_address(context, container, &address));
    TRY(ir_evaluate(context->scope, address, NULL, &walk->head));
    TRY(ir_evaluate(context->scope, library_length(context, container), NULL, &walk->length));
    walk->head += library->offsets[FIELD_HEAD];
    walk->scope.memory = block_cache_new(context->pool, context->scope->memory);
    walk->context.scope = &walk->scope;
    return NULL;
}

const char *node_walk_damage(const struct node_walk *walk)
{
    return walk->damage;
}

static uint64_t fail(struct node_walk *walk, const char *damage)
{
    walk->damage = walk->damage ?: damage;
    return 0;
}

static uint64_t read_number(struct node_walk *walk, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];

    return memory_read(walk->scope.memory, address, bytes, size)
               ? bytes_load(bytes, size, walk->context.arch->big_endian)
               : fail(walk, WILD_POINTER);
}

static uint64_t read_word(struct node_walk *walk, uint64_t address)
{
    return read_number(walk, address, walk->context.arch->word_size);
}

/* Follows a link of `node`, and checks the link at offset `back` that must lead back to it. That
 * also finds every cycle at once. */
static uint64_t follow(struct node_walk *walk, uint64_t node, uint64_t link, uint64_t back)
{
    const uint64_t other = read_word(walk, node + link);

    return other && read_word(walk, other + back) != node ? fail(walk, BROKEN_LINK) : other;
}

static uint64_t next_in_tree(struct node_walk *walk, uint64_t last)
{
    const struct node_layout *layout = &walk->layout;
    uint64_t node =
        follow(walk, last, last == walk->head ? layout->root : layout->right, layout->parent);

    for (; node; node = follow(walk, node, layout->left, layout->parent)) {
        if (walk->depth == TREE_DEPTH_MAX || node == walk->head)
            return fail(walk, BROKEN_LINK);
        walk->ancestors[walk->depth++] = node;
    }
    return walk->depth ? walk->ancestors[--walk->depth] : 0;
}

/* The node after those seen so far, or 0. */
static uint64_t next_node(struct node_walk *walk)
{
    const uint64_t last = walk->count ? walk->nodes[walk->count - 1] : walk->head;

    if (walk->library->kind == LIBRARY_TREE)
        return next_in_tree(walk, last);
    if (walk->library->kind == LIBRARY_LIST) {
        const uint64_t node = follow(walk, last, walk->layout.next, walk->layout.previous);

        return node == walk->head ? 0 : node;
    }

    /* There are no links back, so this is Floyd's test for a cycle. */
    const uint64_t node = read_word(walk, last);
    if (node)
        read_word(walk, node);
    return walk->count && node == walk->nodes[walk->count / 2] ? fail(walk, CYCLE) : node;
}

static bool reach(struct node_walk *walk, uint64_t position)
{
    while (walk->count <= position && walk->count < walk->length && !walk->damage) {
        const uint64_t node = next_node(walk);

        if (!node)
            return fail(walk, "it has fewer nodes than its length says");
        if (walk->count == walk->room) {
            walk->room = MAX(8 * walk->room, 64);

            uint64_t *more = pool_keep(walk->context.pool, xcalloc(walk->room, sizeof *more));
            walk->nodes =
                walk->count ? memcpy(more, walk->nodes, walk->count * sizeof *more) : more;
        }
        walk->nodes[walk->count++] = node;
        if (walk->count == walk->length && next_node(walk))
            fail(walk, "it has more nodes than its length says");
    }
    return position < walk->count && !walk->damage;
}

static struct operand part_of(const struct node_walk *walk, const struct type *type,
                              uint64_t address)
{
    return operand_at(type, ir_constant(walk->context.pool, address));
}

bool node_walk_entry(struct node_walk *walk, uint64_t position, struct operand *key,
                     struct operand *value)
{
    if (!reach(walk, position))
        return false;
    if (walk->library->key)
        *key = part_of(walk, walk->library->key, walk->nodes[position] + walk->layout.key);
    *value = part_of(walk, walk->library->element, walk->nodes[position] + walk->layout.value);
    return true;
}

/* A condition goes on reading the node that was found when it was compiled. This tests that the
 * node is still in its container: its key is the same, and its neighbour still links to it. */
static const struct ir_node *is_still_linked(struct node_walk *walk, uint64_t node)
{
    const struct node_layout *layout = &walk->layout;
    const unsigned word = walk->context.arch->word_size;
    const struct type *key = walk->library->key ?: walk->library->element;
    const unsigned size = MIN(key->size, word);
    UT_array *pool = walk->context.pool;
    const struct slice label = slice_of("a node");
    const struct ir_node *has_key =
        ir_apply(pool, OP_EQUAL, ir_load(pool, ir_constant(pool, node + layout->key), size, label),
                 read_number(walk, node + layout->key, size));
    const struct ir_node *parent =
        ir_load(pool, ir_constant(pool, node + layout->parent), word, label);
    const uint64_t links[] = {layout->root, layout->left, layout->right};
    const struct ir_node *is_linked = ir_constant(pool, walk->library->kind != LIBRARY_TREE);

    for (size_t i = 0; i < COUNT_OF(links) && walk->library->kind == LIBRARY_TREE; i++) {
        const struct ir_node *link =
            ir_load(pool, ir_apply(pool, OP_ADD, parent, links[i]), word, label);

        is_linked = ir_binary(pool, OP_OR, is_linked, ir_apply(pool, OP_EQUAL, link, node));
    }
    return ir_binary(pool, OP_AND, has_key, is_linked);
}

/* Replaces the container with the value in `node`, which is 0 if there is none. `choice` is the key
 * or position that chose it. */
static void take_node(struct node_walk *walk, struct operand *operand, uint64_t node,
                      const struct ir_node *choice, const char *missing)
{
    const struct context *context = &walk->context;
    UT_array *pool = context->pool;
    const struct ir_node *address = ir_constant(pool, node + walk->layout.value);

    if (walk->damage)
        address = ir_failure(pool, "%.*s is corrupt: %s", SLICE(operand->label), walk->damage);
    else if (!node)
        address = ir_failure(pool, "%.*s has no such %s", SLICE(operand->label), missing);
    else if (context->purpose != FOR_NOW)
        address = library_require(context, operand, is_still_linked(walk, node), address, "");
    if (context->purpose == FOR_NOW)
        address = ir_after(pool, library_length(context, operand), ir_after(pool, choice, address));
    *operand = (struct operand){walk->library->element,  walk->library->element->size,
                                .label = operand->label, .module = operand->module,
                                .address = address,      .owner_word = ir_constant(pool, node),
                                .is_in_node = true};
}

/* Stores in `*number` the value of `choice`, the key or position to search for. */
static struct error *read_choice(const struct context *context, const struct operand *container,
                                 const struct ir_node *choice, uint64_t *number)
{
    if (context->purpose != FOR_NOW &&
        (!library_type_of(container->type)->key || !container->address ||
         !ir_is_constant(container->address) || container->is_thread_local ||
         !ir_is_constant(choice)))
        return operand_misuse(container, "and a condition cannot follow its nodes; it can look up "
                                         "only a constant key in a map with a fixed address");
    return ir_evaluate(context->scope, choice, NULL, number);
}

struct error *nodes_take_position(struct context *context, struct operand *operand,
                                  const struct ir_node *position)
{
    struct node_walk *walk = NULL;
    uint64_t index = 0;

    TRY(read_choice(context, operand, position, &index));
    TRY(node_walk_new(context, operand, &walk));
    take_node(walk, operand, index < walk->length && reach(walk, index) ? walk->nodes[index] : 0,
              position, "element");
    return NULL;
}

struct search {
    struct node_walk *walk;
    const struct map_key *key;
    uint64_t number;
};

static int compare_text(const struct search *search, uint64_t address)
{
    struct node_walk *walk = search->walk;
    const struct map_key *key = search->key;
    AUTO(array_free) UT_array *pool = pool_new();
    const struct context context = context_new(&walk->scope, pool);
    const struct operand string = operand_at(walk->library->key, ir_constant(pool, address));
    struct text_copy text;
    AUTO(error_free) struct error *error = library_read_text(&context, &string, key->length, &text);

    if (error)
        return (int)fail(walk, "one of its keys is corrupt");
    return memcmp(key->text, text.bytes, text.size)
               ?: (key->length > text.length) - (key->length < text.length);
}

/* How the wanted key compares with that of a node, as for strcmp. */
static int compare_key(const struct search *search, uint64_t node)
{
    const struct type *type = search->walk->library->key;
    const uint64_t address = node + search->walk->layout.key;

    if (search->key->text)
        return compare_text(search, address);

    const uint64_t own = read_number(search->walk, address, type->size);
    if (!type->is_signed)
        return (search->number > own) - (search->number < own);
    const int64_t wanted = (int64_t)search->number,
                  other = sign_extend(own, 8 * MAX(type->size, 1));
    return (wanted > other) - (wanted < other);
}

static uint64_t search_tree(const struct search *search)
{
    struct node_walk *walk = search->walk;
    const struct node_layout *layout = &walk->layout;
    uint64_t node = follow(walk, walk->head, layout->root, layout->parent), found = 0;

    /* It goes on to the left after a match, to find the first of a multimap's equal keys. */
    for (int depth = 0; node && !walk->damage; depth++) {
        const int order = compare_key(search, node);

        if (depth == TREE_DEPTH_MAX)
            return fail(walk, BROKEN_LINK);
        found = order ? found : node;
        node = follow(walk, node, order <= 0 ? layout->left : layout->right, layout->parent);
    }
    return found;
}

/* MurmurHash64A, with the seed that libstdc++ uses for strings on 64-bit machines. */
static uint64_t hash_text(const struct map_key *key, bool big_endian)
{
    const uint64_t multiplier = UINT64_C(0xc6a4a7935bd1e995);
    const size_t rest = key->length % 8;
    uint64_t hash = UINT64_C(0xc70f6907) ^ key->length * multiplier;

    for (size_t at = 0; at < key->length - rest; at += 8) {
        const uint64_t word = bytes_load(key->text + at, 8, big_endian) * multiplier;

        hash = (hash ^ (word ^ word >> 47) * multiplier) * multiplier;
    }
    if (rest)
        hash = (hash ^ bytes_load(key->text + key->length - rest, rest, false)) * multiplier;
    hash = (hash ^ hash >> 47) * multiplier;
    return hash ^ hash >> 47;
}

/* Tries the bucket that std::hash most likely gives. A bucket points to the node before its first
 * one, and the nodes of the next bucket follow its own. */
static uint64_t search_bucket(const struct search *search)
{
    enum { CHAIN_MAX = 64 };
    struct node_walk *walk = search->walk;
    const int64_t *offsets = walk->library->offsets;
    const uint64_t table = walk->head - offsets[FIELD_HEAD];
    const uint64_t count = read_word(walk, table + offsets[FIELD_CAPACITY]);
    const uint64_t hash =
        search->key->text ? hash_text(search->key, walk->context.arch->big_endian) : search->number;
    uint64_t node = count ? read_word(walk, read_word(walk, table + offsets[FIELD_DATA]) +
                                                hash % count * walk->context.arch->word_size)
                          : 0;

    for (int i = 0; i < CHAIN_MAX && node && (node = read_word(walk, node)); i++)
        if (!compare_key(search, node))
            return node;
    return 0;
}

struct error *nodes_take_key(struct context *context, struct operand *operand,
                             const struct map_key *key)
{
    const struct ir_node *choice = key->number ?: ir_constant(context->pool, 0);
    struct search search = {.key = key};
    uint64_t node = 0;

    TRY(read_choice(context, operand, choice, &search.number));
    TRY(node_walk_new(context, operand, &search.walk));

    struct node_walk *walk = search.walk;
    const bool is_tree = walk->library->kind == LIBRARY_TREE;
    if (walk->length)
        node = is_tree ? search_tree(&search) : search_bucket(&search);
    /* The order or the hash may be the program's own, so a miss proves nothing. */
    const bool is_certain = is_tree && walk->library->has_default_keys;
    for (uint64_t i = 0; !node && !is_certain && reach(walk, i); i++)
        node = compare_key(&search, walk->nodes[i]) ? 0 : walk->nodes[i];
    take_node(walk, operand, node, choice, "key");
    return NULL;
}
