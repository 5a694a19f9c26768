/* A partition's nodes, best first. Each subtree knows the most room that any of its nodes has, by
 * each measure, so a search never enters one that is too full. */
#include "engine/internal.h"

/* The blends suit containers of 1, 2, 4 and 8 GB to a vcore exactly, and those between nearly. */
enum {
    MB_PER_VCORE_IN_FIRST_BLEND = 1024
};

/* A negative amount counts as none. */
struct room room_of(const struct resources *resources)
{
    struct room room;

    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        room.of[kind] = resources->of[kind] > 0 ? (int32_t)resources->of[kind] : 0;
    for (int blend = 0; blend < BLENDS; blend++) {
        int64_t matched = (int64_t)room.of[VCORES] * MB_PER_VCORE_IN_FIRST_BLEND << blend;

        room.of[RESOURCE_KINDS + blend] =
            matched < room.of[MEMORY] ? (int32_t)matched : room.of[MEMORY];
    }
    return room;
}

static struct node *node_of(const struct tree_link *link)
{
    return OWNER_OF(link, struct node, link);
}

static void include(struct room *restrict most, const struct room *restrict other)
{
    for (int measure = 0; measure < ROOM_MEASURES; measure++)
        most->of[measure] =
            other->of[measure] > most->of[measure] ? other->of[measure] : most->of[measure];
}

static bool gather_room(struct tree_link *link)
{
    struct node *node = node_of(link);
    struct room most = node->room;

    if (link->left)
        include(&most, &node_of(link->left)->most_room);
    if (link->right)
        include(&most, &node_of(link->right)->most_room);

    bool changed = !room_fits(&most, &node->most_room) || !room_fits(&node->most_room, &most);

    node->most_room = most;
    return changed;
}

void node_index_init(struct tree *index)
{
    *index = (struct tree){.summarize = gather_room};
}

struct query {
    const struct room *need;
    node_filter *filter;
    void *context;
};

static struct node *find_below(const struct tree_link *link, const struct query *query)
{
    for (; link && room_fits(query->need, &node_of(link)->most_room); link = link->right) {
        struct node *node = node_of(link);
        struct node *better = find_below(link->left, query);

        if (better)
            return better;
        if (room_fits(query->need, &node->room) && query->filter(node, query->context))
            return node;
    }
    return NULL;
}

/* Returns the best node that has room and passes the filter, or NULL. */
struct node *node_index_find(const struct tree *index, const struct room *need, node_filter *filter,
                             void *context)
{
    return find_below(index->root, &(struct query){need, filter, context});
}
