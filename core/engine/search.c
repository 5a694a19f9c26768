/* Finds the node for an ask: a host that it names, else a rack that it names, else any node.
 * Within each of those the index's order decides, so locality outranks penalties.
 * If a script scores nodes, the first that the search finds are a shortlist, and the highest wins.
 */
#include "engine/internal.h"

/* A larger rack is a fair part of the cluster, and the index finds one of its nodes sooner. */
enum {
    LARGEST_RACK_TO_WALK = 128
};

/* In a larger partition than the first, so many are scored, beside those that a script names. */
enum {
    ALL_SCORED = 100,
    SOME_SCORED = 16
};

struct search {
    struct engine *engine;
    const struct ask *ask;
    const struct partition *partition;
    enum reach reach;
    bool saw_fit;
    uint32_t refusals;
    struct shortlist *shortlist; /* NULL unless a script scores */
    uint32_t shortlist_size;
};

static enum acceptance acceptance_of(const struct search *search, const struct node *node)
{
    struct policy *policy = search->engine->policy;

    return policy && policy->accepts ? policy->accepts(policy, node, search->ask) : ACCEPTED;
}

static bool has_claim_on(const struct ask *ask, const struct node *node)
{
    const struct claim *claim = node->claims;

    while (claim && claim->ask != ask)
        claim = claim->node_next;
    return claim != NULL;
}

static bool would_go(const struct search *search, const struct node *node)
{
    return locality_permits(search->ask, node, search->reach) &&
           !app_blacklists(search->ask->usage->app, node) &&
           (!search->ask->is_placed_by_script || has_claim_on(search->ask, node));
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

/* Returns whether the search is over: the node passes, or fills the shortlist. */
static bool consider(struct node *node, void *context)
{
    struct search *search = context;
    struct shortlist *list = search->shortlist;

    if (!list)
        return passes(node, search);
    if (list->count < search->shortlist_size && passes(node, search))
        list->nodes[list->count++] = node;
    return list->count == search->shortlist_size;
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
            consider(node, search))
            best = node;
    }
    return best;
}

static struct node *search_index(struct search *search)
{
    return node_index_find(&search->partition->index, &search->ask->shape->need, consider, search);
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

static struct node *search_within_reach(struct search *search)
{
    return search->reach == REACH_ANYWHERE ? search_index(search) : search_preferences(search);
}

void engine_shortlist_place(const struct engine *engine, const struct ask *ask, const char *name,
                            struct shortlist *list)
{
    const struct place *place = place_find(engine, name);
    struct node *node = place ? place->nodes : NULL;

    for (; node && list->count < MAX_SHORTLIST - SOME_SCORED;
         node = place_is_rack(place) ? node->rack_next : node->host_next) {
        if (node->link.linked && node_fits(node, ask->shape))
            list->nodes[list->count++] = node;
    }
}

static void shortlist_named(struct search *search)
{
    struct policy *policy = search->engine->policy;
    struct shortlist *list = search->shortlist;

    policy->candidates(policy, search->ask, list);

    uint32_t named = list->count;

    list->count = 0;
    for (uint32_t i = 0; i < named; i++) {
        if (list->nodes[i]->partition == search->partition && passes(list->nodes[i], search))
            list->nodes[list->count++] = list->nodes[i];
    }
}

/* Among equals, the index's order decides. */
static struct node *highest(const struct shortlist *list)
{
    uint32_t best = 0;

    for (uint32_t i = 1; i < list->count; i++) {
        bool is_earlier = list->nodes[i]->link.key < list->nodes[best]->link.key;

        if (list->scores[i] > list->scores[best] ||
            (list->scores[i] == list->scores[best] && is_earlier))
            best = i;
    }
    return list->nodes[best];
}

static struct node *search_by_score(struct search *search)
{
    struct policy *policy = search->engine->policy;
    bool is_large = search->partition->open_nodes > ALL_SCORED;
    struct shortlist list;

    list.count = 0;
    search->shortlist = &list;
    if (is_large && policy->candidates && search->reach == REACH_ANYWHERE)
        shortlist_named(search);
    search->shortlist_size = list.count + (is_large ? SOME_SCORED : ALL_SCORED);
    search_within_reach(search);
    search->shortlist = NULL;
    if (list.count > 1)
        policy->score(policy, search->ask, &list);
    return list.count > 0 ? highest(&list) : NULL;
}

int64_t engine_room_for(const struct node *node, const struct ask *ask, bool once_cleared)
{
    if (!node->open || node->partition != ask->usage->partition ||
        app_blacklists(ask->usage->app, node))
        return 0;
    if (once_cleared)
        return node_count_beside_lasting(node, ask->shape);

    struct resources unused = node_unused_for(node, ask);
    struct measures available = measures_of(&unused);

    return node->held_for && node->held_for != ask ? 0
                                                   : measures_count(&ask->shape->need, &available);
}

static struct node *search_outwards(struct search *search, enum reach furthest)
{
    for (search->reach = REACH_HOSTS; search->reach <= furthest; search->reach++) {
        struct node *node =
            search->engine->policy->score ? search_by_score(search) : search_within_reach(search);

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
