/* Walks the lists, trees and hash tables of C++ in the target's memory. They may be corrupt, so
 * every link is checked, and a walk ends at the first that is wrong. */
#pragma once

#include "debuginfo/library/library.h"
#include "debuginfo/operand/operand.h"

/* A walk over the nodes of one container, in their order. It remembers the nodes that it has seen,
 * so it is valid only while the target is stopped. The context's pool owns it. */
struct node_walk;

/* Fails if the container has no address, or cannot be read. */
MUST_USE struct error *node_walk_new(const struct context *context, const struct operand *container,
                                     struct node_walk **walk);
/* Sets `*key`, unless the container has no keys, and `*value` to the entry at that position. False
 * if there is no such entry, or if the container is corrupt. */
bool node_walk_entry(struct node_walk *walk, uint64_t position, struct operand *key,
                     struct operand *value);
/* What the walk has found wrong so far, such as "its nodes form a cycle", or NULL. */
const char *node_walk_damage(const struct node_walk *walk);

/* A key to look for: a number of the map's key type, or the bytes of a string. */
struct map_key {
    const struct ir_node *number;
    const uint8_t *text;
    size_t length;
};

/* These replace a container with one of its values. They search the memory as it is now. A value
 * that is missing gets an address whose evaluation fails, after it has read the container's length:
 * a watch with --follow thus searches again whenever that changes. */
MUST_USE struct error *nodes_take_position(struct context *context, struct operand *operand,
                                           const struct ir_node *position);
MUST_USE struct error *nodes_take_key(struct context *context, struct operand *operand,
                                      const struct map_key *key);
