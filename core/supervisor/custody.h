/* custody.h - how a container outlives its agent.
 * Its supervisor keeps a record of it in the agent's home, adds the outcome when it ends, and
 * listens on a socket beside that. A new agent connects there to get a new lifeline. Down a
 * lifeline come numbers: a positive one renews the container's lease for that many milliseconds
 * (agent/fencing.c), and a negative one is the exit code with which to stop. Up it goes the
 * Outcome. */
#pragma once
#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

enum {
    CUSTODY_VERSION = 1,
    CUSTODY_HOME_FD = 3, /* where a supervisor finds the agent's home */
    MAX_RECORD_SIZE = 65536,
};

#define CUSTODY_SOCKET_ENDING ".sock"

struct sockaddr_un custody_address(int home, const char *container);

/* Returns NULL if it is absent or damaged. Free it with message_free. */
void *custody_read_record(int home, const char *name, const ProtobufCMessageDescriptor *type);

/* The supervisor's side. */
struct custody {
    const Wire__Orders *orders;
    int record, listener;
    int lifeline; /* -1 while there is no agent */
    int64_t lease_ends;
    bool is_fenced; /* the lease has run out */
};

/* Nothing may be started unless this succeeds. Returns 0, or -1 with err set. */
int custody_begin(struct custody *custody, const Wire__Orders *orders, struct error *err);

enum custody_news {
    CUSTODY_READABLE,
    CUSTODY_TIME_UP,
    CUSTODY_STOP /* the outcome is set */
};

/* Waits until `fd` can be read, the time comes, or the container must stop. */
enum custody_news custody_wait(struct custody *custody, int fd, int64_t until,
                               Wire__Outcome *outcome);

void custody_end(struct custody *custody, Wire__Outcome *outcome);
