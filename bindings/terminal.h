/* terminal.h - line editing for the REPL, keys for `top`, and Ctrl-C for the commands that wait. */
#pragma once
#include <stdbool.h>

/* Returns the completions of a word, one to a line. */
typedef const char *completer(const char *word);

/* `history_path` may be NULL. */
void terminal_open(const char *history_path, completer *complete);

/* Returns NULL at the end of input, and an empty line after Ctrl-C. The caller frees the line. */
char *terminal_read_line(const char *prompt);

/* In rows; 24 if it is not known. */
int terminal_height(void);

/* Has keys arrive as they are pressed, and not be shown; or puts the terminal back as it was. */
void terminal_read_keys(bool at_once);

/* Returns -1 if the time passes or a signal comes first. */
int terminal_await_key(int milliseconds);

/* After this, SIGINT, SIGTERM and SIGPIPE only set a flag. */
void terminal_catch_interrupts(void);
bool terminal_was_interrupted(void);
