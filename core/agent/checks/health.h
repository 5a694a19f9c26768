/* health.h - the operator's health scripts. As in YARN, one finds fault by printing a line that
 * starts with ERROR, or by overrunning; its exit status does not count. */
#pragma once
#include "agent/checks/settings.h"

struct health;

/* It joins the event loop, and lasts as long as the process. */
struct health *health_start(const struct health_settings *settings);

/* Whether every script has had its first say. */
bool health_is_known(const struct health *health);

/* NULL if no script finds fault. */
const char *health_complaint(const struct health *health);
