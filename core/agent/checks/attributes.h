/* attributes.h - the node's attributes, from an operator's script. As in YARN, it prints a line for
 * each: NODE_ATTRIBUTE:NAME,STRING,VALUE. */
#pragma once
#include "agent/checks/settings.h"
#include "tracker.pb-c.h"

struct attributes;

/* It joins the event loop, and lasts as long as the process. Returns NULL if there is no script. */
struct attributes *attributes_start(const struct health_script *script);

/* Accepts NULL, and then returns that. They last until the loop's next turn. */
Wire__NodeAttributes *attributes_latest(struct attributes *attributes);
