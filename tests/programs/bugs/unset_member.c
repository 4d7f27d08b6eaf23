/* A constructor forgets one member, which then holds what the block's last owner left. */
#include <stdlib.h>
#include <string.h>

#include "apart.h"

struct tree {
    long key, weight;
    struct tree *left, *right;
};

char *scratch;

APART struct tree *leaf(long key)
{
    struct tree *tree = malloc(sizeof *tree); /* GUILTY */

    tree->key = key;
    tree->weight = 1;
    tree->left = NULL;
    return tree;
}

APART long weigh(const struct tree *tree)
{
    return tree ? tree->weight + weigh(tree->left) + weigh(tree->right) : 0;
}

int main(void)
{
    scratch = strdup("a line of input that was parsed");
    free(scratch);
    return weigh(leaf(1)) != 1;
}
