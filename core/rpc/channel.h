/* channel.h - Hadoop RPC's framing on one TCP connection, for servers and clients alike.
 * A frame is a four-byte length and then messages, each preceded by its length as a varint.
 * Under a protector, that stream is cut up and carried in the tokens of SASL messages, framed
 * alike. */
#pragma once
#include <stdbool.h>
#include <uv.h>

#include "net/quota.h"
#include "rpc/message.h"
#include "rpc/protection.h"

enum {
    RPC_VERSION = 9,
    RPC_PREAMBLE_SIZE = 7, /* "hrpc", version, service class, authentication */
    RPC_CALL_CONTEXT = -3,
    RPC_CALL_PING = -4,
    RPC_CALL_SASL = -33, /* and the preamble's last byte when SASL follows */
    RPC_HANDSHAKE_FRAME_LIMIT = 64 * 1024,
    RPC_FRAME_LIMIT = 16 * 1024 * 1024,
};

/* What is left to read of a frame. */
struct frame {
    const uint8_t *bytes;
    size_t size;
};

/* Return false, or NULL, if the frame is malformed. */
bool frame_next(struct frame *frame, struct frame *part);
void *frame_unpack(struct frame *frame, const ProtobufCMessageDescriptor *type);

/* The start of a frame whose end has yet to come. */
struct unread {
    uint8_t *bytes;
    size_t size, capacity;
};

/* Its owner embeds it and sets the callbacks. */
struct channel {
    uv_tcp_t tcp;
    void (*on_preamble)(struct channel *channel, const uint8_t *preamble); /* once, unless NULL */
    void (*on_frame)(struct channel *channel, struct frame *frame);
    void (*on_closed)(struct channel *channel); /* the owner may now free it */
    struct quota *quota;                        /* pays for its buffers; may be NULL */
    size_t frame_limit;
    const char *why_closed; /* NULL while it is open */
    bool is_servers;
    struct protector protector; /* for all that follows its being set */
    struct unread unread, unwrapped;
    size_t buffered; /* what the quota is paying for */
};

void channel_init(struct channel *channel);
void channel_start(struct channel *channel);

/* Has another quota pay for its buffers from now on, or closes it if that cannot. */
void channel_change_quota(struct channel *channel, struct quota *quota);

/* These do nothing once the channel is closing. `method` and `body` may be NULL. */
void channel_send(struct channel *channel, const void *envelope, const void *method,
                  const ProtobufCBinaryData *body);
void channel_send_message(struct channel *channel, const void *envelope, const void *message);
void channel_send_preamble(struct channel *channel, bool sasl);

/* `why` must outlive the channel. */
void channel_close(struct channel *channel, const char *why);
