#include "base/line.h"

#include <stddef.h>

static int32_t needs_below(const struct tree_link *link)
{
    return link ? ((const struct waiter *)link)->subtree_needs : 0;
}

static bool gather_needs(struct tree_link *link)
{
    struct waiter *waiter = (struct waiter *)link;
    int32_t before = waiter->subtree_needs;

    waiter->subtree_needs = waiter->needs | needs_below(link->left) | needs_below(link->right);
    return waiter->subtree_needs != before;
}

void line_put(struct line *line, struct waiter *waiter, int32_t needs, double key, double tie)
{
    line->tree.summarize = gather_needs;
    waiter->needs = needs;
    if (needs)
        tree_put(&line->tree, &waiter->link, key, tie);
    else
        tree_remove(&line->tree, &waiter->link);
    line->needs = needs_below(line->tree.root);
}

struct waiter *line_first(const struct line *line, int32_t fit_mask)
{
    struct tree_link *link = line->needs & fit_mask ? line->tree.root : NULL;

    while (link) {
        if (needs_below(link->left) & fit_mask)
            link = link->left;
        else if (((struct waiter *)link)->needs & fit_mask)
            break;
        else
            link = link->right;
    }
    return (struct waiter *)link;
}
