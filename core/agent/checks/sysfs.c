/* The kernel's two kinds of thermometer, as Documentation/hwmon/sysfs-interface.rst and
 * Documentation/ABI/testing/sysfs-class-thermal lay them out. Values are thousandths of a degree.
 */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/checks/sensor_choice.h"
#include "agent/checks/sensor_sources.h"
#include "base/files.h"
#include "base/memory.h"

enum {
    WORD_SIZE = 31, /* two of them and a slash are a sensor's name */
    FILE_NAME_SIZE = 64,
};

/* Unlike the pattern, the directory may have any characters. */
static void find(const char *directory, const char *pattern, glob_t *found)
{
    char *whole = NEW_ARRAY(char, 2 * strlen(directory) + strlen(pattern) + 2), *end = whole;

    for (const char *letter = directory; *letter; letter++) {
        if (strchr("*?[]{}\\", *letter))
            *end++ = '\\';
        *end++ = *letter;
    }
    *end++ = '/';
    memcpy(end, pattern, strlen(pattern) + 1);
    glob(whole, GLOB_BRACE, NULL, found);
    free(whole);
}

void sysfs_find_chips(const char *root, glob_t *chips)
{
    *chips = (glob_t){0};
    find(root, "class/{hwmon/hwmon,thermal/thermal_zone}[0-9]*", chips);
}

/* Names go into tables and JSON, so they are kept to plain characters. */
static bool read_word(const char *directory, const char *name, char word[WORD_SIZE])
{
    file_read_text(directory, name, word, WORD_SIZE);
    word[strcspn(word, "\r\n")] = '\0';
    for (char *letter = word; *letter; letter++) {
        if (!isascii(*letter) || !isprint(*letter) || *letter == '/')
            *letter = '_';
    }
    return word[0] != '\0';
}

static double read_degrees(const char *directory, const char *name)
{
    char word[WORD_SIZE], *end;

    read_word(directory, name, word);

    double thousandths = (double)strtoll(word, &end, 10);

    return end != word && end[strspn(end, " ")] == '\0' ? thousandths / 1000 : NAN;
}

/* The name of the file that goes with one such as temp1_input, but has another ending. */
static const char *sibling(const char *path, const char *ending, char name[FILE_NAME_SIZE])
{
    const char *start = strrchr(path, '/') + 1;

    snprintf(name, FILE_NAME_SIZE, "%.*s%s", (int)(strrchr(start, '_') - start), start, ending);
    return name;
}

static struct sensor unread(const char *chip_name, const char *label)
{
    struct sensor sensor = {
        .state = SENSOR_UNREADABLE, .celsius = NAN, .max = NAN, .critical = NAN};

    snprintf(sensor.name, sizeof sensor.name, "%.30s/%.30s", chip_name, label);
    return sensor;
}

static void take_reading(struct sensor *sensor, double celsius)
{
    sensor->celsius = celsius;
    sensor->state = isnan(celsius) ? SENSOR_UNREADABLE : SENSOR_USED;
}

static struct sensor read_channel(const char *input, const char *chip_name, bool matters)
{
    char *directory = memory_copy(input, (size_t)(strrchr(input, '/') - input));
    char name[FILE_NAME_SIZE], label[WORD_SIZE];
    bool has_label = read_word(directory, sibling(input, "_label", name), label);
    struct sensor sensor = unread(chip_name, has_label ? label : sibling(input, "", name));

    if (matters && file_read_number(directory, sibling(input, "_fault", name), "") != 1) {
        take_reading(&sensor, read_degrees(directory, sibling(input, "_input", name)));
        sensor.max = read_degrees(directory, sibling(input, "_max", name));
        sensor.critical = read_degrees(directory, sibling(input, "_crit", name));
    }
    free(directory);
    return sensor;
}

/* Older drivers keep their files one level down. */
static uint32_t read_hwmon(const char *chip, struct texts chosen, struct sensor *sensors)
{
    char chip_name[WORD_SIZE];
    glob_t inputs = {0};
    uint32_t count = 0;

    if (!read_word(chip, "name", chip_name) && !read_word(chip, "device/name", chip_name))
        snprintf(chip_name, sizeof chip_name, "%s", strrchr(chip, '/') + 1);
    find(chip, "{,device/}temp[0-9]*_input", &inputs);

    bool matters = sensor_chip_matters(chip_name, chosen);

    for (; count < inputs.gl_pathc && count < MAX_SENSORS; count++)
        sensors[count] = read_channel(inputs.gl_pathv[count], chip_name, matters);
    globfree(&inputs);
    return count;
}

static void read_trip_points(const char *zone, struct sensor *sensor)
{
    char name[FILE_NAME_SIZE], type[WORD_SIZE];
    glob_t points = {0};

    find(zone, "trip_point_[0-9]*_type", &points);
    for (size_t i = 0; i < points.gl_pathc; i++) {
        double degrees = read_degrees(zone, sibling(points.gl_pathv[i], "_temp", name));

        read_word(zone, sibling(points.gl_pathv[i], "_type", name), type);
        if (degrees > 0 && strcmp(type, "critical") == 0)
            sensor->critical = fmin(sensor->critical, degrees);
        else if (degrees > 0 && (strcmp(type, "passive") == 0 || strcmp(type, "hot") == 0))
            sensor->max = fmin(sensor->max, degrees);
    }
    globfree(&points);
}

uint32_t sysfs_read_chip(const char *chip, struct texts chosen, struct sensor *sensors)
{
    const char *directory_name = strrchr(chip, '/') + 1;
    char type[WORD_SIZE];

    if (strstr(directory_name, "hwmon"))
        return read_hwmon(chip, chosen, sensors);
    read_word(chip, "type", type);
    sensors[0] = unread(type, directory_name);
    if (sensor_chip_matters(type, chosen)) {
        take_reading(&sensors[0], read_degrees(chip, "temp"));
        read_trip_points(chip, &sensors[0]);
    }
    return 1;
}
