#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

void log_line(const char *level, const char *format, ...)
{
    char message[4096];
    char stamp[32];
    time_t now = time(NULL);
    struct tm local;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *c = message; *c; c++) {
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    }
    strftime(stamp, sizeof stamp, "%F %T", localtime_r(&now, &local));
    fprintf(stderr, "%s %s %s\n", stamp, level, message);
}
