/* An application's asks, found by their keys. Most applications have one or two, for which a hash
 * table would cost half as much again as the ask. */
#include "engine/internal.h"

enum {
    MOST_UNINDEXED = 8
};

struct indexed_ask {
    struct ask *ask;
    UT_hash_handle hh;
};

static void add_to_index(struct app *app, struct ask *ask)
{
    struct indexed_ask *indexed = NEW(struct indexed_ask);

    indexed->ask = ask;
    HASH_ADD_KEYPTR(hh, app->ask_index, &ask->key, sizeof ask->key, indexed);
}

static struct indexed_ask *find_in_index(const struct app *app, const struct ask_key *key)
{
    struct indexed_ask *indexed;

    HASH_FIND(hh, app->ask_index, key, sizeof *key, indexed);
    return indexed;
}

void ask_table_add(struct app *app, struct ask *ask)
{
    DL_APPEND2(app->asks, ask, older, newer);
    app->ask_count++;
    if (app->ask_index) {
        add_to_index(app, ask);
    } else if (app->ask_count > MOST_UNINDEXED) {
        for (struct ask *each = app->asks; each; each = each->newer)
            add_to_index(app, each);
    }
}

void ask_table_remove(struct app *app, struct ask *ask)
{
    struct indexed_ask *indexed = find_in_index(app, &ask->key);

    if (indexed) {
        HASH_DEL(app->ask_index, indexed);
        free(indexed);
    }
    DL_DELETE2(app->asks, ask, older, newer);
    app->ask_count--;
}

struct ask *engine_find_ask(const struct app *app, int64_t priority, int64_t request_id)
{
    struct ask *ask = app->asks;

    if (app->ask_index) {
        struct ask_key key;

        memset(&key, 0, sizeof key); /* it is hashed as bytes */
        key.priority = priority;
        key.request_id = request_id;

        const struct indexed_ask *indexed = find_in_index(app, &key);

        return indexed ? indexed->ask : NULL;
    }
    while (ask && (ask->key.priority != priority || ask->key.request_id != request_id))
        ask = ask->newer;
    return ask;
}
