#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/log.h"
#include "base/memory.h"
#include "seams.h"

static struct effect *effects, *taken;

void effect_post(struct effect effect)
{
    struct effect *posted = NEW(struct effect);

    *posted = effect;
    posted->name = text_copy(effect.name ? effect.name : "");
    posted->bytes = memory_copy(effect.bytes, effect.size);
    DL_APPEND(effects, posted);
}

const struct effect *effect_take(void)
{
    if (taken) {
        free((void *)taken->name);
        free((void *)taken->bytes);
        free(taken);
    }
    taken = effects;
    if (taken)
        DL_DELETE(effects, taken);
    return taken;
}

void log_line(const char *level, const char *format, ...)
{
    char line[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    effect_post((struct effect){"log", .name = level, .bytes = line, .size = strlen(line)});
}

/* A daemon that crashes frees nothing. */
int __lsan_is_turned_off(void)
{
    return 1;
}
