/* quota.h - what one caller may have of a daemon, over all its connections and ports: connections,
 * bytes in buffers, and requests a second. A caller is a local user, or another machine. Each
 * standing has a total too, so that no number of strangers can crowd out a user, nor users a node.
 */
#pragma once
#include <stddef.h>

#include "net/peer.h"

#define RATE_COMPLAINT                                                                             \
    "too many requests, or too costly ones: see heddle.limits.requests-per-second"
#define BYTES_COMPLAINT "too many bytes of requests and replies are waiting"

struct quota;

enum standing {
    STANDING_STRANGER,
    STANDING_ORDINARY,
    STANDING_PRIVILEGED, /* has no limit of rate: every node may be calling through one */
};

enum standing quota_standing(const struct peer *peer);

/* Counts a connection, which is a request too. Returns NULL if the caller may have no more. */
struct quota *quota_join(const struct peer *peer, enum standing standing, int32_t rate);

/* The same, whatever the caller's rate: for a server that would rather say why it refuses. */
struct quota *quota_join_unpaid(const struct peer *peer, enum standing standing, int32_t rate);

/* The quota stays valid until the next quota_join. Accepts NULL, as do all of the following. */
void quota_leave(struct quota *quota);

/* Fails only if the limit has been reached already, so one large reply always fits. */
bool quota_take_bytes(struct quota *quota, size_t size);
void quota_give_bytes(struct quota *quota, size_t size);

bool quota_take_request(struct quota *quota);

/* Telling a caller over TLS that it is past its rate takes a handshake. Only so many are spared. */
bool quota_take_unpaid_handshake(struct quota *quota);

/* Time spent on a caller counts as requests, so that a few costly ones cannot hold the loop. */
void quota_note_work(struct quota *quota, int64_t milliseconds);

/* Requests may be admitted in a crowd, before the first has shown its cost. So ask this before
 * working on one. Returns a complaint if the caller owes more than a second, and else NULL. */
const char *quota_check_debt(struct quota *quota);
