/* A supervisor's orders: where a container's files go, what it needs fetched, and its limits. */
#include "agent/internal.h"

enum {
    LONGEST_GRACE_MS = 600000
};

/* Orders, with the parts that they point to. */
struct orders_builder {
    Wire__Orders orders;
    Wire__Limits limits;
    Wire__Cgroups cgroups;
    int64_t closed_devices[MAX_DEVICES];
    Wire__Fetching fetching;
    struct aggregation_orders aggregation;
    struct disk_place places[MAX_DISKS];
    Wire__WorkDirectory directories[MAX_DISKS], *directory_pointers[MAX_DISKS];
};

static void set_limits(struct orders_builder *builder, const struct task *task)
{
    const struct agent_settings *settings = &task->agent->settings;
    const Wire__Resource *size = task->granted->resource;
    int64_t node_vcores = settings->total.of[VCORES] > 0 ? settings->total.of[VCORES] : 1;
    Wire__Limits *limits = &builder->limits;

    wire__limits__init(limits);
    limits->memory_mb = settings->limits_memory ? size->memory : 0;
    limits->processes = settings->most_processes;
    limits->vcores = size->vcores > 0 ? size->vcores : 1;
    limits->milli_cpus = limits->vcores * 1000 * uv_available_parallelism() / node_vcores;
    limits->strict_cpu = settings->strict_cpu;
    builder->cgroups = task->agent->cgroups;
    limits->cgroups = &builder->cgroups;
    builder->orders.limits = limits;
}

static void begin(struct orders_builder *builder, const struct task *task)
{
    const struct agent_settings *settings = &task->agent->settings;
    Wire__Orders *orders = &builder->orders;

    wire__orders__init(orders);
    wire__fetching__init(&builder->fetching);
    builder->aggregation = (struct aggregation_orders){0};
    orders->app = app_name(task->id.cluster_timestamp, task->id.app);
    orders->container = container_name(task->id);
    orders->user = task->granted->user;
    orders->lease_ms = fencing_lease_ms(task->agent);
    orders->fencing_grace_ms = fencing_grace_ms(task->agent);
    orders->allow_root = settings->allow_root;
    orders->grace_ms = settings->grace_ms;
    orders->directories = builder->directory_pointers;
    set_limits(builder, task);
}

static ProtobufCBinaryData finish(struct orders_builder *builder, bool is_wanted)
{
    Wire__Orders *orders = &builder->orders;
    ProtobufCBinaryData packed = is_wanted ? message_pack(orders) : (ProtobufCBinaryData){0};

    for (size_t i = 0; i < orders->n_directories; i++) {
        free(orders->directories[i]->path);
        free(orders->directories[i]->of_app);
    }
    environment_free(orders);
    free(orders->container);
    free(orders->log_directory);
    free(builder->fetching.cache);
    free(builder->fetching.app_cache);
    free(orders->app);
    free(builder->limits.devices_if_closed);
    aggregation_free(&builder->aggregation);
    return packed;
}

/* Does nothing if the container has that place already. */
static void add_place(struct orders_builder *builder, struct disk_place place)
{
    size_t index = builder->orders.n_directories;

    for (size_t i = 0; i < index; i++) {
        if (strcmp(builder->places[i].path, place.path) == 0)
            return;
    }
    builder->places[index] = place;
    wire__work_directory__init(&builder->directories[index]);
    builder->directories[index].path = text_format("%s/%s", place.path, builder->orders.container);
    builder->directories[index].device = place.device;
    if (builder->orders.hadoop)
        builder->directories[index].of_app = text_format("%s/%s", place.path, builder->orders.app);
    builder->directory_pointers[builder->orders.n_directories++] = &builder->directories[index];
}

static size_t disks_wanted(const Wire__LaunchContext *context)
{
    size_t wanted = 1;

    for (size_t i = 0; i < context->n_environment; i++) {
        const Wire__Variable *variable = context->environment[i];

        if (strcmp(variable->name, "HEDDLE_DISKS") != 0)
            continue;
        wanted = strcasecmp(variable->value, "all") == 0 ? MAX_DISKS
                                                         : strtoul(variable->value, NULL, 10);
    }
    return wanted > 0 ? wanted : 1;
}

/* The manager never sees the environment that a master gives a container, so it grants one disk.
 * Any more are taken in turn, from a start that differs between containers. */
static int add_places(struct orders_builder *builder, const struct task *task, size_t wanted,
                      struct error *err)
{
    struct disk_place places[MAX_DISKS], place;
    uint32_t count = disks_list(task->agent->disks, places);

    for (size_t i = 0; i < task->granted->n_disks; i++) {
        const char *path = task->granted->disks[i];

        if (!disks_find(task->agent->disks, path, &place))
            return error_set(err, "its disk %s is gone", path);
        if (place.state != DISK_GOOD)
            return error_set(err, "its disk %s is %s", path, disk_state_name(place.state));
        add_place(builder, place);
    }
    for (uint32_t i = 0; i < count && builder->orders.n_directories < wanted; i++) {
        place = places[((uint64_t)task->id.number + i) % count];
        if (place.state == DISK_GOOD)
            add_place(builder, place);
    }
    return builder->orders.n_directories > 0 ? 0 : error_set(err, "its node has no good disk");
}

/* Each disk has a cache of its own, so that a launch needs no other. */
static void add_fetching(struct orders_builder *builder, const struct agent *agent,
                         const Wire__LaunchContext *context)
{
    struct disk_place places[MAX_DISKS];
    Wire__Fetching *fetching = &builder->fetching;

    fetching->resources = context->local_resources;
    fetching->n_resources = context->n_local_resources;
    fetching->cache = text_format("%s/cache", builder->places[0].path);
    fetching->cache_mb = agent->settings.cache_mb / disks_list(agent->disks, places);
    fetching->most_mb = agent->settings.most_fetched_mb;
    fetching->namenode = (char *)agent->settings.namenode;
    fetching->authorities = (char *)agent->settings.authorities;
    fetching->other_namenode = (char *)agent->settings.other_namenode;
    fetching->nameservices = (char **)agent->settings.nameservices.list;
    fetching->n_nameservices = (size_t)agent->settings.nameservices.count;
    fetching->patience_ms = agent->settings.hdfs_patience_ms;
    if (builder->orders.hadoop)
        fetching->app_cache = text_format("%s" APP_CACHE_SUFFIX, builder->directories[0].of_app);
    builder->orders.fetching = fetching;
}

ProtobufCBinaryData orders_compose(const struct task *task, const Wire__StartContainer *start,
                                   Wire__HadoopLaunch *hadoop, struct error *err)
{
    const struct agent *agent = task->agent;
    const Wire__LaunchContext *context = start->context;
    struct orders_builder builder;
    Wire__Orders *orders = &builder.orders;

    begin(&builder, task);
    orders->hadoop = hadoop;
    if (devices_check(task, err) < 0)
        return finish(&builder, false);
    /* The shuffle looks for a map's output on one disk. */
    if (add_places(&builder, task, hadoop && hadoop->map ? 1 : disks_wanted(context), err) < 0)
        return finish(&builder, false);

    const char *log_root =
        task->granted->n_disks > 0 ? builder.places[0].log_root : agent->settings.common_log_root;

    orders->log_directory = text_format("%s/%s", log_root, orders->container);
    orders->grant = start->token->identifier;
    if (context->has_grace_ms && context->grace_ms > 0)
        orders->grace_ms =
            context->grace_ms < LONGEST_GRACE_MS ? context->grace_ms : LONGEST_GRACE_MS;
    orders->has_credentials = context->has_credentials;
    orders->credentials = context->credentials;
    orders->retries = context->retries;
    orders->aggregation = aggregation_prepare(&builder.aggregation, task, context);
    environment_fill(orders, task, context);
    devices_confine(&builder.limits, builder.closed_devices, task);
    if (context->n_local_resources > 0)
        add_fetching(&builder, agent, context);
    return finish(&builder, true);
}

/* Which disks it had beyond those granted is not on record, so this looks on all that answer. */
ProtobufCBinaryData orders_to_tidy(const struct task *task, Wire__Outcome *outcome)
{
    struct disk_place places[MAX_DISKS];
    struct orders_builder builder;

    begin(&builder, task);
    for (uint32_t i = disks_list(task->agent->disks, places); i-- > 0;) {
        if (places[i].state != DISK_HUNG)
            add_place(&builder, places[i]);
    }
    builder.orders.log_directory = text_copy("");
    builder.orders.after_tidying = outcome;
    return finish(&builder, true);
}
