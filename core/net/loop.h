/* loop.h - the one event loop that a daemon has, and the signals that reach it. */
#pragma once
#include <stdbool.h>

enum loop_signal {
    LOOP_NO_SIGNAL,
    LOOP_STOP,
    LOOP_RELOAD
};

/* Takes over SIGTERM, SIGINT and SIGHUP, and lets the process open all the files it may. */
void loop_prepare(void);

/* Runs the callbacks that are ready; with `wait`, sleeps until there is one. */
void loop_turn(bool wait);

/* Keeps the current turn from sleeping. */
void loop_wake(void);

/* As if SIGTERM had come. */
void loop_stop(void);

/* Returns each signal once. */
enum loop_signal loop_take_signal(void);
