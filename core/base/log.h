/* log.h - timestamped lines on standard error. */
#pragma once

/* Control characters become spaces, so that a user's text cannot forge a line. */
void log_line(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line("INFO", __VA_ARGS__)
#define log_warn(...) log_line("WARN", __VA_ARGS__)
