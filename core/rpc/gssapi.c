#include "rpc/gssapi.h"

#include <stdlib.h>
#include <uv.h>

#include "base/memory.h"

/* Once both are proved, the server offers layers of protection and the client picks one. Each says
 * so with a byte of flags and three of size. */
enum {
    CHOICE_SIZE = 4
};

enum stage {
    PROVING,
    OFFERING, /* the server's last proof has gone, and the client has answered with nothing */
    CHOOSING,
    OVER
};

struct gssapi {
    uv_work_t work;
    struct kerberos *kerberos;
    bool is_client;
    uint8_t allowed, chosen; /* protections */
    enum stage stage;
    gssapi_callback *callback;
    void *context;

    void *input;
    struct kerberos_message message;
    int result;
    struct error complaint;
};

static int name_layers(struct gssapi *gssapi, uint8_t layers)
{
    return kerberos_name_layers(gssapi->kerberos, layers, &gssapi->message, &gssapi->complaint);
}

static int offer(struct gssapi *gssapi)
{
    gssapi->stage = CHOOSING;
    return name_layers(gssapi, gssapi->allowed);
}

static int prove(struct gssapi *gssapi)
{
    if (kerberos_step(gssapi->kerberos, &gssapi->message, &gssapi->complaint) < 0)
        return -1;
    if (!kerberos_other(gssapi->kerberos))
        return 0;
    gssapi->stage = gssapi->is_client ? CHOOSING : OFFERING;
    return gssapi->is_client || gssapi->message.size > 0 ? 0 : offer(gssapi);
}

static int choose(struct gssapi *gssapi)
{
    struct kerberos_message *message = &gssapi->message;

    if (kerberos_unwrap(gssapi->kerberos, false, message, &gssapi->complaint) < 0)
        return -1;
    if (message->size >= CHOICE_SIZE)
        gssapi->chosen = protection_strongest(*(const uint8_t *)message->bytes & gssapi->allowed);
    if (!gssapi->chosen)
        return error_set(&gssapi->complaint, PROTECTION_COMPLAINT);
    gssapi->stage = OVER;
    *message = (struct kerberos_message){0};
    return gssapi->is_client ? name_layers(gssapi, gssapi->chosen) : 0;
}

static void step_on_worker(uv_work_t *work)
{
    struct gssapi *gssapi = (struct gssapi *)work;

    switch (gssapi->stage) {
    case PROVING:
        gssapi->result = prove(gssapi);
        break;
    case OFFERING:
        gssapi->result = offer(gssapi);
        break;
    case CHOOSING:
        gssapi->result = choose(gssapi);
        break;
    case OVER:
        gssapi->result = error_set(&gssapi->complaint, "the handshake is over");
        break;
    }
}

static void on_stepped(uv_work_t *work, int status)
{
    struct gssapi *gssapi = (struct gssapi *)work;
    enum sasl_outcome progress = gssapi->stage == OVER ? SASL_DONE : SASL_CONTINUE;
    ProtobufCBinaryData output = {gssapi->message.size, (uint8_t *)gssapi->message.bytes};

    (void)status;
    gssapi->callback(gssapi->context, gssapi->result < 0 ? SASL_FAILED : progress, output,
                     gssapi->complaint.text);
}

struct gssapi *gssapi_create(const struct kerberos_identity *own, const char *server,
                             uint8_t protections, gssapi_callback *callback, void *context)
{
    struct gssapi *gssapi = NEW(struct gssapi);

    gssapi->kerberos = kerberos_begin(own, server);
    gssapi->is_client = server != NULL;
    gssapi->allowed = protections ? protections : PROTECTION_AUTHENTICATION;
    gssapi->callback = callback;
    gssapi->context = context;
    return gssapi;
}

void gssapi_destroy(struct gssapi *gssapi)
{
    if (!gssapi)
        return;
    kerberos_end(gssapi->kerberos);
    free(gssapi->input);
    free(gssapi);
}

void gssapi_step(struct gssapi *gssapi, ProtobufCBinaryData input)
{
    free(gssapi->input);
    gssapi->input = memory_copy(input.data, input.len);
    gssapi->message = (struct kerberos_message){gssapi->input, input.len};
    uv_queue_work(uv_default_loop(), &gssapi->work, step_on_worker, on_stepped);
}

const char *gssapi_other(const struct gssapi *gssapi)
{
    return kerberos_other(gssapi->kerberos);
}

static ProtobufCBinaryData transform(struct gssapi *gssapi, bool wraps, ProtobufCBinaryData input)
{
    struct kerberos_message message = {input.data, input.len};
    bool encrypts = gssapi->chosen == PROTECTION_PRIVACY;

    if ((wraps ? kerberos_wrap : kerberos_unwrap)(gssapi->kerberos, encrypts, &message,
                                                  &gssapi->complaint) < 0)
        return (ProtobufCBinaryData){0};
    return (ProtobufCBinaryData){message.size, memory_copy(message.bytes, message.size)};
}

static ProtobufCBinaryData wrap(void *gssapi, ProtobufCBinaryData plain)
{
    return transform(gssapi, true, plain);
}

static ProtobufCBinaryData unwrap(void *gssapi, ProtobufCBinaryData wrapped)
{
    return transform(gssapi, false, wrapped);
}

struct protector gssapi_protector(struct gssapi *gssapi)
{
    if (gssapi->chosen == PROTECTION_AUTHENTICATION)
        return (struct protector){0};
    return (struct protector){wrap, unwrap, gssapi};
}
