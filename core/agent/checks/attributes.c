#include "agent/checks/attributes.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "agent/checks/command.h"
#include "base/log.h"
#include "base/memory.h"

#define PREFIX "NODE_ATTRIBUTE:"

enum {
    MOST_ATTRIBUTES = 100
};

struct attributes {
    uv_timer_t timer;
    struct health_script script;
    char *output; /* which the rest point into */
    bool has_complained;
    Wire__NodeAttributes message;
    Wire__NodeAttribute each[MOST_ATTRIBUTES], *pointers[MOST_ATTRIBUTES];
    Wire__NodeAttribute__Key keys[MOST_ATTRIBUTES];
};

/* Returns false if the line is malformed, or one too many. */
static bool take_line(struct attributes *attributes, char *line)
{
    size_t index = attributes->message.n_list;
    char *name = strsep(&line, ",");

    strsep(&line, ","); /* its type, of which YARN has only one */
    if (!line || !name[0] || index == MOST_ATTRIBUTES)
        return false;
    wire__node_attribute__init(&attributes->each[index]);
    wire__node_attribute__key__init(&attributes->keys[index]);
    attributes->keys[index].name = name;
    attributes->each[index].key = &attributes->keys[index];
    attributes->each[index].value = line;
    attributes->pointers[attributes->message.n_list++] = &attributes->each[index];
    return true;
}

static void run(uv_timer_t *timer);

static void run_later(struct attributes *attributes)
{
    if (attributes->script.interval_ms > 0)
        uv_timer_start(&attributes->timer, run, (uint64_t)attributes->script.interval_ms, 0);
}

/* A script that hangs leaves no attribute, so that no policy goes by a stale one. */
static void on_output(void *context, const struct command_result *result)
{
    struct attributes *attributes = context;
    bool is_sound = !result->timed_out;
    char *rest = NULL;

    free(attributes->output);
    attributes->output = text_copy(result->timed_out ? "" : result->output);
    attributes->message.n_list = 0;
    for (char *line = strtok_r(attributes->output, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        if (strncmp(line, PREFIX, strlen(PREFIX)) == 0)
            is_sound &= take_line(attributes, line + strlen(PREFIX));
    }
    if (!is_sound && !attributes->has_complained)
        log_warn("the script of attributes has to print at most %d lines of " PREFIX
                 "NAME,STRING,VALUE, and end in time",
                 MOST_ATTRIBUTES);
    attributes->has_complained = !is_sound;
    run_later(attributes);
}

static void run(uv_timer_t *timer)
{
    struct attributes *attributes = (struct attributes *)timer;

    if (!command_run(attributes->script.command, attributes->script.timeout_ms, on_output,
                     attributes))
        run_later(attributes);
}

struct attributes *attributes_start(const struct health_script *script)
{
    if (!script->command)
        return NULL;

    struct attributes *attributes = NEW(struct attributes);

    attributes->script = *script;
    wire__node_attributes__init(&attributes->message);
    attributes->message.list = attributes->pointers;
    uv_timer_init(uv_default_loop(), &attributes->timer);
    run(&attributes->timer);
    return attributes;
}

Wire__NodeAttributes *attributes_latest(struct attributes *attributes)
{
    return attributes ? &attributes->message : NULL;
}
