#include "base/tree.h"

#include <stddef.h>

/* A hash of the id stands in for a treap's random priority, which keeps runs repeatable. */
static uint32_t height_of(const struct tree_link *link)
{
    uint32_t hash = (link->id + 1) * 0x9e3779b1U;

    hash = (hash ^ (hash >> 15)) * 0x85ebca6bU;
    return hash ^ (hash >> 13);
}

static bool precedes(const struct tree_link *a, const struct tree_link *b)
{
    if (a->key != b->key)
        return a->key < b->key;
    if (a->tie != b->tie)
        return a->tie < b->tie;
    return a->id < b->id;
}

static bool summarize(const struct tree *tree, struct tree_link *link)
{
    return tree->summarize && tree->summarize(link);
}

static void summarize_upwards(const struct tree *tree, struct tree_link *link)
{
    while (link && summarize(tree, link))
        link = link->parent;
}

static struct tree_link **pointer_to(struct tree *tree, const struct tree_link *link)
{
    if (!link->parent)
        return &tree->root;
    return link->parent->left == link ? &link->parent->left : &link->parent->right;
}

static void rotate_above_parent(struct tree *tree, struct tree_link *link)
{
    struct tree_link *parent = link->parent;
    bool from_left = parent->left == link;
    struct tree_link **inner = from_left ? &link->right : &link->left;

    *pointer_to(tree, parent) = link;
    link->parent = parent->parent;
    *(from_left ? &parent->left : &parent->right) = *inner;
    if (*inner)
        (*inner)->parent = parent;
    *inner = parent;
    parent->parent = link;
}

static void insert(struct tree *tree, struct tree_link *link)
{
    struct tree_link **place = &tree->root;
    struct tree_link *parent = NULL;

    while (*place) {
        parent = *place;
        place = precedes(link, parent) ? &parent->left : &parent->right;
    }
    *place = link;
    link->parent = parent;
    link->left = NULL;
    link->right = NULL;
    link->linked = true;
    summarize(tree, link);
    summarize_upwards(tree, parent);
    while ((parent = link->parent) && height_of(link) > height_of(parent)) {
        rotate_above_parent(tree, link);
        summarize(tree, parent);
        summarize(tree, link);
    }
}

void tree_put(struct tree *tree, struct tree_link *link, double key, double tie)
{
    bool stays = link->linked && link->key == key && link->tie == tie;
    bool alone = tree->root == link && !link->left && !link->right;

    link->key = key;
    link->tie = tie;
    if (stays || alone) {
        summarize_upwards(tree, link);
    } else {
        tree_remove(tree, link);
        insert(tree, link);
    }
}

void tree_remove(struct tree *tree, struct tree_link *link)
{
    if (!link->linked)
        return;

    struct tree_link *above = link->parent;

    while (link->left && link->right) {
        bool left_is_higher = height_of(link->left) > height_of(link->right);

        rotate_above_parent(tree, left_is_higher ? link->left : link->right);
    }

    struct tree_link *child = link->left ? link->left : link->right;

    *pointer_to(tree, link) = child;
    if (child)
        child->parent = link->parent;
    link->linked = false;
    for (struct tree_link *rotated = link->parent; rotated != above; rotated = rotated->parent)
        summarize(tree, rotated);
    summarize_upwards(tree, above);
}

struct tree_link *tree_first(const struct tree *tree)
{
    struct tree_link *link = tree->root;

    while (link && link->left)
        link = link->left;
    return link;
}
