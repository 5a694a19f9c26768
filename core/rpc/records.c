#include "rpc/records.h"

#include <inttypes.h>
#include <math.h>

#include "base/memory.h"

struct container_id id_from_wire(const Wire__ContainerId *id)
{
    const Wire__AttemptId *attempt = id->attempt;

    return (struct container_id){attempt->app->cluster_timestamp, attempt->app->number,
                                 attempt->attempt, id->number};
}

Wire__ContainerId *id_to_wire(struct wire_id *wire, struct container_id id)
{
    *wire = (struct wire_id){WIRE__CONTAINER_ID__INIT, WIRE__ATTEMPT_ID__INIT, WIRE__APP_ID__INIT};
    wire->app.number = id.app;
    wire->app.cluster_timestamp = id.cluster_timestamp;
    wire->attempt.app = &wire->app;
    wire->attempt.attempt = id.attempt;
    wire->container.attempt = &wire->attempt;
    wire->container.number = id.number;
    return &wire->container;
}

char *container_name(struct container_id id)
{
    int64_t epoch = id.number >> EPOCH_SHIFT;
    char *prefix = epoch ? text_format("e%02" PRId64 "_", epoch) : text_copy("");
    char *name =
        text_format("container_%s%" PRId64 "_%04d_%02d_%06" PRId64, prefix, id.cluster_timestamp,
                    id.app, id.attempt, id.number & (((int64_t)1 << EPOCH_SHIFT) - 1));

    free(prefix);
    return name;
}

char *app_name(int64_t cluster_timestamp, int32_t number)
{
    return text_format("application_%" PRId64 "_%04d", cluster_timestamp, number);
}

Wire__Resource *resource_to_wire(struct wire_resource *wire, const struct resources *resources,
                                 const struct engine_settings *settings)
{
    wire__resource__init(&wire->message);
    wire->message.memory = resources->of[MEMORY];
    wire->message.vcores = (int32_t)resources->of[VCORES];
    wire->message.amounts = wire->pointers;
    for (int kind = VCORES + 1; kind < settings->kinds; kind++) {
        Wire__Amount *amount = &wire->amounts[kind];

        wire__amount__init(amount);
        amount->name = (char *)settings->kind[kind].name;
        amount->units = (char *)settings->kind[kind].units;
        amount->value = resources->of[kind];
        wire->pointers[wire->message.n_amounts++] = amount;
    }
    return &wire->message;
}

/* NaN for units that are not known. */
static double factor_of(const char *units)
{
    static const char *const decimal[] = {"", "k", "M", "G", "T", "P"};
    static const char *const binary[] = {"", "Ki", "Mi", "Gi", "Ti", "Pi"};

    for (size_t power = 0; power < COUNT_OF(decimal); power++) {
        if (strcmp(units, decimal[power]) == 0)
            return pow(1000, (double)power);
        if (strcmp(units, binary[power]) == 0)
            return pow(1024, (double)power);
    }
    return NAN;
}

int resource_from_wire(struct resources *resources, const Wire__Resource *wire,
                       const struct engine_settings *settings, struct error *err)
{
    int result = 0;

    *resources = (struct resources){{[MEMORY] = wire->memory, [VCORES] = wire->vcores}};
    for (size_t i = 0; i < wire->n_amounts; i++) {
        const Wire__Amount *amount = wire->amounts[i];
        int kind = 0;

        while (kind < settings->kinds && strcmp(amount->name, settings->kind[kind].name) != 0)
            kind++;
        if (kind <= VCORES || amount->value == 0)
            continue;
        if (kind == settings->kinds) {
            result = error_set(err, "Unknown resource '%s': yarn.resource-types does not list it",
                               amount->name);
            continue;
        }

        double value = (double)amount->value * factor_of(amount->units) /
                       factor_of(settings->kind[kind].units);

        if (fabs(value) <= MAX_AMOUNT)
            resources->of[kind] = (int64_t)value;
        else
            result = error_set(err, "%" PRId64 "%s is not an amount of %s that can be counted",
                               amount->value, amount->units, amount->name);
    }
    return result;
}
