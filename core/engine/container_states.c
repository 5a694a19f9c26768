/* A container's life, as one table. Every change of its state is made here. */
#include "engine/internal.h"

/* Nothing leads back to CONTAINER_NEW, so that marks what cannot happen. */
static const enum container_state TRANSITIONS[CONTAINER_STATES][CONTAINER_EVENTS] = {
    [CONTAINER_NEW] = {[ON_ALLOCATE] = CONTAINER_ALLOCATED},
    [CONTAINER_ALLOCATED] =
        {
            [ON_ACQUIRE] = CONTAINER_ACQUIRED,
            [ON_REPORT] = CONTAINER_RUNNING,
            [ON_STOP] = CONTAINER_COMPLETED, /* without its token, nobody can have started it */
            [ON_FINISH] = CONTAINER_COMPLETED,
        },
    [CONTAINER_ACQUIRED] =
        {
            [ON_ACQUIRE] = CONTAINER_ACQUIRED,
            [ON_REPORT] = CONTAINER_RUNNING,
            [ON_STOP] = CONTAINER_STOPPING,
            [ON_FINISH] = CONTAINER_COMPLETED,
        },
    [CONTAINER_RUNNING] =
        {
            [ON_ACQUIRE] = CONTAINER_RUNNING,
            [ON_REPORT] = CONTAINER_RUNNING,
            [ON_STOP] = CONTAINER_STOPPING,
            [ON_FINISH] = CONTAINER_COMPLETED,
        },
    [CONTAINER_STOPPING] = {[ON_FINISH] = CONTAINER_COMPLETED},
};

void container_transition(uint8_t *state, enum container_event event)
{
    enum container_state next = TRANSITIONS[*state][event];

    /* Only a bug gets here: a live container takes any event that a node or a master can cause. */
    if (next == CONTAINER_NEW)
        abort();
    *state = next;
}

void engine_mark_acquired(struct container *container)
{
    container_transition(&container->state, ON_ACQUIRE);
}

void engine_mark_running(struct container *container)
{
    container_transition(&container->state, ON_REPORT);
}
