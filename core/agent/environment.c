/* A container's program, arguments and variables, from its launch context. */
#include <openssl/evp.h>

#include "agent/internal.h"
#include "supervisor/script.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Takes over the value. A later definition wins. */
static void define(Wire__Orders *orders, const char *name, char *value)
{
    Wire__Variable *variable = NEW(Wire__Variable);
    size_t size = (orders->n_environment + 1) * sizeof(Wire__Variable *);

    wire__variable__init(variable);
    variable->name = text_copy(name);
    variable->value = value;
    orders->environment = memory_resize(orders->environment, size);
    orders->environment[orders->n_environment++] = variable;
}

static char *list_directories(const Wire__Orders *orders)
{
    char *list = NULL;
    size_t size;
    FILE *stream = open_memstream(&list, &size);

    for (size_t i = 0; i < orders->n_directories; i++) {
        const Wire__WorkDirectory *directory = orders->directories[i];

        fprintf(stream, "%s%s", i > 0 ? "," : "",
                directory->of_app ? directory->of_app : directory->path);
    }
    fclose(stream);
    return list;
}

static void define_standard(Wire__Orders *orders, const struct agent *agent)
{
    const char *home = orders->directories[0]->path;
    char *names = text_copy(agent->settings.inherited_variables);
    char *rest = NULL;

    define(orders, "PATH", text_copy(DEFAULT_PATH));
    for (char *name = strtok_r(names, ", \n\t", &rest); name;
         name = strtok_r(NULL, ", \n\t", &rest)) {
        const char *value = getenv(name);

        if (value)
            define(orders, name, text_copy(value));
    }
    free(names);
    define(orders, "CONTAINER_ID", text_copy(orders->container));
    define(orders, "NM_HOST", text_copy(agent->id.host));
    define(orders, "NM_PORT", text_format("%d", agent->id.port));
    define(orders, "NM_HTTP_PORT", text_copy("0"));
    define(orders, "USER", text_copy(orders->user));
    define(orders, "LOGNAME", text_copy(orders->user));
    define(orders, "HOME", text_copy(home));
    define(orders, "PWD", text_copy(home));
    define(orders, "LOCAL_DIRS", list_directories(orders));
    define(orders, "LOCAL_USER_DIRS", list_directories(orders));
    define(orders, "LOG_DIRS", text_copy(orders->log_directory));
    if (orders->has_credentials)
        define(orders, "HADOOP_TOKEN_FILE_LOCATION", text_format("%s/container_tokens", home));
}

/* Tez reads the port from here, as four bytes in base64. */
static void define_shuffle(Wire__Orders *orders, const struct shuffle *shuffle)
{
    uint32_t port = htonl((uint32_t)shuffle->endpoint.port);
    char *encoded = NEW_ARRAY(char, 2 * sizeof port + 1);

    EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)&port, sizeof port);
    define(orders, "NM_AUX_SERVICE_" SHUFFLE_SERVICE, encoded);
}

static void add_argument(Wire__Orders *orders, char *argument)
{
    orders->argv = memory_resize(orders->argv, (orders->n_argv + 1) * sizeof *orders->argv);
    orders->argv[orders->n_argv++] = argument;
}

/* Indexes are nvidia-smi's, whose order CUDA follows only if it is told to. */
static void define_devices(Wire__Orders *orders, const struct task *task)
{
    if (task->agent->settings.devices == 0)
        return;
    define(orders, "CUDA_DEVICE_ORDER", text_copy("PCI_BUS_ID"));
    define(orders, "CUDA_VISIBLE_DEVICES", devices_list((uint32_t)task->granted->devices));
    define(orders, "HEDDLE_GPUS", devices_list((uint32_t)task->granted->devices));
}

void environment_fill(Wire__Orders *orders, const struct task *task,
                      const Wire__LaunchContext *context)
{
    const struct agent *agent = task->agent;

    define_standard(orders, agent);
    if (orders->hadoop) {
        if (agent->shuffle.is_serving)
            define_shuffle(orders, &agent->shuffle);
        define_devices(orders, task);
        add_argument(orders, text_copy("/bin/bash"));
        add_argument(orders, text_copy(SCRIPT_NAME));
        return;
    }
    for (size_t i = 0; i < context->n_argv; i++)
        add_argument(orders, text_copy(context->argv[i]));
    for (size_t i = 0; i < context->n_environment; i++)
        define(orders, context->environment[i]->name, text_copy(context->environment[i]->value));
    define_devices(orders, task);
}

void environment_free(Wire__Orders *orders)
{
    for (size_t i = 0; i < orders->n_environment; i++) {
        free(orders->environment[i]->name);
        free(orders->environment[i]->value);
        free(orders->environment[i]);
    }
    for (size_t i = 0; i < orders->n_argv; i++)
        free(orders->argv[i]);
    free(orders->environment);
    free(orders->argv);
}
