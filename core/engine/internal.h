/* internal.h - what the engine's files offer each other. */
#pragma once
#include <utlist.h>

#include "base/memory.h"
#include "engine/engine.h"

/* `times` may be negative. */
static inline void resources_add(struct resources *sum, const struct resources *part, int64_t times)
{
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        sum->of[kind] += part->of[kind] * times;
}

static inline bool room_fits(const struct room *need, const struct room *room)
{
    int lacking = 0;

    /* With no branch, the compiler compares them all at once. */
    for (int measure = 0; measure < ROOM_MEASURES; measure++)
        lacking |= need->of[measure] > room->of[measure];
    return !lacking;
}

/* partitions.c */
struct partition *partition_named(struct engine *engine, const char *name, struct error *err);
void partitions_stir(struct engine *engine);
void partition_count_node(struct engine *engine, const struct node *node, int sign);
bool partition_could_fit(const struct partition *partition, const struct shape *shape);

/* places.c: interned and counted. */
struct place *place_find(const struct engine *engine, const char *name);
struct place *place_acquire(struct engine *engine, const char *name, struct error *err);
void place_release(struct engine *engine, struct place *place);

static inline bool place_is_rack(const struct place *place)
{
    return place->name[0] == '/';
}

/* node_index.c */
typedef bool node_filter(struct node *node, void *context);
struct room room_of(const struct resources *resources);
void node_index_init(struct tree *index);
struct node *node_index_find(const struct tree *index, const struct room *need, node_filter *filter,
                             void *context);

/* nodes.c */
void node_reindex(struct engine *engine, struct node *node);
void node_offer_room(struct engine *engine, struct node *node);
void node_weigh(struct engine *engine, struct node *node);
bool node_is_over_size(const struct engine *engine, const struct node *node);

static inline bool node_belongs_in_index(const struct node *node)
{
    return node->open && !node->held_for && !node->refused;
}

static inline bool node_has_room(const struct node *node, const struct shape *shape)
{
    return room_fits(&shape->need, &node->room);
}

/* readings.c */
void readings_take_attributes(const struct engine *engine, struct node *node);
void readings_count_in_rack(const struct node *node, int sign);
void readings_step_clock(const struct node *node, int64_t by_ms);
void readings_free(struct node *node);

/* disks.c */
void disks_choose(struct engine *engine, struct container *container);
void disk_restore(struct container *container, const char *path);
void disks_release(const struct container *container);
void disks_free(struct node *node);

/* apps.c */
struct stake *app_stake(struct app *app, struct partition *partition);
void app_meter(struct app *app, int64_t now);
bool app_shuns(const struct app *app, const struct node *node);

/* briefing.c */
void tell_joined(const struct engine *engine, const struct app *app);
void tell_left(const struct engine *engine, const struct app *app);
void tell_waiting(const struct engine *engine, const struct stake *stake);
void tell_charged(const struct engine *engine, const struct stake *stake,
                  const struct resources *change, int64_t containers);
void tell_resized(const struct engine *engine, const struct partition *partition);

/* asks.c */
void ask_line_up(struct engine *engine, struct ask *ask);
void ask_park(struct engine *engine, struct ask *ask, enum ask_state state);
void ask_wake(struct engine *engine, struct ask *ask);
void ask_count_down(struct engine *engine, struct ask *ask, const struct node *node);
void ask_remove(struct engine *engine, struct ask *ask);

/* shapes.c */
struct shape *shape_acquire(const struct engine *engine, struct partition *partition,
                            const struct resources *size, struct error *err);
void shape_release(struct shape *shape);
void shape_count_ask(struct shape *shape, int sign);
void shape_set_asleep(struct shape *shape, bool asleep);
void shape_update_watch(struct shape *shape);
void shapes_wake(struct engine *engine, const struct node *node);

/* locality.c */
enum reach {
    REACH_HOSTS,
    REACH_RACKS,
    REACH_ANYWHERE
};
int wish_set(struct engine *engine, struct ask *ask, const struct request *request,
             struct error *err);
struct wish *wish_for(const struct ask *ask, const struct place *place);
void wishes_count_down(struct engine *engine, struct ask *ask, const struct node *node);
void wishes_clear(struct engine *engine, struct ask *ask);
enum reach locality_reach(const struct engine *engine, const struct ask *ask);
bool locality_permits(const struct ask *ask, const struct node *node, enum reach reach);
void locality_sleep(struct engine *engine, struct ask *ask);
void locality_stop_sleeping(struct engine *engine, struct ask *ask);
void locality_wake(struct engine *engine, struct node *node);

/* search.c */
struct node *search_node(struct engine *engine, struct ask *ask, enum ask_state *obstacle);
bool search_permits(struct engine *engine, const struct ask *ask, const struct node *node);

/* refusals.c */
void refusal_note(struct engine *engine, struct node *node);
void refusals_unindex(struct engine *engine);
void refusal_forget(struct engine *engine, struct node *node);
void refusals_reconsider(struct engine *engine, int64_t ticks);

/* holds.c */
bool holds_available(const struct engine *engine, const struct partition *partition);
bool hold_try(struct engine *engine, struct ask *ask, struct node *node);
void hold_note_room(struct engine *engine, struct node *node);
void hold_drop(struct engine *engine, struct ask *ask);
void holds_drop_ready(struct engine *engine, struct partition *partition);
void holds_expire(struct engine *engine, struct partition *partition);

/* claims.c */
void claim_add(struct engine *engine, struct ask *ask, struct node *node);
void claims_trim(struct engine *engine, struct ask *ask, int64_t most);
void claims_review(struct engine *engine, struct node *node);
void claims_clear_node(struct engine *engine, struct node *node);
void claims_expire(struct engine *engine);

/* Starts a container in the ask's first claim, which is ready. */
void claim_redeem(struct engine *engine, struct ask *ask);

static inline bool claims_are_ready(const struct ask *ask)
{
    return ask->claims && ask->ready_claims >= (ask->gang ? ask->count : 1);
}

/* gangs.c */
bool gang_may_gather(const struct engine *engine, const struct ask *ask);
void gang_gather(struct engine *engine, struct ask *ask, struct node *node);
void gang_start(struct engine *engine, struct ask *ask);
void gang_check_progress(struct engine *engine, struct partition *partition);

/* containers.c */
void container_start(struct engine *engine, struct ask *ask, struct node *node);
int containers_transfer(struct engine *engine, struct node *node, struct partition *partition,
                        struct error *err);
