/* What a container needs when it is Hadoop's code that has described it, and not Heddle's own. */
#include "agent/internal.h"
#include "agent/shuffle/segments.h"
#include "rpc/writable.h"
#include "supervisor/app_records.h"
#include "supervisor/script.h"

enum {
    MAX_SECRET_SIZE = 1024
};

#define RUNTIME_VARIABLE "YARN_CONTAINER_RUNTIME_TYPE"

/* The job's token comes with each task. The first to bring one starts the shuffle. */
static int join_service(struct hadoop_launch *launch, struct agent *agent,
                        const Wire__NamedBytes *service, struct error *err)
{
    struct writable bytes = {(const char *)service->bytes.data, service->bytes.len};
    Wire__AppRecord *record = &launch->record;
    struct writable_token token;

    if (strcmp(service->name, SHUFFLE_SERVICE) != 0)
        return error_set(err, "The auxService:%.100s does not exist: it needs a stock NodeManager",
                         service->name);
    if (agent->settings.shuffle_wants_tls)
        return error_set(err, "mapreduce.shuffle.ssl.enabled needs a stock NodeManager");
    if (record->has_shuffle_secret || !writable_take_token(&bytes, &token) ||
        token.password.size == 0 || token.password.size > MAX_SECRET_SIZE)
        return error_set(err, "its token for the shuffle is malformed");
    if (shuffle_start(&agent->shuffle, agent->settings.shuffle_port, err) < 0)
        return -1;
    record->has_shuffle_secret = record->has_shuffle_port = true;
    record->shuffle_secret.data = memory_copy(token.password.bytes, token.password.size);
    record->shuffle_secret.len = token.password.size;
    record->shuffle_port = agent->shuffle.endpoint.port;
    return 0;
}

static int join_services(struct hadoop_launch *launch, struct agent *agent,
                         const Wire__LaunchContext *context, struct error *err)
{
    int result = 0;

    for (size_t i = 0; result == 0 && i < context->n_service_data; i++) {
        ProtobufCBinaryData packed = context->service_data[i];
        Wire__NamedBytes *service =
            message_unpack(&wire__named_bytes__descriptor, packed.data, packed.len);

        result = service ? join_service(launch, agent, service, err)
                         : error_set(err, "its service data is malformed");
        message_free(service);
    }
    return result;
}

/* Its command was written for an image, and must not run on the machine itself. */
static int check_runtime(const Wire__LaunchContext *context, struct error *err)
{
    for (size_t i = 0; i < context->n_environment; i++) {
        const Wire__Variable *variable = context->environment[i];

        if (strcmp(variable->name, RUNTIME_VARIABLE) == 0 && variable->value[0] &&
            strcmp(variable->value, "default") != 0)
            return error_set(err, RUNTIME_VARIABLE "=%.100s needs a stock NodeManager",
                             variable->value);
    }
    return 0;
}

int hadoop_launch_prepare(struct hadoop_launch *launch, struct agent *agent, Wire__AppId *app,
                          const Wire__LaunchContext *context, struct error *err)
{
    Wire__HadoopLaunch *message = &launch->message;

    wire__hadoop_launch__init(message);
    wire__app_record__init(&launch->record);
    launch->record.version = APP_RECORD_VERSION;
    launch->record.id = app;
    message->app = &launch->record;
    message->environment = context->environment;
    message->n_environment = context->n_environment;
    message->command = context->command;
    message->n_command = context->n_command;
    message->defaults = (char **)agent->settings.default_variables.list;
    message->n_defaults = (size_t)agent->settings.default_variables.count;
    if (context->n_environment > MAX_SCRIPT_VARIABLES)
        return error_set(err, "it has more than %d variables", MAX_SCRIPT_VARIABLES);
    if (check_runtime(context, err) < 0 || join_services(launch, agent, context, err) < 0)
        return -1;
    if (launch->record.has_shuffle_secret)
        message->map = map_named_in(context->command, context->n_command);
    return 0;
}

void hadoop_launch_free(struct hadoop_launch *launch)
{
    free(launch->record.shuffle_secret.data);
    free(launch->message.map);
}
