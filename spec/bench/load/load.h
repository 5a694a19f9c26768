/* load.h - pretend nodes and masters, which load either manager over Hadoop RPC.
 * Each has a connection of its own, and all share one thread. */
#pragma once
#include <uv.h>

#include "base/memory.h"
#include "lean.pb-c.h"
#include "rpc/client.h"
#include "rpc/message.h"
#include "rpc/records.h"
#include "rpc/server.h"

struct plan {
    int client_port, master_port, node_port;
    int other_node_port; /* of a second manager */
    int nodes, queues, apps;
    int hold;    /* containers that each master keeps, and that their nodes report */
    int asks;    /* that each keeps outstanding beyond those, giving back whatever it gets */
    int rate;    /* or else, how many containers a second they ask for between them */
    int poll_ms; /* between the calls of a master that is waiting */
};

extern struct plan plan;

/* main.c */
double now_ms(void);
struct rpc_client *connect_to(int port, const char *protocol, const char *user,
                              const Wire__Token *token);
void call(struct rpc_client *client, const char *method, const void *request,
          rpc_callback *callback, void *context);

/* Both end the program if the call failed. */
void require_success(const struct rpc_result *result);
void *reply_of(const struct rpc_result *result, const ProtobufCMessageDescriptor *type);

/* nodes.c: prints "registered" whenever all have registered with one manager, and been heard. */
void nodes_start(void (*on_first_registered)(void));
void nodes_run_container(const Lean__Grant *container);

/* masters.c: prints "steady" once all hold what they are to hold. */
void masters_start(void);

/* tally.c */
void tally_grant(void);
void tally_wait(double milliseconds);
void tally_heartbeat(double milliseconds);

/* Prints what has happened since the last time, as a line of JSON. */
void tally_report(void);
