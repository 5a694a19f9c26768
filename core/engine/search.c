/* Finds the node for an ask: a host that it names, else a rack that it names, else any node.
 * Within each of those the index's order decides, so locality outranks penalties. */
#include "engine/internal.h"

/* A larger rack is a fair part of the cluster, and the index finds one of its nodes sooner. */
enum {
    LARGEST_RACK_TO_WALK = 128
};

struct search {
    struct engine *engine;
    const struct ask *ask;
    const struct partition *partition;
    enum reach reach;
    bool saw_fit;
    uint32_t refusals;
};

static enum acceptance acceptance_of(const struct search *search, const struct node *node)
{
    struct policy *policy = search->engine->policy;

    return policy && policy->accepts ? policy->accepts(policy, node, search->ask) : ACCEPTED;
}

static bool would_go(const struct search *search, const struct node *node)
{
    return locality_permits(search->ask, node, search->reach) &&
           !app_blacklists(search->ask->usage->app, node);
}

bool engine_would_go(const struct engine *engine, const struct ask *ask, const struct node *node)
{
    return would_go(&(struct search){.ask = ask, .reach = locality_reach(engine, ask)}, node);
}

static bool passes(struct node *node, void *context)
{
    struct search *search = context;

    search->saw_fit = true;
    if (!would_go(search, node))
        return false;

    enum acceptance acceptance = acceptance_of(search, node);

    search->refusals += acceptance != ACCEPTED;
    if (acceptance == REFUSED_FOR_ALL)
        refusal_note(search->engine, node);
    return acceptance == ACCEPTED;
}

/* Whether the ask would go to this node now, if it had room. */
bool search_permits(struct engine *engine, const struct ask *ask, const struct node *node)
{
    return engine_would_go(engine, ask, node) &&
           acceptance_of(&(struct search){.engine = engine, .ask = ask}, node) == ACCEPTED;
}

static struct node *best_in_place(struct search *search, const struct place *place,
                                  struct node *best)
{
    const struct shape *shape = search->ask->shape;
    struct node *node = place->nodes;

    for (; node; node = place_is_rack(place) ? node->rack_next : node->host_next) {
        bool candidate = node->link.linked && node->partition == search->partition;

        if (candidate && (!best || node->link.key < best->link.key) && node_fits(node, shape) &&
            passes(node, search))
            best = node;
    }
    return best;
}

static struct node *search_index(struct search *search)
{
    return node_index_find(&search->partition->index, &search->ask->shape->need, passes, search);
}

static struct node *search_preferences(struct search *search)
{
    bool racks = search->reach == REACH_RACKS;
    struct node *best = NULL;

    for (const struct locality_preference *preference = search->ask->preferences; preference;
         preference = preference->hh.next) {
        if (place_is_rack(preference->place) != racks || (racks && !preference->relax))
            continue;
        if (racks && preference->place->node_count > LARGEST_RACK_TO_WALK)
            return search_index(search);
        best = best_in_place(search, preference->place, best);
    }
    return best;
}

static struct node *search_outwards(struct search *search, enum reach furthest)
{
    for (search->reach = REACH_HOSTS; search->reach <= furthest; search->reach++) {
        bool anywhere = search->reach == REACH_ANYWHERE;
        struct node *node = anywhere ? search_index(search) : search_preferences(search);

        if (search->refusals > 0)
            refusals_unindex(search->engine);
        if (node)
            return node;
    }
    return NULL;
}

struct node *search_lender(struct engine *engine, struct ask *ask, const struct partition *lender)
{
    struct search search = {.engine = engine, .ask = ask, .partition = lender};
    struct node *node = search_outwards(&search, locality_reach(engine, ask));

    if (!node && !ask->missing_since)
        ask->missing_since = engine->now;
    return node;
}

/* Returns NULL, and says in `obstacle` what the ask should wait for. */
struct node *search_node(struct engine *engine, struct ask *ask, enum ask_state *obstacle)
{
    struct search search = {.engine = engine, .ask = ask, .partition = ask->shape->partition};
    enum reach furthest = locality_reach(engine, ask);

    *obstacle = ASK_NO_FIT;
    if (ask->shape->asleep)
        return NULL;

    struct node *node = search_outwards(&search, furthest);

    if (node)
        return node;
    ask->refusals = search.refusals;
    if (search.refusals > 0)
        *obstacle = ASK_UNACCEPTED;
    else if (furthest != REACH_ANYWHERE)
        *obstacle = ASK_LOCALITY;
    else if (search.saw_fit)
        *obstacle = ASK_BLACKLISTED;
    return NULL;
}
