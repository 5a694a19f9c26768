/* Turns a launch context into a supervisor's orders: a program, its arguments and environment. */
#include "agent/internal.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Writes shell text, filling in the placeholders that YARN's clients leave in it. */
static void write_expanded(FILE *script, const char *text, const char *log_directory)
{
    const char *const placeholders[][2] = {
        {"<LOG_DIR>", log_directory},
        {"<CPS>", ":"},
        {"<ADD_OPENS>", "--add-opens=java.base/java.lang=ALL-UNNAMED"},
        {"{{", "$"},
        {"}}", ""},
    };

    while (*text) {
        size_t i = 0;

        while (i < COUNT_OF(placeholders) &&
               strncmp(text, placeholders[i][0], strlen(placeholders[i][0])) != 0)
            i++;
        if (i < COUNT_OF(placeholders)) {
            fputs(placeholders[i][1], script);
            text += strlen(placeholders[i][0]);
        } else {
            fputc(*text++, script);
        }
    }
}

/* YARN's clients write shell, and count on its being expanded inside double quotes. It is their
 * own code, and runs as they do. */
static char *script_for(const Wire__LaunchContext *context, const char *log_directory)
{
    char *text = NULL;
    size_t size;
    FILE *script = open_memstream(&text, &size);

    for (size_t i = 0; i < context->n_environment; i++) {
        fprintf(script, "export %s=\"", context->environment[i]->name);
        write_expanded(script, context->environment[i]->value, log_directory);
        fputs("\"\n", script);
    }
    fputs("exec /bin/bash -c \"", script);
    for (size_t i = 0; i < context->n_command; i++) {
        write_expanded(script, context->command[i], log_directory);
        fputc(' ', script);
    }
    fputs("\"\n", script);
    fclose(script);
    return text;
}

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

static void define_environment(Wire__Orders *orders, const struct agent *agent,
                               struct container_key key)
{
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
    define(orders, "CONTAINER_ID", key_name(key));
    define(orders, "NM_HOST", text_copy(agent->id.host));
    define(orders, "NM_PORT", text_format("%d", agent->id.port));
    define(orders, "NM_HTTP_PORT", text_copy("0"));
    define(orders, "USER", text_copy(orders->user));
    define(orders, "LOGNAME", text_copy(orders->user));
    define(orders, "HOME", text_copy(orders->work_directory));
    define(orders, "PWD", text_copy(orders->work_directory));
    define(orders, "LOCAL_DIRS", text_copy(orders->work_directory));
    define(orders, "LOG_DIRS", text_copy(orders->log_directory));
    if (orders->has_credentials)
        define(orders, "HADOOP_TOKEN_FILE_LOCATION",
               text_format("%s/container_tokens", orders->work_directory));
}

static void orders_free(Wire__Orders *orders)
{
    for (size_t i = 0; i < orders->n_environment; i++) {
        free(orders->environment[i]->name);
        free(orders->environment[i]->value);
        free(orders->environment[i]);
    }
    free(orders->environment);
    free(orders->work_directory);
    free(orders->log_directory);
}

ProtobufCBinaryData orders_compose(const struct agent *agent, const Wire__StartContainer *start,
                                   const Wire__ContainerTokenIdentifier *granted, struct error *err)
{
    const Wire__LaunchContext *context = start->context;

    if (context->n_local_resources > 0) {
        error_set(err, "Heddle's agent does not fetch local resources; this application needs a "
                       "stock NodeManager");
        return (ProtobufCBinaryData){0};
    }

    struct container_key key = key_from_wire(granted->id);
    Wire__Orders orders = WIRE__ORDERS__INIT;
    char *name = key_name(key);
    char *shell[] = {"/bin/bash", "-c", NULL};

    orders.work_directory = text_format("%s/%s", agent->settings.work_root, name);
    orders.log_directory = logs_directory(agent, key);
    orders.container = name;
    orders.grant = start->token->identifier;
    orders.patience_ms = (int32_t)agent->settings.cluster.node_expiry_ms;
    orders.user = granted->user;
    orders.allow_root = agent->settings.allow_root;
    orders.grace_ms = agent->settings.grace_ms;
    orders.has_credentials = context->has_credentials;
    orders.credentials = context->credentials;
    define_environment(&orders, agent, key);
    if (context->n_argv > 0) {
        orders.argv = context->argv;
        orders.n_argv = context->n_argv;
        for (size_t i = 0; i < context->n_environment; i++)
            define(&orders, context->environment[i]->name,
                   text_copy(context->environment[i]->value));
    } else {
        shell[2] = script_for(context, orders.log_directory);
        orders.argv = shell;
        orders.n_argv = COUNT_OF(shell);
    }

    ProtobufCBinaryData packed = message_pack(&orders);

    orders_free(&orders);
    free(shell[2]);
    free(name);
    return packed;
}
