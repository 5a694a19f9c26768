#include "bindings/recorder.h"

#include "base/memory.h"

static void record(struct engine_listener *self, struct container *container)
{
    struct recorder *recorder = (struct recorder *)self;

    if (recorder->count == recorder->capacity) {
        recorder->capacity = recorder->capacity * 2 + 64;
        recorder->entries =
            memory_resize(recorder->entries, recorder->capacity * sizeof *recorder->entries);
    }
    recorder->entries[recorder->count++] = (struct recorded){
        .app = container->app_number,
        .container = container->number,
        .request_id = container->key.request_id,
        .exit_code = container->exit_code,
        .ended = container->state >= CONTAINER_STOPPING,
    };
}

static void record_end(struct engine_listener *self, struct container *container, const char *why)
{
    (void)why;
    record(self, container);
}

static void ignore_node(struct engine_listener *self, struct node *node, const char *why)
{
    (void)self;
    (void)node;
    (void)why;
}

struct recorder *recorder_create(struct engine *engine)
{
    struct recorder *recorder = NEW(struct recorder);

    recorder->listener = (struct engine_listener){record, record_end, ignore_node};
    engine->listener = &recorder->listener;
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    free(recorder->entries);
    free(recorder);
}
