/* tree.h - an ordered set whose subtrees each carry a summary, so that a search can skip them.
 * It is a treap. Links live inside their owners, so it never allocates. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Ordered by key, then tie, then id. Ids must differ within a tree. */
struct tree_link {
    struct tree_link *left, *right, *parent;
    double key, tie;
    uint32_t id;
    bool linked;
};

struct tree {
    struct tree_link *root;

    /* Recomputes a link's summary from its own value and its children's summaries, and says
     * whether that changed it. NULL in a tree that has no summaries. */
    bool (*summarize)(struct tree_link *link);
};

/* Inserts the link, or moves it. Call it too when only the value behind the summary changed. */
void tree_put(struct tree *tree, struct tree_link *link, double key, double tie);

/* Accepts a link that is not in the tree. */
void tree_remove(struct tree *tree, struct tree_link *link);

/* Returns NULL if the tree is empty. */
struct tree_link *tree_first(const struct tree *tree);
