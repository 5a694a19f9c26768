#include "rpc/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "rpc.pb-c.h"
#include "rpc/channel.h"
#include "rpc/gssapi.h"

enum {
    CALL_TIMEOUT_MS = 30000,
    CLIENT_ID_SIZE = 16
};

enum stage {
    UNCONNECTED,
    CONNECTING,
    AWAITING_CHALLENGE,
    AWAITING_PROOF,
    USING_TICKET,
    AWAITING_WELCOME,
    READY,
    CLOSED
};

struct rpc_client {
    struct channel channel;
    uv_timer_t deadline;
    uv_getaddrinfo_t lookup;
    uv_connect_t connect;
    int references; /* the owner's, the channel's, the timer's, the lookup's and the ticket's */
    enum stage stage;
    char *host, *protocol, *user;
    int port;
    struct sasl *sasl;
    struct gssapi *gssapi;
    bool has_shown_ticket, no_listener;
    const char *distrust; /* what is wrong if the server cannot prove itself */
    uint8_t id[CLIENT_ID_SIZE];

    int32_t call_id;
    char *method;
    ProtobufCBinaryData request;
    bool sent;
    rpc_callback *callback; /* NULL when no call is in flight */
    void *context;
};

static void release(struct rpc_client *client)
{
    if (--client->references > 0)
        return;
    sasl_destroy(client->sasl);
    gssapi_destroy(client->gssapi);
    free(client->host);
    free(client->protocol);
    free(client->user);
    free(client->method);
    free(client->request.data);
    free(client);
}

static void conclude(struct rpc_client *client, struct rpc_result *result)
{
    rpc_callback *callback = client->callback;

    result->sent = client->sent;
    result->no_listener = client->no_listener;
    client->callback = NULL;
    if (callback) {
        uv_timer_stop(&client->deadline);
        callback(client->context, result);
    }
}

static Wire__RequestEnvelope envelope_for(struct rpc_client *client, int32_t call_id)
{
    Wire__RequestEnvelope envelope = WIRE__REQUEST_ENVELOPE__INIT;

    envelope.call_id = call_id;
    envelope.client_id = (ProtobufCBinaryData){sizeof client->id, client->id};
    envelope.retry_count = call_id < 0 ? -1 : 0;
    return envelope;
}

static void send_call(struct rpc_client *client)
{
    Wire__RequestEnvelope envelope = envelope_for(client, client->call_id);
    Wire__Method method = WIRE__METHOD__INIT;

    method.name = client->method;
    method.protocol = client->protocol;
    client->sent = true;
    channel_send(&client->channel, &envelope, &method, &client->request);
}

static bool has_proof(const struct rpc_client *client)
{
    return client->sasl || client->gssapi;
}

static void become_ready(struct rpc_client *client)
{
    Wire__RequestEnvelope envelope = envelope_for(client, RPC_CALL_CONTEXT);
    Wire__ConnectionContext context = WIRE__CONNECTION_CONTEXT__INIT;
    Wire__Identity identity = WIRE__IDENTITY__INIT;

    if (has_proof(client))
        client->channel.protector =
            client->gssapi ? gssapi_protector(client->gssapi) : sasl_protector(client->sasl);
    identity.user = client->user;
    context.identity = has_proof(client) ? NULL : &identity;
    context.protocol = client->protocol;
    channel_send_message(&client->channel, &envelope, &context);
    client->stage = READY;
    client->channel.frame_limit = RPC_FRAME_LIMIT;
    send_call(client);
}

static void send_sasl(struct rpc_client *client, const Wire__Sasl *message, enum stage next)
{
    Wire__RequestEnvelope envelope = envelope_for(client, RPC_CALL_SASL);

    channel_send_message(&client->channel, &envelope, message);
    client->stage = next;
}

static bool answer_challenge(struct rpc_client *client, const Wire__Sasl *offered)
{
    Wire__Sasl answer = WIRE__SASL__INIT;

    for (size_t i = 0; i < offered->n_offers; i++) {
        Wire__Sasl__Offer *offer = offered->offers[i];

        if (strcmp(offer->method, "TOKEN") != 0)
            continue;
        if (sasl_step(client->sasl, offer->challenge, &answer.token) != SASL_CONTINUE) {
            client->distrust = PROTECTION_COMPLAINT;
            return false;
        }
        offer->has_challenge = false;
        answer.state = WIRE__SASL__STATE__INITIATE;
        answer.has_token = true;
        answer.n_offers = 1;
        answer.offers = &offer;
        send_sasl(client, &answer, AWAITING_PROOF);
        return true;
    }
    return false;
}

static void on_ticket_step(void *context, enum sasl_outcome outcome, ProtobufCBinaryData output,
                           const char *complaint)
{
    struct rpc_client *client = context;
    Wire__Sasl message = WIRE__SASL__INIT;
    Wire__Sasl__Offer choice = WIRE__SASL__OFFER__INIT;

    choice.method = GSSAPI_METHOD;
    choice.mechanism = "GSSAPI";
    message.state =
        client->has_shown_ticket ? WIRE__SASL__STATE__RESPONSE : WIRE__SASL__STATE__INITIATE;
    message.offers = (Wire__Sasl__Offer *[]){&choice};
    message.n_offers = !client->has_shown_ticket;
    message.has_token = true;
    message.token = output;
    client->has_shown_ticket = true;
    if (outcome == SASL_FAILED)
        conclude(client, &(struct rpc_result){.failure = complaint});
    else if (!client->channel.why_closed)
        send_sasl(client, &message, outcome == SASL_DONE ? AWAITING_WELCOME : AWAITING_CHALLENGE);
    release(client);
}

static bool follow_with_ticket(struct rpc_client *client, const Wire__Sasl *message)
{
    bool is_welcome = message->state == WIRE__SASL__STATE__SUCCESS;

    if (client->stage != (is_welcome ? AWAITING_WELCOME : AWAITING_CHALLENGE))
        return false;
    if (is_welcome) {
        become_ready(client);
    } else {
        client->stage = USING_TICKET;
        client->references++;
        gssapi_step(client->gssapi, message->token);
    }
    return true;
}

/* The server has to prove itself, too. */
static void on_sasl(struct rpc_client *client, struct frame *frame)
{
    Wire__Sasl *message = frame_unpack(frame, &wire__sasl__descriptor);
    ProtobufCBinaryData nothing;
    bool good = message != NULL;

    if (good && client->gssapi) {
        good = follow_with_ticket(client, message);
    } else if (good && client->stage == AWAITING_CHALLENGE) {
        good = answer_challenge(client, message);
    } else if (good) {
        good = sasl_step(client->sasl, message->token, &nothing) == SASL_DONE;
        if (good)
            become_ready(client);
    }
    if (!good)
        channel_close(&client->channel, client->distrust);
    message_free(message);
}

static void on_frame(struct channel *channel, struct frame *frame)
{
    struct rpc_client *client = (struct rpc_client *)channel;
    Wire__ReplyEnvelope *envelope = frame_unpack(frame, &wire__reply_envelope__descriptor);
    struct frame body;

    if (envelope && envelope->status != WIRE__REPLY_ENVELOPE__STATUS__SUCCESS) {
        const char *message = envelope->message ? envelope->message : "refused";

        conclude(client,
                 &(struct rpc_result){.failure = message, .refused = client->stage == READY});
    } else if (envelope && client->stage != READY) {
        on_sasl(client, frame);
    } else if (envelope && envelope->call_id == (uint32_t)client->call_id &&
               frame_next(frame, &body)) {
        conclude(client, &(struct rpc_result){.reply = {body.size, (uint8_t *)body.bytes}});
    } else {
        channel_close(channel, "the reply is malformed");
    }
    message_free(envelope);
}

static void on_connected(uv_connect_t *connect, int status)
{
    struct rpc_client *client = OWNER_OF(connect, struct rpc_client, connect);
    Wire__Sasl opening = WIRE__SASL__INIT;

    if (status < 0) {
        client->no_listener = status == UV_ECONNREFUSED;
        channel_close(&client->channel, uv_strerror(status));
        return;
    }
    channel_start(&client->channel);
    channel_send_preamble(&client->channel, has_proof(client));
    opening.state = WIRE__SASL__STATE__NEGOTIATE;
    if (has_proof(client))
        send_sasl(client, &opening, AWAITING_CHALLENGE);
    else
        become_ready(client);
}

static void on_resolved(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    struct rpc_client *client = OWNER_OF(lookup, struct rpc_client, lookup);

    if (status == 0 && !client->channel.why_closed) {
        ((struct sockaddr_in *)found->ai_addr)->sin_port = htons(client->port);
        status =
            uv_tcp_connect(&client->connect, &client->channel.tcp, found->ai_addr, on_connected);
    }
    if (status < 0)
        channel_close(&client->channel, uv_strerror(status));
    uv_freeaddrinfo(found);
    release(client);
}

static void on_closed(struct channel *channel)
{
    struct rpc_client *client = (struct rpc_client *)channel;

    client->stage = CLOSED;
    conclude(client, &(struct rpc_result){.failure = channel->why_closed});
    release(client);
}

static void on_deadline(uv_timer_t *deadline)
{
    struct rpc_client *client = OWNER_OF(deadline, struct rpc_client, deadline);

    channel_close(&client->channel, "no answer in time");
    conclude(client, &(struct rpc_result){.failure = client->channel.why_closed});
}

struct rpc_client *rpc_client_create(const struct rpc_target *target)
{
    struct rpc_client *client = NEW(struct rpc_client);

    client->channel = (struct channel){.on_frame = on_frame, .on_closed = on_closed};
    client->references = 3;
    client->host = text_copy(target->host);
    client->port = target->port;
    client->protocol = text_copy(target->protocol);
    client->user = text_copy(target->user ? target->user : "");
    client->sasl = target->token ? sasl_client(target->token, target->protections) : NULL;
    client->distrust = target->token && is_cluster_identifier(target->token->identifier)
                           ? CLUSTER_KEY_COMPLAINT
                           : "the server does not know the token's key";
    if (target->kerberos) {
        client->gssapi = gssapi_create(target->kerberos, target->server_principal,
                                       target->protections, on_ticket_step, client);
        client->distrust = "it does not prove itself with Kerberos";
    }
    uv_random(NULL, NULL, client->id, sizeof client->id, 0, NULL);
    channel_init(&client->channel);
    uv_timer_init(uv_default_loop(), &client->deadline);
    return client;
}

static void connect_to_server(struct rpc_client *client)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    int status =
        uv_getaddrinfo(uv_default_loop(), &client->lookup, on_resolved, client->host, NULL, &hints);

    client->stage = CONNECTING;
    if (status < 0)
        channel_close(&client->channel, uv_strerror(status));
    else
        client->references++;
}

void rpc_client_call(struct rpc_client *client, const char *method, const void *request,
                     size_t size, rpc_callback *callback, void *context)
{
    free(client->method);
    free(client->request.data);
    client->call_id = client->call_id % INT32_MAX + 1;
    client->method = text_copy(method);
    client->request = (ProtobufCBinaryData){size, memory_copy(request, size)};
    client->sent = false;
    client->callback = callback;
    client->context = context;
    uv_update_time(uv_default_loop());
    uv_timer_start(&client->deadline, on_deadline, client->stage == CLOSED ? 0 : CALL_TIMEOUT_MS,
                   0);
    if (client->stage == UNCONNECTED)
        connect_to_server(client);
    else if (client->stage == READY)
        send_call(client);
}

bool rpc_client_is_open(const struct rpc_client *client)
{
    return client->stage == READY && !client->channel.why_closed;
}

int rpc_client_socket(const struct rpc_client *client)
{
    int fd = -1;

    if (rpc_client_is_open(client))
        uv_fileno((const uv_handle_t *)&client->channel.tcp, &fd);
    return fd;
}

int rpc_client_identify(struct rpc_client *client, const struct trust *trust, struct peer *peer,
                        struct error *err)
{
    int fd = -1;

    uv_fileno((uv_handle_t *)&client->channel.tcp, &fd);
    return peer_identify(fd, trust, peer, err);
}

static void on_deadline_closed(uv_handle_t *deadline)
{
    release(OWNER_OF(deadline, struct rpc_client, deadline));
}

void rpc_client_destroy(struct rpc_client *client)
{
    client->callback = NULL;
    channel_close(&client->channel, "done");
    uv_close((uv_handle_t *)&client->deadline, on_deadline_closed);
    release(client);
}
