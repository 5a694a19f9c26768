#include "rpc_caller.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/loop.h"
#include "rpc.pb-c.h"
#include "target.h"

enum {
    LENGTH_SIZE = 4,
    CALL_SASL = -33,
    MAX_REPLY_SIZE = 4096
};

static const char SASL_PREAMBLE[] = "hrpc\x09\x00\xdf";

int caller_connect(const struct endpoint *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)server->port)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    inet_pton(AF_INET, server->ip, &address.sin_addr);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* Closing with a reset leaves no port in TIME_WAIT, of which a run would use up all. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        fail("the server does not accept connections");
    loop_turn(false);
    return fd;
}

void caller_write(int fd, const uint8_t *bytes, size_t size)
{
    char answer[MAX_REPLY_SIZE];

    send(fd, bytes, size, MSG_NOSIGNAL);
    loop_turn(false);
    while (recv(fd, answer, sizeof answer, MSG_DONTWAIT) > 0)
        continue;
}

/* Writes a message after its length, and returns where it ends. */
static uint8_t *put_part(uint8_t *at, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);

    for (; size >= 0x80; size >>= 7)
        *at++ = (uint8_t)(size | 0x80);
    *at++ = (uint8_t)size;
    return at + protobuf_c_message_pack(message, at);
}

/* Returns where the part's message starts. */
static const uint8_t *open_part(const uint8_t *at, size_t *size)
{
    *size = 0;
    for (int shift = 0;; shift += 7) {
        *size |= (size_t)(*at & 0x7f) << shift;
        if (!(*at++ & 0x80))
            return at;
    }
}

static void send_sasl(int fd, Wire__Sasl__State state, ProtobufCBinaryData token)
{
    Wire__RequestEnvelope envelope = WIRE__REQUEST_ENVELOPE__INIT;
    Wire__Sasl request = WIRE__SASL__INIT;
    const size_t room_for_the_rest = 64;
    uint8_t *frame = NEW_ARRAY(uint8_t, token.len + room_for_the_rest);

    envelope.call_id = CALL_SASL;
    request.state = state;
    request.has_token = token.len > 0;
    request.token = token;

    uint8_t *end = put_part(put_part(frame + LENGTH_SIZE, &envelope.base), &request.base);
    uint32_t length = htonl((uint32_t)(end - frame - LENGTH_SIZE));

    memcpy(frame, &length, LENGTH_SIZE);
    send(fd, frame, (size_t)(end - frame), MSG_NOSIGNAL);
    free(frame);
}

/* Returns NULL if the server refused, in which case its frame holds only an envelope. */
static Wire__Sasl *receive_sasl(int fd)
{
    uint8_t frame[MAX_REPLY_SIZE];
    ssize_t received;
    size_t size;

    do {
        loop_turn(false);
        received = recv(fd, frame, sizeof frame, MSG_DONTWAIT);
    } while (received < 0 && errno == EAGAIN);
    if (received <= LENGTH_SIZE)
        return NULL;

    const uint8_t *envelope = open_part(frame + LENGTH_SIZE, &size);

    if (envelope + size == frame + received)
        return NULL;

    const uint8_t *message = open_part(envelope + size, &size);

    return wire__sasl__unpack(NULL, size, message);
}

/* Returns the server's challenge as text, which the caller frees. */
static char *ask_for_challenge(int fd)
{
    send(fd, SASL_PREAMBLE, sizeof SASL_PREAMBLE - 1, MSG_NOSIGNAL);
    send_sasl(fd, WIRE__SASL__STATE__NEGOTIATE, (ProtobufCBinaryData){0});

    Wire__Sasl *reply = receive_sasl(fd);

    if (!reply || reply->n_offers == 0)
        fail("the server offers no challenge");

    char *challenge =
        memory_copy(reply->offers[0]->challenge.data, reply->offers[0]->challenge.len);

    wire__sasl__free_unpacked(reply, NULL);
    return challenge;
}

bool caller_sign_in(int fd, const Wire__Token *token)
{
    char *challenge = ask_for_challenge(fd);
    struct sasl *sasl = sasl_client(token, 0);
    ProtobufCBinaryData digest = {0};

    sasl_step(sasl, (ProtobufCBinaryData){strlen(challenge), (uint8_t *)challenge}, &digest);
    send_sasl(fd, WIRE__SASL__STATE__INITIATE, digest);
    sasl_destroy(sasl);
    free(challenge);

    Wire__Sasl *reply = receive_sasl(fd);
    bool accepted = reply && reply->state == WIRE__SASL__STATE__SUCCESS;

    wire__sasl__free_unpacked(reply, NULL);
    return accepted;
}

void caller_send_digest(int fd, ProtobufCBinaryData fields)
{
    char *challenge = ask_for_challenge(fd);
    const char *nonce = strstr(challenge, "nonce=");

    if (!nonce)
        fail("the challenge has no nonce");

    char *digest = text_format("%.*s,%.*s", (int)strcspn(nonce, ","), nonce, (int)fields.len,
                               (const char *)fields.data);

    send_sasl(fd, WIRE__SASL__STATE__INITIATE,
              (ProtobufCBinaryData){strlen(digest), (uint8_t *)digest});
    wire__sasl__free_unpacked(receive_sasl(fd), NULL);
    free(digest);
    free(challenge);
}

void caller_hang_up(int fd)
{
    close(fd);
    loop_turn(false);
}
