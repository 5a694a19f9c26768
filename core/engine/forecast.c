/* When an ask that is gathering room can start, going by the time limits of what is in its way. */
#include "engine/internal.h"

enum {
    EXTRA_OPENINGS = 1024
};

/* The times at which there comes to be room for one more container. Only the earliest are kept. */
struct openings {
    int64_t *times;
    size_t count, needed;
    int64_t horizon; /* enough are known by then, so later ones are of no use */
};

struct ending {
    int64_t time;
    const struct resources *size;
};

int64_t engine_latest_end(const struct app *app, int64_t started)
{
    int64_t end = app->time_limit > 0 ? started + app->time_limit : INT64_MAX;

    return app->expires > 0 && app->expires < end ? app->expires : end;
}

/* Of times, or of structs that start with one. */
static int compare_times(const void *a, const void *b)
{
    int64_t one = *(const int64_t *)a, other = *(const int64_t *)b;

    return (one > other) - (one < other);
}

static void keep_earliest(struct openings *openings)
{
    size_t kept = openings->needed;

    if (openings->count < openings->needed)
        return;
    qsort(openings->times, openings->count, sizeof *openings->times, compare_times);
    openings->horizon = openings->times[openings->needed - 1];
    while (kept < openings->count && kept < openings->needed + EXTRA_OPENINGS / 2 &&
           openings->times[kept] == openings->horizon)
        kept++;
    openings->count = kept;
}

static size_t capacity_of(const struct openings *openings)
{
    return 2 * openings->needed + EXTRA_OPENINGS;
}

static void add_openings(struct openings *openings, int64_t time, int64_t count)
{
    for (int64_t i = 0; i < count && (size_t)i < capacity_of(openings); i++) {
        if (openings->count == capacity_of(openings))
            keep_earliest(openings);
        openings->times[openings->count++] = time;
    }
}

static int64_t count_in(const struct resources *unused, const struct ask *ask)
{
    struct measures available = measures_of(unused);

    return measures_count(&ask->shape->need, &available);
}

static void survey(struct openings *openings, const struct node *node, const struct ask *ask,
                   int64_t now)
{
    struct resources unused = node_unused_for(node, ask);
    struct ending *endings = NEW_ARRAY(struct ending, node->container_count);
    int64_t room = count_in(&unused, ask);
    size_t count = 0;

    add_openings(openings, now, room);
    for (const struct container *each = node->containers; each; each = each->next) {
        int64_t end = engine_latest_end(each->usage->app, each->started);

        if (end <= openings->horizon)
            endings[count++] = (struct ending){end > now ? end : now, &each->shape->size};
    }
    if (count > 1)
        qsort(endings, count, sizeof *endings, compare_times);
    for (size_t i = 0; i < count; i++) {
        resources_add(&unused, endings[i].size, 1);
        add_openings(openings, endings[i].time, count_in(&unused, ask) - room);
        room = count_in(&unused, ask);
    }
    free(endings);
}

/* A gang takes room wherever it appears. Any other ask is sure only of the nodes that it keeps. */
static void survey_all(struct openings *openings, const struct engine *engine,
                       const struct ask *ask)
{
    if (!ask->gang) {
        if (ask->held_node)
            survey(openings, ask->held_node, ask, engine->now);
        if (ask->claims)
            survey(openings, ask->claims->node, ask, engine->now);
        return;
    }
    for (const struct node *node = engine->nodes; node; node = node->hh.next) {
        if (node->open && node->partition == ask->usage->partition &&
            (!node->held_for || node->held_for == ask) && engine_would_go(engine, ask, node))
            survey(openings, node, ask, engine->now);
    }
}

bool engine_forecast(const struct engine *engine, const struct ask *ask, struct forecast *forecast)
{
    struct openings openings = {.needed = ask->gang ? (size_t)ask->count : 1,
                                .horizon = INT64_MAX - 1};

    *forecast = (struct forecast){.start = ask->claimed_until};
    if (ask->claimed_until > 0 || engine->timed_apps == 0 || !(ask->claims || ask->held_node))
        return ask->claimed_until > 0;
    openings.times = NEW_ARRAY(int64_t, capacity_of(&openings));
    survey_all(&openings, engine, ask);
    keep_earliest(&openings);
    free(openings.times);
    forecast->start = openings.horizon;
    forecast->spare =
        (int64_t)openings.count > ask->count ? (int64_t)openings.count - ask->count : 0;
    return openings.count >= openings.needed;
}
