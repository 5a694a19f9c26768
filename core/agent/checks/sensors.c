/* Each chip is read on a thread of its own, so that a driver that hangs hides no other. */
#include "agent/checks/sensors.h"

#include <math.h>
#include <stdio.h>
#include <utlist.h>
#include <uv.h>

#include "agent/checks/command.h"
#include "agent/checks/sensor_choice.h"
#include "agent/checks/sensor_sources.h"
#include "base/clock.h"
#include "base/memory.h"
#include "net/worker.h"

/* A reading is stale when it is this much overdue, and a command is given as long. */
enum {
    PATIENCE_MS = 10000
};

struct batch {
    struct sensor *sensors;
    uint32_t count;
};

/* A chip, or the operator's command. */
struct source {
    char *path;
    struct texts chosen;
    bool busy, found;
    struct batch latest, arriving; /* the thread's, while it is busy */
    int64_t read_at;
    struct source *prev, *next;
};

struct sensors {
    uv_timer_t timer;
    struct sensor_settings settings;
    struct source *sources;
    bool busy, has_looked;
    double cpu_load, memory_load;

    /* The thread's, while it is busy. */
    struct {
        glob_t chips;
        struct cpu_times times;
        double cpu_load, memory_load;
    } arriving;
};

static struct batch batch_of(const struct sensor *sensors, uint32_t count)
{
    return (struct batch){memory_copy(sensors, count * sizeof *sensors), count};
}

static void read_chip(void *context)
{
    struct source *source = context;
    struct sensor sensors[MAX_SENSORS];

    source->arriving = batch_of(sensors, sysfs_read_chip(source->path, source->chosen, sensors));
}

static void on_read(void *context)
{
    struct source *source = context;

    free(source->latest.sensors);
    source->latest = source->arriving;
    source->read_at = clock_now();
    source->busy = false;
}

static void on_output(void *context, const struct command_result *result)
{
    struct source *source = context;
    struct sensor sensors[MAX_SENSORS];
    uint32_t count = sensor_lines_read(result->output, sensors);

    if (count == 0) {
        enum sensor_state state = result->timed_out ? SENSOR_STALE : SENSOR_UNREADABLE;

        sensors[count++] = (struct sensor){"heddle.agent.sensor-command", state, NAN, NAN, NAN};
    }
    source->arriving = batch_of(sensors, count);
    on_read(source);
}

static struct source *source_at(struct sensors *sensors, const char *path)
{
    struct source *source;

    DL_FOREACH (sensors->sources, source) {
        if (strcmp(source->path, path) == 0)
            return source;
    }
    source = NEW(struct source);
    source->path = text_copy(path);
    source->chosen = sensors->settings.chosen;
    DL_APPEND(sensors->sources, source);
    return source;
}

/* Drivers are loaded and unloaded, so the chips are looked for each time. */
static void look_around(void *context)
{
    struct sensors *sensors = context;

    sensors->arriving.cpu_load = load_of_cpu(&sensors->arriving.times);
    sensors->arriving.memory_load = load_of_memory();
    if (!sensors->settings.command)
        sysfs_find_chips(sensors->settings.sysfs_root, &sensors->arriving.chips);
}

static void read_chips(struct sensors *sensors, glob_t *chips)
{
    struct source *source, *next;

    for (size_t i = 0; i < chips->gl_pathc && i < MAX_SENSORS; i++)
        source_at(sensors, chips->gl_pathv[i])->found = true;
    globfree(chips);
    DL_FOREACH_SAFE (sensors->sources, source, next) {
        bool found = source->found;

        source->found = false;
        if (source->busy)
            continue;
        if (found) {
            source->busy = worker_run_once(read_chip, on_read, source);
            continue;
        }
        DL_DELETE(sensors->sources, source);
        free(source->latest.sensors);
        free(source->path);
        free(source);
    }
}

static void on_looked(void *context)
{
    struct sensors *sensors = context;
    const char *command = sensors->settings.command;
    struct source *source = command ? source_at(sensors, command) : NULL;

    sensors->busy = false;
    sensors->has_looked = true;
    sensors->cpu_load = sensors->arriving.cpu_load;
    sensors->memory_load = sensors->arriving.memory_load;
    if (!source)
        read_chips(sensors, &sensors->arriving.chips);
    else if (!source->busy)
        source->busy = command_run(command, PATIENCE_MS, on_output, source);
}

static void on_timer(uv_timer_t *timer)
{
    struct sensors *sensors = (struct sensors *)timer;

    if (!sensors->busy)
        sensors->busy = worker_run_once(look_around, on_looked, sensors);
}

struct sensors *sensors_start(const struct sensor_settings *settings)
{
    struct sensors *sensors = NEW(struct sensors);

    sensors->settings = *settings;
    sensors->cpu_load = sensors->memory_load = NAN;
    uv_timer_init(uv_default_loop(), &sensors->timer);
    uv_timer_start(&sensors->timer, on_timer, 0, (uint64_t)settings->interval_ms);
    return sensors;
}

bool sensors_are_known(const struct sensors *sensors)
{
    const struct source *source;

    DL_FOREACH (sensors->sources, source) {
        if (source->read_at == 0)
            return false;
    }
    return sensors->has_looked;
}

static void add_source(const struct source *source, int64_t oldest,
                       struct measurements *measurements)
{
    for (uint32_t i = 0; i < source->latest.count && measurements->sensor_count < MAX_SENSORS;
         i++) {
        struct sensor *sensor = &measurements->sensors[measurements->sensor_count++];

        *sensor = source->latest.sensors[i];
        if (source->read_at < oldest)
            sensor->state = SENSOR_STALE;
    }
}

void sensors_measurements(const struct sensors *sensors, struct measurements *measurements)
{
    int64_t oldest = clock_now() - sensors->settings.interval_ms - PATIENCE_MS;
    const struct source *source;

    measurements->cpu_load = sensors->cpu_load;
    measurements->memory_load = sensors->memory_load;
    measurements->sensor_count = 0;
    DL_FOREACH (sensors->sources, source)
        add_source(source, oldest, measurements);
    if (sensors->settings.command)
        sensors_screen(measurements->sensors, measurements->sensor_count);
    else
        sensors_choose(measurements->sensors, measurements->sensor_count, sensors->settings.chosen);
}
