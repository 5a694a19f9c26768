/* gssapi.h - either side of SASL's GSSAPI mechanism (RFC 4752).
 * Its steps are taken off the event loop. */
#pragma once
#include "net/kerberos.h"
#include "rpc/sasl.h"

#define GSSAPI_METHOD "KERBEROS"

struct gssapi;

/* The output lasts until the next step; the complaint is for SASL_FAILED. A client that is done
 * still has to send its output. */
typedef void gssapi_callback(void *context, enum sasl_outcome outcome, ProtobufCBinaryData output,
                             const char *complaint);

/* The first two are as for kerberos_begin, and the next as for sasl_server. */
struct gssapi *gssapi_create(const struct kerberos_identity *own, const char *server,
                             uint8_t protections, gssapi_callback *callback, void *context);
void gssapi_destroy(struct gssapi *gssapi); /* accepts NULL */

/* Calls back once, and later. Until then it may not be used or destroyed. */
void gssapi_step(struct gssapi *gssapi, ProtobufCBinaryData input);

const char *gssapi_other(const struct gssapi *gssapi);

/* Once it is done. Unlike the steps, this works on the loop: it reads no file and calls no KDC. */
struct protector gssapi_protector(struct gssapi *gssapi);
