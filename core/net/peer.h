/* peer.h - who is at the other end of a connection.
 * On this machine the kernel says which user. Another machine is believed if it is in a trusted
 * network, and is a stranger otherwise, who has to show a token. */
#pragma once
#include <stdbool.h>

#include "net/endpoint.h"

enum {
    MAX_TRUSTED_NETWORKS = 256,
    PEER_ELSEWHERE = -1, /* a trusted machine */
    PEER_STRANGER = -2,
};

#define STRANGER_COMPLAINT "%s is not in heddle.trusted-networks"

struct peer {
    int64_t uid; /* or PEER_ELSEWHERE, or PEER_STRANGER */
    char ip[IP_TEXT_SIZE];
    bool may_be_manager; /* it is not believed any the more, but has the room that one needs */
};

struct trust {
    struct {
        uint32_t address, mask; /* in host order */
    } networks[MAX_TRUSTED_NETWORKS];
    int count;
    bool admits_strangers;       /* to RPC ports, with proof: there is a key, or Kerberos */
    int32_t requests_per_second; /* of a caller without privilege */
    uint8_t protections;         /* a mask of those that SASL may settle on */
    struct peer manager;         /* an agent's, once that has answered */
};

/* Ask as soon as the connection is accepted. Returns 0, or -1 with err set and the peer a
 * stranger. */
int peer_identify(int fd, const struct trust *trust, struct peer *peer, struct error *err);

bool peer_is_this_machine(const char *ip);

/* Root, this process's own user, and trusted machines: they may act under any name. */
bool peer_is_privileged(const struct peer *peer);
