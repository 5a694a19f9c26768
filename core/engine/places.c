/* Hosts and racks. One struct stands for each name, so that comparing places is comparing
 * pointers, and an ask may name a host that has not joined yet. */
#include "engine/internal.h"

struct place *place_find(const struct engine *engine, const char *name)
{
    struct place *place;

    HASH_FIND_STR(engine->places, name, place);
    return place;
}

struct place *place_acquire(struct engine *engine, const char *name, struct error *err)
{
    struct place *place = place_find(engine, name);

    if (!place) {
        if (strlen(name) > MAX_PLACE_NAME) {
            error_set(err, "the name of a host or rack may have at most %d bytes", MAX_PLACE_NAME);
            return NULL;
        }
        place = NEW(struct place);
        place->name = text_copy(name);
        HASH_ADD_KEYPTR(hh, engine->places, place->name, strlen(name), place);
    }
    place->references++;
    return place;
}

void place_release(struct engine *engine, struct place *place)
{
    if (--place->references > 0)
        return;
    HASH_DEL(engine->places, place);
    free(place->name);
    free(place);
}
