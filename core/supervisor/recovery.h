/* recovery.h - container recovery: how a container outlives its agent.
 * Its supervisor keeps a record of it in the agent's home, adds the outcome when it ends, and
 * listens on a socket beside that. A new agent connects there. The agent sends numbers: a positive
 * one renews the container's lease for that many milliseconds (agent/fencing.c), a negative one
 * is the exit code with which to stop, and one below RECOVERY_SIGNALS is that less a signal. The
 * supervisor sends back the Outcome. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"
#include "supervisor.pb-c.h"

enum {
    RECOVERY_VERSION = 1,
    RECOVERY_HOME_FD = 3, /* where a supervisor finds the agent's home */
    MAX_RECORD_SIZE = 65536,
    RECOVERY_SIGNALS = -1000000,
};

#define RECOVERY_SOCKET_SUFFIX ".sock"

struct sockaddr_un recovery_address(int home, const char *container);

/* Returns NULL if it is absent or damaged. Free it with message_free. */
void *recovery_read_record(int home, const char *name, const ProtobufCMessageDescriptor *type);

/* The supervisor's side. */
struct recovery {
    const Wire__Orders *orders;
    int record, listener;
    int connection; /* -1 while there is no agent */
    int64_t lease_ends;
    pid_t command;  /* while that runs; signals go to its process group */
    bool is_fenced; /* the lease has run out */
};

/* Nothing may be started unless this succeeds. Returns 0, or -1 with err set. */
int recovery_begin(struct recovery *recovery, const Wire__Orders *orders, struct error *err);

enum recovery_event {
    RECOVERY_READABLE,
    RECOVERY_TIME_UP,
    RECOVERY_STOP /* the outcome is set */
};

/* Waits until `fd` can be read, the time comes, or the container must stop. */
enum recovery_event recovery_wait(struct recovery *recovery, int fd, int64_t until,
                                  Wire__Outcome *outcome);

void recovery_end(struct recovery *recovery, Wire__Outcome *outcome);
