/* A container that is lost before its master hears of it is, to the master, still asked for. So the
 * rows of the request table that it used up are put back, at the master's next call. */
#include "manager/internal.h"

struct lost_row {
    char *place;
    int64_t count;
    bool relax;
    struct lost_row *next;
};

struct lost_request {
    struct request whole;
    struct lost_row *rows; /* of hosts and racks */
};

static void add_row(struct lost_request *lost, const struct place *place, int64_t count, bool relax)
{
    struct lost_row *row = NEW(struct lost_row);

    *row = (struct lost_row){text_copy(place->name), count, relax, lost->rows};
    lost->rows = row;
}

struct lost_request *lost_request_of(const struct container *container)
{
    const struct origin *origin = &container->origin;
    const struct ask *ask =
        engine_find_ask(container->usage->app, container->key.priority, container->key.request_id);
    struct lost_request *lost = NEW(struct lost_request);

    lost->whole = (struct request){
        .key = container->key,
        .place = "*",
        .label = origin->borrowed ? "" : container->usage->partition->name,
        .size = container->shape->size,
        .count = 1,
        .relax = origin->relax,
    };
    if (ask->count == 1) { /* The last container takes every row with it. */
        for (const struct locality_preference *preference = ask->preferences; preference;
             preference = preference->hh.next)
            add_row(lost, preference->place, preference->count, preference->relax);
        return lost;
    }
    if (origin->host)
        add_row(lost, container->node->host, 1, true);
    if (origin->rack)
        add_row(lost, container->node->rack, 1, origin->relax_rack);
    return lost;
}

void lost_request_free(struct lost_request *lost)
{
    struct lost_row *row, *next;

    LL_FOREACH_SAFE (lost ? lost->rows : NULL, row, next) {
        free(row->place);
        free(row);
    }
    free(lost);
}

static const struct locality_preference *find_row(const struct engine *engine,
                                                  const struct ask *ask, const char *name)
{
    const struct place *place;
    const struct locality_preference *preference = NULL;

    HASH_FIND_STR(engine->places, name, place);
    if (ask && place)
        HASH_FIND_PTR(ask->preferences, &place, preference);
    return preference;
}

int lost_request_restore(struct engine *engine, struct app *app, const struct lost_request *lost,
                         struct error *err)
{
    struct request whole = lost->whole;
    const struct ask *ask = engine_find_ask(app, whole.key.priority, whole.key.request_id);

    if (ask && ask->count > 0) {
        whole.count += ask->count;
        whole.label = ask->usage->partition->name;
        whole.size = ask->shape->size;
        whole.relax = ask->relax;
    }
    if (engine_request(engine, app, &whole, err) < 0)
        return -1;
    ask = engine_find_ask(app, whole.key.priority, whole.key.request_id);
    for (const struct lost_row *row = lost->rows; row; row = row->next) {
        const struct locality_preference *preference = find_row(engine, ask, row->place);
        struct request request = whole;

        request.place = row->place;
        request.count = row->count + (preference ? preference->count : 0);
        request.relax = preference ? preference->relax : row->relax;
        if (engine_request(engine, app, &request, err) < 0)
            return -1;
    }
    return 0;
}
