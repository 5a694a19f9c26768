#include "rpc/channel.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    LENGTH_SIZE = 4,
    MAX_VARINT_SIZE = 5,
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

/* Returns how many bytes it used. */
static size_t deliver(struct channel *channel, const uint8_t *bytes, size_t size)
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
        uint32_t length;

        memcpy(&length, bytes + used, LENGTH_SIZE);
        length = ntohl(length);
        if (length > channel->frame_limit)
            channel_close(channel, "a message is larger than the limit");
        if (channel->why_closed || length > size - used - LENGTH_SIZE)
            break;
        channel->on_frame(channel, &(struct frame){bytes + used + LENGTH_SIZE, length});
        used += LENGTH_SIZE + length;
    }
    return used;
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

static void keep_unread(struct channel *channel, const uint8_t *bytes, size_t size)
{
    if (!channel->unread || channel->unread_size + size > channel->unread_capacity) {
        channel->unread_capacity = 2 * (channel->unread_size + size);
        channel->unread = memory_resize(channel->unread, channel->unread_capacity);
    }
    memcpy(channel->unread + channel->unread_size, bytes, size);
    channel->unread_size += size;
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
    const uint8_t *bytes = (const uint8_t *)buffer->base;

    if (count < 0)
        channel_close(channel, "the connection was closed");
    if (count <= 0)
        return;

    size_t size = (size_t)count;

    if (channel->unread) {
        if (!pay_for(channel, size))
            return;
        keep_unread(channel, bytes, size);
        bytes = channel->unread;
        size = channel->unread_size;
    }

    size_t used = deliver(channel, bytes, size);
    uint8_t *earlier = channel->unread;

    if (earlier && used == 0)
        return;
    refund(channel, channel->unread_size);
    channel->unread = NULL;
    channel->unread_size = channel->unread_capacity = 0;
    if (used < size && pay_for(channel, size - used))
        keep_unread(channel, bytes + used, size - used);
    free(earlier);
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

void channel_send(struct channel *channel, const void *envelope, const void *method,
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
    transmit(channel, outgoing);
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
    free(channel->unread);
    channel->on_closed(channel);
}

void channel_close(struct channel *channel, const char *why)
{
    if (channel->why_closed)
        return;
    channel->why_closed = why;
    uv_close((uv_handle_t *)&channel->tcp, on_closed);
}
