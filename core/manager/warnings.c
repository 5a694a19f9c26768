/* Telling a master which of its containers are to be preempted. */
#include "manager/internal.h"

enum {
    MAX_WARNINGS_PER_REPLY = 5000
};

struct notice_of_victim {
    Wire__Preemption__Victim victim;
    Wire__Preemption__Demand demand;
    Wire__ResourceRequest request;
    Wire__Priority priority;
    struct wire_id id;
    struct wire_resource size;
};

struct wire_warnings {
    Wire__Preemption message;
    Wire__Preemption__Contract contract;
    struct notice_of_victim notices[];
};

static void fill(struct notice_of_victim *notice, const struct manager *manager,
                 const struct container *container)
{
    wire__preemption__victim__init(&notice->victim);
    wire__preemption__demand__init(&notice->demand);
    wire__resource_request__init(&notice->request);
    wire__priority__init(&notice->priority);
    notice->victim.id = id_to_wire(&notice->id, container_id_of(container));
    notice->priority.value = (int32_t)container->key.priority;
    notice->request.priority = &notice->priority;
    notice->request.place = container->node->host->name;
    notice->request.size =
        resource_to_wire(&notice->size, &container->shape->size, &manager->engine->settings);
    notice->request.count = 1;
    notice->demand.request = &notice->request;
}

Wire__Preemption *warnings_to_wire(const struct manager *manager, const struct app *app)
{
    const struct warning *warning = app->warnings;
    size_t count = 0;

    for (; warning && count < MAX_WARNINGS_PER_REPLY; warning = warning->app_next)
        count++;
    if (count == 0)
        return NULL;

    struct wire_warnings *wire = memory_zeroed(1, sizeof *wire + count * sizeof *wire->notices);
    Wire__Preemption__Contract *contract = &wire->contract;

    wire__preemption__init(&wire->message);
    wire__preemption__contract__init(contract);
    wire->message.contract = contract;
    contract->victims = NEW_ARRAY(Wire__Preemption__Victim *, count);
    contract->demands = NEW_ARRAY(Wire__Preemption__Demand *, count);
    contract->n_victims = contract->n_demands = count;
    warning = app->warnings;
    for (size_t i = 0; i < count; i++, warning = warning->app_next) {
        fill(&wire->notices[i], manager, warning->container);
        contract->victims[i] = &wire->notices[i].victim;
        contract->demands[i] = &wire->notices[i].demand;
    }
    return &wire->message;
}

void warnings_free(Wire__Preemption *message)
{
    if (!message)
        return;
    free(message->contract->victims);
    free(message->contract->demands);
    free(message);
}
