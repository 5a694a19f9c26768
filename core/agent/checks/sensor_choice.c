#include "agent/checks/sensor_choice.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "engine/engine.h"

/* A sensor's name is "chip/label". The better come first. */
enum rank {
    RANK_PROCESSOR,
    RANK_NEAR_PROCESSOR,
    RANK_UNKNOWN,
    RANK_IRRELEVANT
};

static const struct {
    const char *pattern;
    enum rank rank;
} RANKS[] = {
    {"@(coretemp|k8temp|k10temp|zenpower|x86_pkg_temp|*cpu*|soc[-_]*)/*", RANK_PROCESSOR},
    {"@(iwl*|*wifi*|*wlan*|*phy*|mt7[69]*|ath[0-9]*|brcm*|rtw*)/*", RANK_IRRELEVANT},
    {"@(mlx*|bnxt*|r8169*|ixgbe*|i350*|tg3*|be2net*|cxgb*|sfp*|enp*|eth*)/*", RANK_IRRELEVANT},
    {"@(nvme*|drivetemp|jc42|spd5118|pch_*|*bat*|*charger*|*psu*)/*", RANK_IRRELEVANT},
    {"@(*gpu*|nouveau|radeon|i915|xe)/*", RANK_IRRELEVANT},
    {"*/AUXTIN*", RANK_IRRELEVANT}, /* pins that are often wired to nothing */
    {"@(acpitz/*|*/*cpu*|*/PECI*)", RANK_NEAR_PROCESSOR},
};

/* No maker's limit is lower: this is what a register of zeros, or of ones, looks like. */
static const double LOWEST_LIMIT = 40;

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static enum rank rank_of(const char *name, struct texts chosen)
{
    for (int i = 0; i < chosen.count; i++) {
        if (matches(chosen.list[i], name))
            return RANK_PROCESSOR;
    }
    for (size_t i = 0; chosen.count == 0 && i < COUNT_OF(RANKS); i++) {
        if (matches(RANKS[i].pattern, name))
            return RANKS[i].rank;
    }
    return chosen.count == 0 ? RANK_UNKNOWN : RANK_IRRELEVANT;
}

bool sensor_chip_matters(const char *chip, struct texts chosen)
{
    char name[SENSOR_NAME_SIZE + 1];

    snprintf(name, sizeof name, "%s/", chip);
    return chosen.count > 0 || rank_of(name, chosen) != RANK_IRRELEVANT;
}

static double sensible(double limit)
{
    return limit >= LOWEST_LIMIT && engine_is_plausible(limit) ? limit : NAN;
}

void sensors_screen(struct sensor *sensors, uint32_t count)
{
    for (struct sensor *sensor = sensors; sensor < sensors + count; sensor++) {
        sensor->max = sensible(sensor->max);
        sensor->critical = sensible(sensor->critical);
        /* AMD's driver gives a fixed 70, which sound processors pass whenever they work. */
        if (matches("k10temp/*", sensor->name))
            sensor->max = NAN;
        if (sensor->state == SENSOR_USED && !engine_is_plausible(sensor->celsius))
            sensor->state = SENSOR_ABSURD;
    }
}

/* A thermal zone often repeats a processor's own sensor, without its limits. */
static void lend_limits(struct sensor *sensors, uint32_t count)
{
    const struct sensor *lender = sensors, *end = sensors + count;

    while (lender < end && (lender->state != SENSOR_USED || isnan(lender->critical)))
        lender++;
    for (struct sensor *sensor = sensors; lender < end && sensor < end; sensor++) {
        if (sensor->state == SENSOR_USED && isnan(sensor->max) && isnan(sensor->critical)) {
            sensor->max = lender->max;
            sensor->critical = lender->critical;
        }
    }
}

void sensors_choose(struct sensor *sensors, uint32_t count, struct texts chosen)
{
    enum rank ranks[MAX_SENSORS], best = RANK_UNKNOWN;

    sensors_screen(sensors, count);
    for (uint32_t i = 0; i < count; i++) {
        ranks[i] = rank_of(sensors[i].name, chosen);
        if (sensors[i].state == SENSOR_USED && ranks[i] < best)
            best = ranks[i];
    }
    for (uint32_t i = 0; i < count; i++) {
        if (ranks[i] == RANK_IRRELEVANT)
            sensors[i].state = SENSOR_IRRELEVANT;
        else if (sensors[i].state == SENSOR_USED && ranks[i] != best)
            sensors[i].state = SENSOR_SPARE;
    }
    if (chosen.count == 0)
        lend_limits(sensors, count);
}
