/* policy.h - all that the engine knows of a policy. A policy hears of facts and proposes who goes
 * next; it never calls back into the engine, which checks each proposal before it commits. */
#pragma once
#include "engine/facts.h"

enum acceptance {
    REFUSED,
    ACCEPTED,
    REFUSED_FOR_ALL /* asks */
};

struct policy {
    double packing; /* negative packs nodes, positive spreads */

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

    void (*tick)(struct policy *self);

    /* Each of these is NULL unless some script wants it, and then costs nothing. */
    bool (*allow)(struct policy *self, const struct ask *ask);
    enum acceptance (*accepts)(struct policy *self, const struct node *node, const struct ask *ask);
    void (*weigh)(struct policy *self, const struct node *node, double *penalty, double *share);
    void (*finished)(struct policy *self, const struct container *container);

    /* Returns the index of a good disk that the container lacks, or -1 for any. */
    int (*disk)(struct policy *self, const struct container *container);
};
