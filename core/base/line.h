/* line.h - things that wait in order. Each has a set of bits, its `needs`, and suits any
 * `fit_mask` that shares one of them. Finding the first waiter that suits a mask takes
 * logarithmic time however many stand before it. The engine lines up asks with this, and policies
 * line up applications, users and queues. */
#pragma once
#include "base/tree.h"

struct line {
    struct tree tree;
    int32_t needs; /* of all its waiters together */
};

/* Zeroed, with link.id set, it is ready for use. So is a zeroed line. */
struct waiter {
    struct tree_link link;
    int32_t needs;
    int32_t subtree_needs;
};

/* Adds or moves a waiter; one that needs nothing leaves the line. */
void line_put(struct line *line, struct waiter *waiter, int32_t needs, double key, double tie);

/* Returns the first waiter whose needs meet `fit_mask`, or NULL. */
struct waiter *line_first(const struct line *line, int32_t fit_mask);
