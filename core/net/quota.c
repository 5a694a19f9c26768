#include "net/quota.h"

#include <math.h>
#include <uthash.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    MB = 1024 * 1024,
    WORK_MS_A_SECOND = 250, /* uses up all of a caller's rate */
    LONGEST_DEBT_SECONDS = 10,
    UNPAID_HANDSHAKES_A_SECOND = 100,
};

struct use {
    int connections;
    size_t bytes;
};

static const struct {
    struct use each, all;
} LIMITS[] = {
    [STANDING_STRANGER] = {{256, 32L * MB}, {4096, 256L * MB}},
    [STANDING_ORDINARY] = {{4096, 64L * MB}, {8192, 512L * MB}},
    [STANDING_PRIVILEGED] = {{200000, 512L * MB}, {200000, 1024L * MB}},
};

struct caller {
    int64_t standing, uid;
    char ip[IP_TEXT_SIZE]; /* empty for a local user, who has many addresses to call from */
};

struct quota {
    struct caller caller;
    struct use use;
    double rate, requests_left;
    int64_t refilled_at;
    int64_t unpaid_second;
    int unpaid_handshakes; /* in that second */
    struct quota *prev, *next;
    UT_hash_handle hh;
};

static struct use totals[COUNT_OF(LIMITS)];
static struct quota *quotas;
static struct quota *idle; /* kept for a while, so that hanging up clears no debt; oldest first */

enum standing quota_standing(const struct peer *peer)
{
    if (peer_is_privileged(peer) || peer->may_be_manager)
        return STANDING_PRIVILEGED;
    return peer->uid == PEER_STRANGER ? STANDING_STRANGER : STANDING_ORDINARY;
}

static void forget_idle(void)
{
    struct quota *quota;

    while ((quota = idle) && clock_now() - quota->refilled_at > LONGEST_DEBT_SECONDS * 1000L) {
        DL_DELETE(idle, quota);
        HASH_DEL(quotas, quota);
        free(quota);
    }
}

static struct quota *find_or_add(const struct peer *peer, enum standing standing, int32_t rate)
{
    struct caller caller;
    struct quota *quota;

    memset(&caller, 0, sizeof caller); /* every byte of it is hashed */
    caller.standing = standing;
    caller.uid = peer->uid;
    if (peer->uid < 0)
        strncpy(caller.ip, peer->ip, sizeof caller.ip);
    HASH_FIND(hh, quotas, &caller, sizeof caller, quota);
    if (!quota) {
        quota = NEW(struct quota);
        *quota = (struct quota){
            .caller = caller, .rate = rate, .requests_left = rate, .refilled_at = clock_now()};
        HASH_ADD(hh, quotas, caller, sizeof caller, quota);
        DL_APPEND(idle, quota);
    }
    return quota;
}

struct quota *quota_join_unpaid(const struct peer *peer, enum standing standing, int32_t rate)
{
    forget_idle();
    if (totals[standing].connections == LIMITS[standing].all.connections)
        return NULL;

    struct quota *quota = find_or_add(peer, standing, rate);

    if (quota->use.connections == LIMITS[standing].each.connections)
        return NULL;
    if (quota->use.connections++ == 0)
        DL_DELETE(idle, quota);
    totals[standing].connections++;
    return quota;
}

struct quota *quota_join(const struct peer *peer, enum standing standing, int32_t rate)
{
    struct quota *quota = quota_join_unpaid(peer, standing, rate);

    if (quota_take_request(quota))
        return quota;
    quota_leave(quota);
    return NULL;
}

void quota_leave(struct quota *quota)
{
    if (!quota)
        return;
    totals[quota->caller.standing].connections--;
    if (--quota->use.connections == 0)
        DL_APPEND(idle, quota);
}

bool quota_take_bytes(struct quota *quota, size_t size)
{
    if (!quota)
        return true;

    int64_t standing = quota->caller.standing;

    if (quota->use.bytes >= LIMITS[standing].each.bytes ||
        totals[standing].bytes >= LIMITS[standing].all.bytes)
        return false;
    quota->use.bytes += size;
    totals[standing].bytes += size;
    return true;
}

void quota_give_bytes(struct quota *quota, size_t size)
{
    if (!quota)
        return;
    quota->use.bytes -= size;
    totals[quota->caller.standing].bytes -= size;
}

static bool has_rate(const struct quota *quota)
{
    return quota && quota->caller.standing != STANDING_PRIVILEGED;
}

static void refill(struct quota *quota)
{
    int64_t now = clock_now();
    double earned = quota->rate * (double)(now - quota->refilled_at) / 1000;

    quota->requests_left = fmin(quota->requests_left + earned, quota->rate);
    quota->refilled_at = now;
}

bool quota_take_request(struct quota *quota)
{
    if (!has_rate(quota))
        return true;
    refill(quota);
    if (quota->requests_left < 1)
        return false;
    quota->requests_left--;
    return true;
}

bool quota_take_unpaid_handshake(struct quota *quota)
{
    int64_t second = clock_now() / 1000;

    if (!quota)
        return true;
    if (second != quota->unpaid_second) {
        quota->unpaid_second = second;
        quota->unpaid_handshakes = 0;
    }
    return quota->unpaid_handshakes++ < UNPAID_HANDSHAKES_A_SECOND;
}

void quota_note_work(struct quota *quota, int64_t milliseconds)
{
    if (!has_rate(quota))
        return;

    double cost = quota->rate * (double)milliseconds / WORK_MS_A_SECOND;

    quota->requests_left = fmax(quota->requests_left - cost, -quota->rate * LONGEST_DEBT_SECONDS);
}

const char *quota_check_debt(struct quota *quota)
{
    if (!has_rate(quota))
        return NULL;
    refill(quota);
    return quota->requests_left < -quota->rate ? RATE_COMPLAINT : NULL;
}
