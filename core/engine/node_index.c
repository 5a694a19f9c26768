/* A partition's nodes, best first. Each subtree knows the most that any of its nodes has free of
 * each resource, so a search never enters one that is too full. */
#include "engine/internal.h"

static struct node *node_of(const struct tree_link *link)
{
    return OWNER_OF(link, struct node, link);
}

static int64_t larger(int64_t amount, const struct tree_link *child, int kind)
{
    int64_t below = child ? node_of(child)->most_room.of[kind] : 0;

    return below > amount ? below : amount;
}

static bool gather_room(const struct tree *tree, struct tree_link *link)
{
    const struct node_index *index = (const struct node_index *)tree;
    struct node *node = node_of(link);
    bool changed = false;

    for (int kind = 0; kind < index->kinds; kind++) {
        int64_t most = larger(larger(node->room.of[kind], link->left, kind), link->right, kind);

        changed |= most != node->most_room.of[kind];
        node->most_room.of[kind] = most;
    }
    return changed;
}

void node_index_init(struct node_index *index, int kinds)
{
    *index = (struct node_index){.tree.summarize = gather_room, .kinds = kinds};
}

struct query {
    const struct resources *need;
    int kinds;
    node_filter *filter;
    void *context;
};

static struct node *find_below(const struct tree_link *link, const struct query *query)
{
    for (; link; link = link->right) {
        struct node *node = node_of(link);

        if (!resources_fit(query->need, &node->most_room, query->kinds))
            break;

        struct node *better = find_below(link->left, query);

        if (better)
            return better;
        if (resources_fit(query->need, &node->room, query->kinds) &&
            query->filter(node, query->context))
            return node;
    }
    return NULL;
}

/* Returns the best node that has room and passes the filter, or NULL. */
struct node *node_index_find(const struct node_index *index, const struct resources *need,
                             node_filter *filter, void *context)
{
    struct query query = {need, index->kinds, filter, context};

    return find_below(index->tree.root, &query);
}
