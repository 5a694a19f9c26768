#include "net/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC
};

int endpoint_resolve(const char *host, struct endpoint *endpoint, struct error *err)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int status = getaddrinfo(host, NULL, &hints, &found);

    if (status != 0)
        return error_set(err, "%s has no IPv4 address: %s", host, gai_strerror(status));
    inet_ntop(AF_INET, &((struct sockaddr_in *)found->ai_addr)->sin_addr, endpoint->ip,
              sizeof endpoint->ip);
    freeaddrinfo(found);
    return 0;
}

bool endpoint_is_local(const struct endpoint *endpoint)
{
    in_addr_t address = inet_addr(endpoint->ip);
    bool is_local = address == INADDR_ANY || ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    struct ifaddrs *all = NULL;

    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
            is_local |= ((struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr == address;
    }
    freeifaddrs(all);
    return is_local;
}

int endpoint_listen(struct endpoint *endpoint, struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCKET_TYPE, 0);

    if (fd < 0)
        return error_set(err, "cannot make a socket: %s", strerror(errno));
    inet_pton(AF_INET, endpoint->ip, &address.sin_addr);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_set(err, "cannot listen on %s:%d: %s", endpoint->ip, endpoint->port, strerror(errno));
        close(fd);
        return -1;
    }
    getsockname(fd, (struct sockaddr *)&address, &size);
    endpoint->port = ntohs(address.sin_port);
    return fd;
}

char *endpoint_local_path(const char *directory, const char *name, struct error *err)
{
    int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0) {
        error_set(err, "%s: %s", directory, strerror(errno));
        return NULL;
    }
    return text_format("/proc/self/fd/%d/%s", fd, name);
}

static bool somebody_listens(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    bool listens = fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;

    if (fd >= 0)
        close(fd);
    return listens;
}

int endpoint_listen_locally(const char *directory, const char *name, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *path = endpoint_local_path(directory, name, err);

    if (!path)
        return -1;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    free(path);
    if (somebody_listens(&address))
        return error_set(err, "another manager is using %s; give each its own heddle.state-dir",
                         directory);
    unlink(address.sun_path);

    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(address.sun_path, 0666) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    error_set(err, "cannot listen on %s/%s: %s", directory, name, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}
