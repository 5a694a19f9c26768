#include "agent/process_tree.h"

#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    RECHECK_MS = 20
};

/* Reads "PID (NAME) STATE PARENT ...", where the name may itself hold spaces and brackets. */
static bool is_own_child(const char *stat_path, pid_t *pid)
{
    FILE *file = fopen(stat_path, "re");
    char line[512] = "";

    if (!file)
        return false;

    size_t size = fread(line, 1, sizeof line - 1, file);
    const char *name_end = memrchr(line, ')', size);

    fclose(file);
    *pid = (pid_t)strtol(line, NULL, 10);
    return name_end && strlen(name_end) > strlen(") S ") &&
           strtol(name_end + strlen(") S "), NULL, 10) == getpid();
}

/* Only children and their groups are signalled: until a child is reaped, its id cannot pass to a
 * stranger. Their own children become ours as they die. */
static void signal_children(int signal)
{
    glob_t processes;
    pid_t pid;

    if (glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &processes) != 0)
        return;
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        if (!is_own_child(processes.gl_pathv[i], &pid))
            continue;

        pid_t group = getpgid(pid);

        kill(group > 0 && group != getpgrp() ? -group : pid, signal);
    }
    globfree(&processes);
}

/* Returns whether any child is left. */
static bool reap(void)
{
    pid_t ended;

    do
        ended = waitpid(-1, NULL, WNOHANG);
    while (ended > 0);
    return ended == 0;
}

static void await_a_death(void)
{
    sigset_t death;

    sigemptyset(&death);
    sigaddset(&death, SIGCHLD);
    sigtimedwait(&death, NULL, &(struct timespec){.tv_nsec = RECHECK_MS * 1000000L});
}

void process_tree_end(int grace_ms)
{
    int64_t deadline = clock_now() + grace_ms;

    if (reap())
        signal_children(SIGTERM);
    while (reap()) {
        if (clock_now() >= deadline)
            signal_children(SIGKILL);
        await_a_death();
    }
}
