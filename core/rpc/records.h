/* records.h - the engine's values as wire records, and back. The `wire_` structs hold a message
 * together with the parts it points to, so they must stay where they were filled in. */
#pragma once
#include "engine/engine.h"
#include "records.pb-c.h"

struct wire_id {
    Wire__ContainerId container;
    Wire__AttemptId attempt;
    Wire__AppId app;
};

struct wire_resource {
    Wire__Resource message;
    Wire__Amount amounts[RESOURCE_KINDS];
    Wire__Amount *pointers[RESOURCE_KINDS];
};

struct container_id id_from_wire(const Wire__ContainerId *id);
Wire__ContainerId *id_to_wire(struct wire_id *wire, struct container_id id);

/* "container_1767614400000_0007_01_000002". The caller frees it. */
char *container_name(struct container_id id);

/* "application_1767614400000_0007", likewise. */
char *app_name(int64_t cluster_timestamp, int32_t number);

Wire__Resource *resource_to_wire(struct wire_resource *wire, const struct resources *resources,
                                 const struct engine_settings *settings);

/* Reads every resource that the settings know. Returns 0, or -1 with err set if the message also
 * has some of one that they do not, or has units that make no sense. */
int resource_from_wire(struct resources *resources, const Wire__Resource *wire,
                       const struct engine_settings *settings, struct error *err);
