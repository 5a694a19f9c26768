/* An operator's command prints a line for each sensor: a name if it likes, the temperature, and
 * then perhaps the max and the critical limit. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/checks/sensor_sources.h"
#include "base/memory.h"

#define SEPARATORS " \t,|;"

static bool read_number(const char *word, double *number)
{
    char *unit;

    *number = strtod(word, &unit);
    return unit != word && isfinite(*number) &&
           (*unit == '\0' || strcmp(unit, "C") == 0 || strcmp(unit, "°C") == 0);
}

static void add_to_name(struct sensor *sensor, const char *words)
{
    size_t length = strlen(sensor->name);

    for (; *words && length < sizeof sensor->name - 1; words++)
        sensor->name[length++] = isascii(*words) && isprint(*words) ? *words : '_';
}

static bool stands_for_nothing(const char *word)
{
    return strcmp(word, "-") == 0 || strcasecmp(word, "na") == 0 || strcasestr(word, "n/a");
}

static struct sensor read_line(char *line)
{
    struct sensor sensor = {.celsius = NAN, .max = NAN, .critical = NAN};
    double *values[] = {&sensor.celsius, &sensor.max, &sensor.critical}, number;
    char *colon = strrchr(line, ':'), *rest = NULL;
    size_t count = 0;

    if (colon) {
        *colon = '\0';
        add_to_name(&sensor, line);
        line = colon + 1;
    }
    for (char *word = strtok_r(line, SEPARATORS, &rest); word && count < COUNT_OF(values);
         word = strtok_r(NULL, SEPARATORS, &rest)) {
        if (read_number(word, &number)) {
            *values[count++] = number;
        } else if (stands_for_nothing(word)) {
            count++;
        } else if (count == 0 && !colon) {
            add_to_name(&sensor, sensor.name[0] ? " " : "");
            add_to_name(&sensor, word);
        }
    }
    sensor.state = isnan(sensor.celsius) ? SENSOR_UNREADABLE : SENSOR_USED;
    return sensor;
}

uint32_t sensor_lines_read(char *output, struct sensor *sensors)
{
    uint32_t count = 0;
    char *rest = NULL;

    for (char *line = strtok_r(output, "\r\n", &rest); line && count < MAX_SENSORS;
         line = strtok_r(NULL, "\r\n", &rest)) {
        struct sensor *sensor = &sensors[count++];

        *sensor = read_line(line);
        if (!sensor->name[0])
            snprintf(sensor->name, sizeof sensor->name, "line %u", count);
    }
    return count;
}
