/* policy.h - all that the engine knows of a policy. A policy hears of facts and proposes who goes
 * next; it never calls back into the engine, which checks each proposal before it commits. */
#pragma once
#include "engine/facts.h"

enum acceptance {
    REFUSED,
    ACCEPTED,
    REFUSED_FOR_ALL /* asks */
};

enum {
    MAX_SHORTLIST = 256
};

/* The nodes that are scored for one container. */
struct shortlist {
    uint32_t count;
    struct node *nodes[MAX_SHORTLIST];
    double scores[MAX_SHORTLIST];
};

enum gang_verdict {
    GANG_ANYWHERE,
    GANG_WAITS,
    GANG_PLACED
};

struct policy {
    double packing;   /* negative packs nodes, positive spreads */
    int packing_kind; /* the resource that says how full a node is, or -1 for its fullest */

    /* What happened. A new policy hears the same of everything that already exists. */
    void (*resized)(struct policy *self, const struct partition *partition);
    void (*joined)(struct policy *self, const struct app *app);
    void (*left)(struct policy *self, const struct app *app);
    void (*waiting)(struct policy *self, const struct partition_usage *usage);
    void (*charged)(struct policy *self, const struct partition_usage *usage,
                    const struct resources *change, int64_t containers);

    /* Returns an application with an ask that `fit_mask` suits, or NULL. With *refused, that ask is
     * not to be placed but parked, so that the application's others come up. */
    struct app *(*next)(struct policy *self, const struct partition *partition, int32_t fit_mask,
                        bool *refused);

    /* How much more the application could be given; memory and vcores only. */
    struct resources (*headroom)(struct policy *self, const struct app *app);

    /* Whether no limit and no script holds the ask, so that it may start out of turn. */
    bool (*may_start)(struct policy *self, const struct ask *ask);

    void (*tick)(struct policy *self);

    /* Each of these is NULL unless some script wants it, and then costs nothing. */
    bool (*allow)(struct policy *self, const struct ask *ask);
    enum acceptance (*accepts)(struct policy *self, const struct node *node, const struct ask *ask);
    void (*weigh)(struct policy *self, const struct node *node, double *penalty, double *share);
    void (*finished)(struct policy *self, const struct container *container);

    /* Returns the index of a good disk that the container lacks, or -1 for any. */
    int (*disk)(struct policy *self, const struct container *container);

    /* The same for one of its node's idle GPUs. */
    int (*device)(struct policy *self, const struct container *container);

    /* The first fills in the scores. The second adds nodes that are worth scoring. */
    void (*score)(struct policy *self, const struct ask *ask, struct shortlist *list);
    void (*candidates)(struct policy *self, const struct ask *ask, struct shortlist *list);

    /* With GANG_PLACED, it has filled in a node for each container. */
    enum gang_verdict (*place_gang)(struct policy *self, const struct ask *ask,
                                    struct node **nodes);
};
