/* What the agent tells the manager about its machine. */
#include "agent/internal.h"
#include "base/clock.h"

enum {
    READINGS_APART_MS = 500, /* heartbeats come much closer while containers are ending */
    FIRST_LOOK_MS = 2000,    /* a check that is slower than this does not keep the node out */
};

static void on_disk_change(void *context)
{
    struct agent *agent = context;

    agent->readings_due = 0;
    if (agent->registered)
        agent_report_soon(agent);
}

void health_report_start(struct agent *agent)
{
    agent->started_at = clock_now();
    agent->sensors = sensors_start(&agent->settings.sensors);
    agent->health = health_start(&agent->settings.health);
    agent->attributes = attributes_start(&agent->settings.attributes);
    agent->disks = disks_start(&agent->settings.disks, agent->home.path, on_disk_change, agent);
}

static bool has_good_disk(const struct agent *agent)
{
    struct disk_place places[MAX_DISKS];

    for (uint32_t i = disks_list(agent->disks, places); i-- > 0;) {
        if (places[i].state == DISK_GOOD)
            return true;
    }
    return false;
}

bool health_report_is_ready(const struct agent *agent)
{
    bool knows_disks = disks_are_known(agent->disks);

    if (clock_now() - agent->started_at >= FIRST_LOOK_MS)
        return knows_disks || has_good_disk(agent);
    return knows_disks && sensors_are_known(agent->sensors) && health_is_known(agent->health);
}

struct health_report *health_report_add(struct agent *agent, Wire__HeartbeatRequest *request)
{
    struct health_report *report = memory_resize(NULL, sizeof *report);
    const char *complaint = health_complaint(agent->health);

    report->complaint = complaint ? text_copy(complaint) : disks_complaint(agent->disks);
    wire__node_health__init(&report->health);
    if (report->complaint) {
        report->health.healthy = false;
        report->health.report = report->complaint;
    }
    request->status->health = &report->health;
    request->attributes = attributes_latest(agent->attributes);
    if (clock_now() >= agent->readings_due || request->status->response_id == 0) {
        agent->readings_due = clock_now() + READINGS_APART_MS;
        sensors_measurements(agent->sensors, &report->measurements);
        disks_measurements(agent->disks, &report->measurements);
        request->readings = measurements_to_wire(&report->readings, &report->measurements);
    }
    return report;
}

void health_report_free(struct health_report *report)
{
    free(report->complaint);
    free(report);
}
