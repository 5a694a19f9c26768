#include "rpc/handshake.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "rpc/gssapi.h"

#define INVALID_TOKEN_EXCEPTION "org.apache.hadoop.security.token.SecretManager$InvalidToken"
#define SASL_EXCEPTION "javax.security.sasl.SaslException"

struct handshake {
    const struct rpc_service *service;
    struct rpc_caller *caller;
    handshake_callback *callback;
    void *context;
    bool has_offered;
    struct sasl *digest;
    struct gssapi *gssapi;
};

struct handshake *handshake_create(const struct rpc_service *service, struct rpc_caller *caller,
                                   handshake_callback *callback, void *context)
{
    struct handshake *handshake = NEW(struct handshake);

    *handshake = (struct handshake){service, caller, callback, .context = context};
    return handshake;
}

void handshake_destroy(struct handshake *handshake)
{
    if (!handshake)
        return;
    sasl_destroy(handshake->digest);
    gssapi_destroy(handshake->gssapi);
    free(handshake);
}

static void reply_with(const struct handshake *handshake, Wire__Sasl__State state,
                       ProtobufCBinaryData token)
{
    Wire__Sasl reply = WIRE__SASL__INIT;

    reply.state = state;
    reply.has_token = state == WIRE__SASL__STATE__CHALLENGE || token.len > 0;
    reply.token = token;
    handshake->callback(handshake->context, &reply, NULL, NULL);
}

static void refuse_token(const struct handshake *handshake)
{
    handshake->callback(handshake->context, NULL, INVALID_TOKEN_EXCEPTION,
                        handshake->service->is_for_nodes
                            ? CLUSTER_KEY_COMPLAINT
                            : "the token is not valid here, or no longer");
}

/* A client takes the first offer that it has the means for. One that holds any token opens with
 * SASL on every port; where nothing is needed, it is told at once that it has succeeded, and falls
 * back to naming itself. */
static void make_offers(struct handshake *handshake)
{
    const struct rpc_service *service = handshake->service;
    Wire__Sasl reply = WIRE__SASL__INIT;
    Wire__Sasl__Offer token = WIRE__SASL__OFFER__INIT, ticket = WIRE__SASL__OFFER__INIT, *offers[2];
    char *principal = service->kerberos ? text_copy(service->kerberos->principal) : NULL;

    handshake->has_offered = true;
    reply.offers = offers;
    if (service->find_token_key) {
        handshake->digest =
            sasl_server(service->find_token_key, service->context, service->trust->protections);
        token.method = "TOKEN";
        token.mechanism = "DIGEST-MD5";
        token.protocol = "";
        token.server_id = "default";
        token.has_challenge =
            sasl_step(handshake->digest, (ProtobufCBinaryData){0}, &token.challenge) != SASL_FAILED;
        offers[reply.n_offers++] = &token;
    }
    if (principal) {
        char *rest = principal;

        ticket.method = GSSAPI_METHOD;
        ticket.mechanism = "GSSAPI";
        ticket.protocol = strsep(&rest, "/");
        ticket.server_id = strsep(&rest, "@");
        offers[reply.n_offers++] = &ticket;
    }
    reply.state = reply.n_offers > 0 ? WIRE__SASL__STATE__NEGOTIATE : WIRE__SASL__STATE__SUCCESS;
    handshake->callback(handshake->context, &reply, NULL, NULL);
    free(principal);
}

static void check_token(struct handshake *handshake, ProtobufCBinaryData response)
{
    ProtobufCBinaryData proof;
    enum sasl_outcome outcome =
        handshake->digest ? sasl_step(handshake->digest, response, &proof) : SASL_FAILED;

    if (outcome == SASL_UNPROTECTED) {
        handshake->callback(handshake->context, NULL, SASL_EXCEPTION, PROTECTION_COMPLAINT);
    } else if (outcome != SASL_DONE) {
        refuse_token(handshake);
    } else {
        handshake->caller->token = sasl_identifier(handshake->digest);
        reply_with(handshake, WIRE__SASL__STATE__SUCCESS, proof);
    }
}

static void on_ticket_step(void *context, enum sasl_outcome outcome, ProtobufCBinaryData output,
                           const char *complaint)
{
    struct handshake *handshake = context;
    const struct rpc_service *service = handshake->service;
    const char *principal = gssapi_other(handshake->gssapi);
    struct error why;

    if (outcome == SASL_FAILED) {
        error_set(&why, "GSS initiate failed: %.1000s", complaint);
        handshake->callback(handshake->context, NULL, SASL_EXCEPTION, why.text);
    } else if (outcome == SASL_CONTINUE) {
        reply_with(handshake, WIRE__SASL__STATE__CHALLENGE, output);
    } else if (service->is_for_nodes &&
               !kerberos_principal_fits(principal, service->node_principal)) {
        error_set(&why, "%.1000s may not run a node: see yarn.nodemanager.principal", principal);
        handshake->callback(handshake->context, NULL, ACCESS_CONTROL_EXCEPTION, why.text);
    } else {
        handshake->caller->principal = principal;
        reply_with(handshake, WIRE__SASL__STATE__SUCCESS, output);
    }
}

void handshake_take(struct handshake *handshake, const Wire__Sasl *request)
{
    const struct kerberos_identity *own = handshake->service->kerberos;
    bool picks_ticket =
        request->n_offers > 0 && strcmp(request->offers[0]->method, GSSAPI_METHOD) == 0;

    if (!handshake->has_offered) {
        make_offers(handshake);
        return;
    }
    if (own && picks_ticket && !handshake->gssapi)
        handshake->gssapi = gssapi_create(own, NULL, handshake->service->trust->protections,
                                          on_ticket_step, handshake);
    if (handshake->gssapi)
        gssapi_step(handshake->gssapi, request->token);
    else
        check_token(handshake, request->token);
}

struct protector handshake_protector(const struct handshake *handshake)
{
    if (handshake->gssapi)
        return gssapi_protector(handshake->gssapi);
    return handshake->digest ? sasl_protector(handshake->digest) : (struct protector){0};
}

char *handshake_refusal(const struct rpc_service *service, const struct peer *peer, bool has_sasl)
{
    bool takes_proof = service->find_token_key || service->kerberos,
         is_stranger = peer->uid == PEER_STRANGER;

    if (has_sasl && takes_proof && (!is_stranger || service->trust->admits_strangers))
        return NULL;
    if (service->kerberos && (is_stranger || !service->is_for_nodes))
        return text_copy("SIMPLE authentication is not enabled.  Available:[TOKEN, KERBEROS]");
    if (is_stranger && !has_sasl && service->find_token_key && service->is_for_nodes)
        return text_format(STRANGER_COMPLAINT ", and has no heddle.cluster-key-file", peer->ip);
    if (is_stranger)
        return text_format(STRANGER_COMPLAINT, peer->ip);
    if (service->find_token_key && !service->is_for_nodes)
        return text_copy("SIMPLE authentication is not enabled.  Available:[TOKEN]");
    return NULL;
}
