/* When an ask that is gathering room can start, going by the time limits of what is in its way. */
#include "engine/internal.h"

enum {
    RECENT_TIMES = 1021,
    FEWEST_OPENINGS = 4096
};

/* At this time there comes to be room for so many more containers. */
struct opening {
    int64_t time, count;
};

struct ending {
    int64_t time;
    const struct resources *size;
};

struct survey {
    const struct ask *ask;
    int64_t now, needed;
    int64_t horizon; /* enough room is known of by then, so later openings are of no use */
    struct opening *openings;
    size_t count, capacity;
    size_t recent[RECENT_TIMES]; /* where a time was last put: many containers end together */
    struct ending *endings;      /* of the node in hand */
    size_t endings_capacity;
};

int64_t engine_latest_end(const struct app *app, int64_t started)
{
    int64_t end = app->time_limit > 0 ? started + app->time_limit : INT64_MAX;

    return app->expires > 0 && app->expires < end ? app->expires : end;
}

/* Of structs that start with a time. */
static int compare_times(const void *a, const void *b)
{
    int64_t one = *(const int64_t *)a, other = *(const int64_t *)b;

    return (one > other) - (one < other);
}

/* Drops the openings that are not needed, and returns the room that the rest give. */
static int64_t keep_earliest(struct survey *survey)
{
    int64_t room = 0;
    size_t kept = 0;

    qsort(survey->openings, survey->count, sizeof *survey->openings, compare_times);
    for (size_t i = 0; i < survey->count && survey->openings[i].time <= survey->horizon; i++) {
        struct opening each = survey->openings[i];

        if (kept > 0 && survey->openings[kept - 1].time == each.time)
            survey->openings[kept - 1].count += each.count;
        else
            survey->openings[kept++] = each;
        room += each.count;
        if (room >= survey->needed)
            survey->horizon = each.time;
    }
    survey->count = kept;
    return room;
}

static void add_opening(struct survey *survey, int64_t time, int64_t count)
{
    size_t *recent = &survey->recent[time % RECENT_TIMES];

    if (*recent < survey->count && survey->openings[*recent].time == time) {
        survey->openings[*recent].count += count;
    } else if (count > 0) {
        if (survey->count == survey->capacity)
            keep_earliest(survey);
        *recent = survey->count;
        survey->openings[survey->count++] = (struct opening){time, count};
    }
}

/* Returns how many of the node's containers end by the horizon. They are in `endings`, in order. */
static size_t list_endings(struct survey *survey, const struct node *node)
{
    size_t count = 0;

    if (survey->endings_capacity < (size_t)node->container_count) {
        survey->endings_capacity = (size_t)node->container_count;
        survey->endings =
            memory_resize(survey->endings, survey->endings_capacity * sizeof *survey->endings);
    }
    for (const struct container *each = node->containers; each; each = each->next) {
        int64_t end = engine_latest_end(each->usage->app, each->started);

        if (end <= survey->horizon)
            survey->endings[count++] =
                (struct ending){end > survey->now ? end : survey->now, &each->shape->size};
    }
    if (count > 1)
        qsort(survey->endings, count, sizeof *survey->endings, compare_times);
    return count;
}

static void survey_node(struct survey *survey, const struct node *node)
{
    struct resources unused = node_unused_for(node, survey->ask);
    size_t count = list_endings(survey, node), next = 0;
    int64_t time = survey->now, room_before = 0;

    for (;; time = survey->endings[next].time) {
        while (next < count && survey->endings[next].time == time)
            resources_add(&unused, survey->endings[next++].size, 1);

        struct measures available = measures_of(&unused);
        int64_t room = measures_count(&survey->ask->shape->need, &available);

        add_opening(survey, time, room - room_before);
        room_before = room;
        if (next == count)
            return;
    }
}

/* A gang takes room wherever it appears. Any other ask is sure only of the nodes that it keeps. */
static void survey_nodes(struct survey *survey, const struct engine *engine)
{
    const struct ask *ask = survey->ask;

    if (!ask->gang) {
        if (ask->held_node)
            survey_node(survey, ask->held_node);
        if (ask->claims)
            survey_node(survey, ask->claims->node);
        return;
    }
    for (const struct node *node = engine->nodes; node; node = node->hh.next) {
        if (node->open && node->partition == ask->usage->partition &&
            (!node->held_for || node->held_for == ask) && engine_would_go(engine, ask, node))
            survey_node(survey, node);
    }
}

bool engine_forecast(const struct engine *engine, const struct ask *ask, struct forecast *forecast)
{
    *forecast = (struct forecast){.start = ask->claimed_until};
    if (ask->claimed_until > 0 || engine->timed_apps == 0 || !(ask->claims || ask->held_node))
        return ask->claimed_until > 0;

    struct survey survey = {.ask = ask, .now = engine->now, .horizon = INT64_MAX - 1};

    survey.needed = ask->gang ? ask->count : 1;
    survey.capacity = 2 * (size_t)survey.needed + FEWEST_OPENINGS;
    survey.openings = NEW_ARRAY(struct opening, survey.capacity);
    survey_nodes(&survey, engine);

    int64_t room = keep_earliest(&survey);

    free(survey.openings);
    free(survey.endings);
    *forecast = (struct forecast){survey.horizon, room > ask->count ? room - ask->count : 0};
    return room >= survey.needed;
}
