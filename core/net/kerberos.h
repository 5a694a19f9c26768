/* kerberos.h - tickets, through the system's GSSAPI. All that reads a keytab or calls the KDC
 * blocks, and any thread may do it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Among the layers of protection that a SASL server offers, and its client picks from. */
enum {
    SASL_NO_PROTECTION = 1
};

/* Without a keytab there is none. Without a principal it is the web's: HTTP/ and any host. */
struct kerberos_identity {
    const char *principal, *keytab;
};

/* These two return what the caller frees. The first returns NULL if there is no default. */
char *kerberos_default_realm(void);
char *kerberos_name_of_address(const char *ip);

/* Whether the keytab has its key. Returns 0, or -1 with err set, as does the next. */
int kerberos_check(const struct kerberos_identity *identity, struct error *err);

/* Gets or refreshes its ticket, which is kept in memory, and has this thread use it. */
int kerberos_log_in(const struct kerberos_identity *identity, struct error *err);

/* One side of a conversation. The identity and the server's name must outlast it. */
struct kerberos;

struct kerberos_message {
    const void *bytes;
    size_t size;
};

/* It is the server if `server` is NULL. */
struct kerberos *kerberos_begin(const struct kerberos_identity *own, const char *server);
void kerberos_end(struct kerberos *kerberos); /* accepts NULL */

/* Each of these four replaces the message with what it makes of it, which lasts until the next
 * call. Each returns 0, or -1 with err set. */
int kerberos_step(struct kerberos *kerberos, struct kerberos_message *message, struct error *err);
int kerberos_wrap(struct kerberos *kerberos, bool encrypts, struct kerberos_message *message,
                  struct error *err);
int kerberos_unwrap(struct kerberos *kerberos, bool must_be_encrypted,
                    struct kerberos_message *message, struct error *err);

/* SASL's last word: a mask of the layers that a server offers, or the one that its client picks. */
int kerberos_name_layers(struct kerberos *kerberos, uint8_t layers,
                         struct kerberos_message *message, struct error *err);

/* The other side's principal, once it is proved; NULL while there are steps to take. */
const char *kerberos_other(const struct kerberos *kerberos);

/* In a pattern, _HOST stands for any host. */
bool kerberos_principal_fits(const char *principal, const char *pattern);
