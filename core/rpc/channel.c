#include "rpc/channel.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "rpc.pb-c.h"

enum {
    LENGTH_SIZE = 4,
    MAX_VARINT_SIZE = 5,
    WRAPPING_SIZE = 1024, /* at most */
    READ_SIZE = 64 * 1024,
    KEEPALIVE_SECONDS = 120,
};

struct outgoing {
    uv_write_t request;
    size_t size;
    uint8_t bytes[];
};

bool frame_next(struct frame *frame, struct frame *part)
{
    size_t size = 0;

    for (size_t i = 0; i < frame->size && i < MAX_VARINT_SIZE; i++) {
        size |= (size_t)(frame->bytes[i] & 0x7f) << (7 * i);
        if (frame->bytes[i] & 0x80)
            continue;
        if (size > frame->size - i - 1)
            return false;
        *part = (struct frame){frame->bytes + i + 1, size};
        *frame = (struct frame){part->bytes + size, frame->size - i - 1 - size};
        return true;
    }
    return false;
}

void *frame_unpack(struct frame *frame, const ProtobufCMessageDescriptor *type)
{
    struct frame part;

    if (!frame_next(frame, &part))
        return NULL;
    return message_unpack(type, part.bytes, part.size);
}

static const char OVER_QUOTA[] = "too much is waiting in its buffers";

static bool pay_for(struct channel *channel, size_t size)
{
    if (!quota_take_bytes(channel->quota, size)) {
        channel_close(channel, OVER_QUOTA);
        return false;
    }
    channel->buffered += size;
    return true;
}

static void refund(struct channel *channel, size_t size)
{
    quota_give_bytes(channel->quota, size);
    channel->buffered -= size;
}

void channel_change_quota(struct channel *channel, struct quota *quota)
{
    if (!quota || !quota_take_bytes(quota, channel->buffered)) {
        channel_close(channel, OVER_QUOTA);
        quota_leave(quota);
        return;
    }
    quota_give_bytes(channel->quota, channel->buffered);
    quota_leave(channel->quota);
    channel->quota = quota;
}

static void keep(struct unread *unread, const uint8_t *bytes, size_t size)
{
    if (!unread->bytes || unread->size + size > unread->capacity) {
        unread->capacity = 2 * (unread->size + size);
        unread->bytes = memory_resize(unread->bytes, unread->capacity);
    }
    memcpy(unread->bytes + unread->size, bytes, size);
    unread->size += size;
}

static void take_bytes(struct channel *channel, struct unread *unread, const uint8_t *bytes,
                       size_t size);

static void unwrap(struct channel *channel, struct frame *frame)
{
    struct frame envelope;
    Wire__Sasl *message =
        frame_next(frame, &envelope) ? frame_unpack(frame, &wire__sasl__descriptor) : NULL;
    ProtobufCBinaryData plain = {0};

    if (message && message->state == WIRE__SASL__STATE__WRAP)
        plain = channel->protector.unwrap(channel->protector.context, message->token);
    message_free(message);
    if (plain.data)
        take_bytes(channel, &channel->unwrapped, plain.data, plain.len);
    else
        channel_close(channel, "a message is not protected as agreed, or has been tampered with");
    free(plain.data);
}

/* Returns how many bytes it used. */
static size_t deliver(struct channel *channel, bool is_unwrapped, const uint8_t *bytes, size_t size)
{
    size_t used = 0;

    if (channel->on_preamble) {
        if (size < RPC_PREAMBLE_SIZE)
            return 0;
        channel->on_preamble(channel, bytes);
        channel->on_preamble = NULL;
        used = RPC_PREAMBLE_SIZE;
    }
    while (!channel->why_closed && size - used >= LENGTH_SIZE) {
        bool is_wrapped = channel->protector.unwrap && !is_unwrapped;
        uint32_t length;

        memcpy(&length, bytes + used, LENGTH_SIZE);
        length = ntohl(length);
        if (length > channel->frame_limit + (is_wrapped ? WRAPPING_SIZE : 0))
            channel_close(channel, "a message is larger than the limit");
        if (channel->why_closed || length > size - used - LENGTH_SIZE)
            break;
        (is_wrapped ? unwrap : channel->on_frame)(
            channel, &(struct frame){bytes + used + LENGTH_SIZE, length});
        used += LENGTH_SIZE + length;
    }
    return used;
}

static void take_bytes(struct channel *channel, struct unread *unread, const uint8_t *bytes,
                       size_t size)
{
    if (unread->bytes) {
        if (!pay_for(channel, size))
            return;
        keep(unread, bytes, size);
        bytes = unread->bytes;
        size = unread->size;
    }

    size_t used = deliver(channel, unread == &channel->unwrapped, bytes, size);
    uint8_t *earlier = unread->bytes;

    if (earlier && used == 0)
        return;
    refund(channel, unread->size);
    *unread = (struct unread){0};
    if (used < size && pay_for(channel, size - used))
        keep(unread, bytes + used, size - used);
    free(earlier);
}

/* All channels read into one buffer, so that an idle connection holds no memory. */
static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char shared[READ_SIZE];

    (void)handle;
    (void)suggested;
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct channel *channel = (struct channel *)stream;

    if (count < 0)
        channel_close(channel, "the connection was closed");
    else if (count > 0)
        take_bytes(channel, &channel->unread, (const uint8_t *)buffer->base, (size_t)count);
}

void channel_init(struct channel *channel)
{
    uv_tcp_init(uv_default_loop(), &channel->tcp);
    channel->frame_limit = RPC_HANDSHAKE_FRAME_LIMIT;
}

void channel_start(struct channel *channel)
{
    uv_tcp_nodelay(&channel->tcp, true);
    uv_tcp_keepalive(&channel->tcp, true, KEEPALIVE_SECONDS);
    uv_read_start((uv_stream_t *)&channel->tcp, lend_buffer, on_read);
}

static void on_written(uv_write_t *request, int status)
{
    struct channel *channel = (struct channel *)request->handle;
    struct outgoing *outgoing = (struct outgoing *)request;

    if (status < 0)
        channel_close(channel, uv_strerror(status));
    refund(channel, sizeof *outgoing + outgoing->size);
    free(outgoing);
}

/* Most messages go at once, which spares them a turn of the loop. */
static void transmit(struct channel *channel, struct outgoing *outgoing)
{
    uv_stream_t *stream = (uv_stream_t *)&channel->tcp;
    uv_buf_t rest = uv_buf_init((char *)outgoing->bytes, (unsigned)outgoing->size);
    int sent = channel->why_closed ? 0 : uv_try_write(stream, &rest, 1);

    if (sent > 0)
        rest = uv_buf_init(rest.base + sent, (unsigned)(rest.len - sent));
    if (rest.len == 0) {
        free(outgoing);
    } else if (channel->why_closed || !pay_for(channel, sizeof *outgoing + outgoing->size) ||
               uv_write(&outgoing->request, stream, &rest, 1, on_written) < 0) {
        channel_close(channel, "the connection was closed");
        free(outgoing);
    }
}

/* Writes a part's length, and returns where the part goes. */
static uint8_t *reserve(struct outgoing *outgoing, size_t size)
{
    size_t rest = size;

    for (; rest >= 0x80; rest >>= 7)
        outgoing->bytes[outgoing->size++] = (uint8_t)(rest | 0x80);
    outgoing->bytes[outgoing->size++] = (uint8_t)rest;
    outgoing->size += size;
    return outgoing->bytes + outgoing->size - size;
}

static struct outgoing *compose(const void *envelope, const void *method,
                                const ProtobufCBinaryData *body)
{
    size_t envelope_size = protobuf_c_message_get_packed_size(envelope);
    size_t method_size = method ? protobuf_c_message_get_packed_size(method) : 0;
    size_t most =
        LENGTH_SIZE + 3 * MAX_VARINT_SIZE + envelope_size + method_size + (body ? body->len : 0);
    struct outgoing *outgoing = memory_resize(NULL, sizeof *outgoing + most);

    outgoing->size = LENGTH_SIZE;
    protobuf_c_message_pack(envelope, reserve(outgoing, envelope_size));
    if (method)
        protobuf_c_message_pack(method, reserve(outgoing, method_size));
    if (body)
        memcpy(reserve(outgoing, body->len), body->data, body->len);

    uint32_t length = htonl((uint32_t)(outgoing->size - LENGTH_SIZE));

    memcpy(outgoing->bytes, &length, LENGTH_SIZE);
    return outgoing;
}

/* Takes over the frame. */
static void transmit_wrapped(struct channel *channel, struct outgoing *plain)
{
    Wire__RequestEnvelope request = WIRE__REQUEST_ENVELOPE__INIT;
    Wire__ReplyEnvelope reply = WIRE__REPLY_ENVELOPE__INIT;
    Wire__Sasl message = WIRE__SASL__INIT;

    request.call_id = RPC_CALL_SASL;
    reply.call_id = (uint32_t)RPC_CALL_SASL;
    message.state = WIRE__SASL__STATE__WRAP;
    message.has_token = true;
    message.token = channel->protector.wrap(channel->protector.context,
                                            (ProtobufCBinaryData){plain->size, plain->bytes});
    free(plain);
    if (message.token.data)
        transmit(channel,
                 compose(channel->is_servers ? &reply.base : &request.base, &message, NULL));
    else
        channel_close(channel, "a message cannot be protected");
    free(message.token.data);
}

void channel_send(struct channel *channel, const void *envelope, const void *method,
                  const ProtobufCBinaryData *body)
{
    (channel->protector.wrap ? transmit_wrapped : transmit)(channel,
                                                            compose(envelope, method, body));
}

void channel_send_message(struct channel *channel, const void *envelope, const void *message)
{
    channel_send(channel, envelope, message, NULL);
}

void channel_send_preamble(struct channel *channel, bool sasl)
{
    const uint8_t preamble[] = {'h', 'r', 'p', 'c', RPC_VERSION, 0, sasl ? RPC_CALL_SASL : 0};
    struct outgoing *outgoing = memory_resize(NULL, sizeof *outgoing + sizeof preamble);

    outgoing->size = sizeof preamble;
    memcpy(outgoing->bytes, preamble, sizeof preamble);
    transmit(channel, outgoing);
}

static void on_closed(uv_handle_t *handle)
{
    struct channel *channel = (struct channel *)handle;

    refund(channel, channel->buffered);
    free(channel->unread.bytes);
    free(channel->unwrapped.bytes);
    channel->on_closed(channel);
}

void channel_close(struct channel *channel, const char *why)
{
    if (channel->why_closed)
        return;
    channel->why_closed = why;
    uv_close((uv_handle_t *)&channel->tcp, on_closed);
}
