/* seams.h - the daemons' outside world, as the simulation's Lua sees it. Whatever a daemon would do
 * out there becomes an effect, and whatever would happen to it is one of the calls below.
 * Each simulation is a process of its own, so little is ever freed. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* effects.c. daemon.lua has the kinds. */
struct effect {
    const char *kind;
    void *subject;
    int64_t number;
    const char *name;
    const void *bytes;
    size_t size;
    struct effect *prev, *next;
};

/* Copies the name and the bytes. */
void effect_post(struct effect effect);

/* Returns NULL if there is none. It lasts until the next call. */
const struct effect *effect_take(void);

/* loop.c */
void seam_set_clock(int64_t now);
void seam_fire_timer(void *timer);
void seam_do_work(void *work);
void seam_finish_work(void *work);

/* Returns the milliseconds until the next time, or a negative number. */
int64_t seam_repeat_work(void *work);

/* rpc.c: returns the subject of the effect that will answer, or NULL if the token is refused. */
void *seam_serve_call(void *service, const char *method, const void *body, size_t size,
                      const void *token, size_t token_size);
void seam_conclude_call(void *client, const char *failure, bool sent, bool refused,
                        const void *reply, size_t size);

/* http.c: returns the subject of the effect that will answer. */
void *seam_serve_request(void *service, const char *path, const char *user, const char *body);

/* store.c */
enum store_state {
    STORE_WORKS,
    STORE_IS_FULL,
    STORE_WRITES_BUT_FAILS
};

void seam_set_store(enum store_state state);

/* zookeeper.c. A client is the subject of an effect. */
struct ensemble {
    int64_t now;
    bool has_no_quorum;
    int32_t lost_percent; /* of requests, and of replies */
    unsigned seed;
    bool forgets_lease, forgets_term; /* bugs, as if planted in the manager */
};

struct ensemble *seam_ensemble(void);
void seam_advance_zookeeper(int64_t now);
void seam_cut_off_from_zookeeper(void *client, bool is_cut_off);
void seam_close_session(void *client);
void *seam_last_winner(void);

/* hardware.c: the temperature under a sysfs root, or the enum disk_state of a local directory. */
void seam_set_hardware(const char *path, double value);

/* supervisors.c */
void *seam_adopt_task(void *agent, const void *grant, size_t size);
void seam_end_task(void *task, int32_t exit_code);
