/* Nodes' heat and load. The recent past is kept here, so that a policy need remember nothing. */
#include <math.h>

#include "engine/internal.h"

enum {
    COLDEST = -40,
    HOTTEST = 125,
    READINGS_APART_MS = 500, /* or the ring would hold too little of the past */
    LOAD_STEPS = 10,         /* a smaller change of load is not worth weighing a node for */
};

static const struct sensor NO_SENSOR = {.celsius = NAN, .max = NAN, .critical = NAN};

bool engine_is_plausible(double celsius)
{
    return celsius > COLDEST && celsius < HOTTEST;
}

static bool same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static double headroom(const struct sensor *sensor)
{
    return (isnan(sensor->critical) ? DEFAULT_CRITICAL : sensor->critical) - sensor->celsius;
}

static struct sensor hottest_of(const struct sensor *sensors, uint32_t count)
{
    const struct sensor *hottest = NULL;

    for (const struct sensor *sensor = sensors; sensor < sensors + count; sensor++) {
        bool counts = sensor->state == SENSOR_USED && engine_is_plausible(sensor->celsius);

        if (counts && (!hottest || headroom(sensor) < headroom(hottest)))
            hottest = sensor;
    }
    return hottest ? *hottest : NO_SENSOR;
}

void readings_count_in_rack(const struct node *node, int sign)
{
    if (!node->readings || isnan(node->readings->hottest.celsius))
        return;
    node->rack->thermometers += sign;
    node->rack->degrees += sign * node->readings->hottest.celsius;
}

static void remember(struct readings *readings, int64_t now)
{
    uint32_t latest = (readings->changes - 1) % RECENT_READINGS;

    if (isnan(readings->hottest.celsius)) {
        readings->changes = 0;
        return;
    }
    if (readings->changes == 0 || now - readings->recent[latest].at >= READINGS_APART_MS) {
        latest = readings->changes++ % RECENT_READINGS;
        readings->recent[latest].at = now;
    }
    readings->recent[latest].celsius = readings->hottest.celsius;
}

static struct readings *readings_of(struct node *node)
{
    if (!node->readings) {
        node->readings = NEW(struct readings);
        node->readings->hottest = NO_SENSOR;
        node->readings->cpu_load = node->readings->memory_load = NAN;
    }
    return node->readings;
}

/* Returns whether the node's temperature, or its limits, changed. */
static bool take_sensors(const struct engine *engine, struct node *node,
                         const struct sensor *sensors, uint32_t count)
{
    struct readings *readings = readings_of(node);
    struct sensor before = readings->hottest;

    if (count != readings->sensor_count) {
        free(readings->sensors);
        readings->sensors = NEW_ARRAY(struct sensor, count);
        readings->sensor_count = count;
    }
    for (uint32_t i = 0; i < count; i++)
        readings->sensors[i] = sensors[i];
    readings_count_in_rack(node, -1);
    readings->hottest = hottest_of(sensors, count);
    readings_count_in_rack(node, 1);
    if (same(before.celsius, readings->hottest.celsius))
        return !same(before.max, readings->hottest.max) ||
               !same(before.critical, readings->hottest.critical);
    remember(readings, engine->now);
    return true;
}

static bool take_load(double *load, double measured)
{
    bool changed = !same(round(*load * LOAD_STEPS), round(measured * LOAD_STEPS));

    *load = measured;
    return changed;
}

void engine_set_readings(struct engine *engine, struct node *node, const struct sensor *sensors,
                         uint32_t count, double cpu_load, double memory_load)
{
    bool changed = take_sensors(engine, node, sensors, count);

    changed |= take_load(&node->readings->cpu_load, cpu_load);
    changed |= take_load(&node->readings->memory_load, memory_load);
    if (changed)
        node_weigh(engine, node);
}

static double attribute_as_number(const struct node *node, const char *name)
{
    for (uint32_t i = 0; i < node->attribute_count; i++) {
        const char *value = node->attributes[i].value;
        char *end;

        if (strcmp(node->attributes[i].name, name) == 0) {
            double number = strtod(value, &end);

            return end != value && *end == '\0' && isfinite(number) ? number : NAN;
        }
    }
    return NAN;
}

static double attribute_as_limit(const struct node *node, const char *name)
{
    double limit = attribute_as_number(node, name);

    return limit > 0 && engine_is_plausible(limit) ? limit : NAN;
}

/* A stock NodeManager can report its temperature in no other way. */
void readings_take_attributes(const struct engine *engine, struct node *node)
{
    struct sensor sensor = {
        .name = "attribute temperature",
        .celsius = attribute_as_number(node, "temperature"),
        .max = attribute_as_limit(node, "temperature-max"),
        .critical = attribute_as_limit(node, "temperature-critical"),
    };
    bool had_one = node->readings && node->readings->sensor_count == 1 &&
                   strcmp(node->readings->sensors[0].name, sensor.name) == 0;

    sensor.state = engine_is_plausible(sensor.celsius) ? SENSOR_USED : SENSOR_ABSURD;
    if (had_one || !isnan(sensor.celsius))
        take_sensors(engine, node, &sensor, isnan(sensor.celsius) ? 0 : 1);
}

void engine_recent_heat(const struct node *node, int64_t from, int64_t to, struct heat *heat)
{
    const struct readings *readings = node->readings;
    uint32_t changes = readings ? readings->changes : 0;
    uint32_t kept = changes < RECENT_READINGS ? changes : RECENT_READINGS;
    int64_t end = to;
    double sum = 0;

    heat->peak = NAN;
    for (uint32_t age = 1; age <= kept && end > from; age++) {
        uint32_t index = (changes - age) % RECENT_READINGS;
        int64_t at = readings->recent[index].at;
        int64_t start = at < from || age == kept ? from : at;

        if (start > end)
            continue;
        sum += readings->recent[index].celsius * (double)(end - start);
        heat->peak = fmax(heat->peak, readings->recent[index].celsius);
        end = start;
    }
    heat->mean = isnan(heat->peak) ? NAN : sum / (double)(to - from);
}

void readings_free(struct node *node)
{
    if (node->readings)
        free(node->readings->sensors);
    free(node->readings);
}

void readings_step_clock(const struct node *node, int64_t by_ms)
{
    for (int i = 0; node->readings && i < RECENT_READINGS; i++)
        node->readings->recent[i].at += by_ms;
}
