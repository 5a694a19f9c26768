#include "manager/history.h"

#include "base/memory.h"

enum {
    MAX_WHY = 500
};

void history_add(struct history *history, const struct container *container, int64_t now,
                 const char *why)
{
    struct past_container *past = &history->ring[history->count++ % HISTORY_LENGTH];
    const struct app *app = container->stake->app;

    free(past->user);
    free(past->queue);
    free(past->host);
    free(past->why);
    free(past->disk);
    *past = (struct past_container){
        .app = app->number,
        .attempt = app->attempt,
        .port = container->node->port,
        .exit_code = container->exit_code,
        .number = container->number,
        .memory = container->shape->size.of[MEMORY],
        .vcores = container->shape->size.of[VCORES],
        .started = container->started,
        .ended = now,
        .user = text_copy(app->user),
        .queue = text_copy(app->queue),
        .host = text_copy(container->node->host->name),
        .why = memory_copy(why, strnlen(why, MAX_WHY)),
    };
    if (container->disks)
        past->disk = text_copy(container->node->disks[container->first_disk].path);
}
