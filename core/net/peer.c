#include "net/peer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOPBACK_NETWORK = 127
};

/* Returns false, with the reply left as it was, if there is no socket to ask by. */
static bool ask_kernel(int subject, const struct nlmsghdr *question, void *reply, size_t size)
{
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, subject);

    if (fd < 0)
        return false;

    bool is_answered =
        send(fd, question, question->nlmsg_len, 0) > 0 && recv(fd, reply, size, MSG_DONTWAIT) > 0;

    close(fd);
    return is_answered;
}

static bool describe_socket(const struct inet_diag_sockid *id, struct inet_diag_msg *answer)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        .header = {.nlmsg_len = sizeof question,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = AF_INET,
                 .sdiag_protocol = IPPROTO_TCP,
                 .idiag_states = ~0U,
                 .id = *id},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
        char attributes[1024];
    } reply = {0};

    ask_kernel(NETLINK_SOCK_DIAG, &question.header, &reply, sizeof reply);
    *answer = reply.body;
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

/* The kernel answers with a listener if the connection is gone, and calls root the owner of a
 * socket that was closed. So the answer counts only if it is this connection, and has an inode. */
static bool find_owner(const struct sockaddr_in *theirs, const struct sockaddr_in *ours,
                       int64_t *uid)
{
    struct inet_diag_sockid id = {
        .idiag_sport = theirs->sin_port,
        .idiag_dport = ours->sin_port,
        .idiag_src = {theirs->sin_addr.s_addr},
        .idiag_dst = {ours->sin_addr.s_addr},
        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE},
    };
    struct inet_diag_msg found;

    if (!describe_socket(&id, &found))
        return false;

    int word = found.idiag_family == AF_INET6 ? 3 : 0; /* Java's sockets are IPv4-mapped */

    *uid = found.idiag_uid;
    return found.idiag_inode != 0 && found.id.idiag_sport == id.idiag_sport &&
           found.id.idiag_dport == id.idiag_dport && found.id.idiag_src[word] == id.idiag_src[0] &&
           found.id.idiag_dst[word] == id.idiag_dst[0];
}

/* A local user must not pass for a trusted machine by calling from this machine's own address. The
 * routing table is asked, since with ip_nonlocal_bind any address can be bound. */
static bool is_this_machine(struct in_addr address)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg body;
        struct rtattr attribute;
        struct in_addr destination;
    } question = {
        .header = {sizeof question, .nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.rtm_family = AF_INET, .rtm_dst_len = 8 * sizeof address},
        .attribute = {RTA_LENGTH(sizeof address), RTA_DST},
        .destination = address,
    };
    struct {
        struct nlmsghdr header;
        struct rtmsg body;
        char attributes[1024];
    } reply = {0};

    if (ntohl(address.s_addr) >> 24 == LOOPBACK_NETWORK ||
        !ask_kernel(NETLINK_ROUTE, &question.header, &reply, sizeof reply))
        return true;
    return reply.header.nlmsg_type == RTM_NEWROUTE && reply.body.rtm_type == RTN_LOCAL;
}

bool peer_is_this_machine(const char *ip)
{
    struct in_addr address;

    return inet_pton(AF_INET, ip, &address) == 1 && is_this_machine(address);
}

static bool is_trusted(const struct trust *trust, struct in_addr address)
{
    for (int i = 0; i < trust->count; i++) {
        if (((ntohl(address.s_addr) ^ trust->networks[i].address) & trust->networks[i].mask) == 0)
            return true;
    }
    return false;
}

static int identify_on_unix_socket(int fd, struct peer *peer, struct error *err)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return error_set(err, "cannot tell who is calling: %s", strerror(errno));
    *peer = (struct peer){.uid = credentials.uid, .ip = "local"};
    return 0;
}

static int identify(int fd, const struct trust *trust, struct peer *peer, struct error *err)
{
    struct sockaddr_in ours = {0}, theirs = {0};
    socklen_t our_size = sizeof ours, their_size = sizeof theirs;

    *peer = (struct peer){.uid = PEER_STRANGER};
    if (getsockname(fd, (struct sockaddr *)&ours, &our_size) < 0 ||
        getpeername(fd, (struct sockaddr *)&theirs, &their_size) < 0)
        return error_set(err, "the connection is closed");
    if (ours.sin_family == AF_UNIX)
        return identify_on_unix_socket(fd, peer, err);

    inet_ntop(AF_INET, &theirs.sin_addr, peer->ip, sizeof peer->ip);
    if (find_owner(&theirs, &ours, &peer->uid))
        return 0;
    peer->uid = PEER_STRANGER;
    if (is_this_machine(theirs.sin_addr))
        return error_set(err, "the kernel does not say which user is at %s", peer->ip);
    if (is_trusted(trust, theirs.sin_addr))
        peer->uid = PEER_ELSEWHERE;
    return 0;
}

int peer_identify(int fd, const struct trust *trust, struct peer *peer, struct error *err)
{
    if (identify(fd, trust, peer, err) < 0)
        return -1;
    peer->may_be_manager = peer->uid == trust->manager.uid &&
                           (peer->uid >= 0 || strcmp(peer->ip, trust->manager.ip) == 0);
    return 0;
}

bool peer_is_privileged(const struct peer *peer)
{
    return peer->uid == PEER_ELSEWHERE || peer->uid == 0 || peer->uid == geteuid();
}
