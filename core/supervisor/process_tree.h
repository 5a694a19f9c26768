/* process_tree.h - the descendants of a process that is a subreaper, and has SIGCHLD blocked. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

struct process_usage {
    int64_t threads;
    int64_t resident_kb; /* what several processes share is counted for each */
    int64_t cpu_ms;      /* of those that have ended too */
};

struct process_usage process_tree_count(void);

/* Their memory, with what they share divided among them, and without what caches files. It is
 * slow. */
int64_t process_tree_memory_kb(void);

/* Has them give way to other processes. */
void process_tree_demote(void);

/* Asks them to end, kills those that outstay the grace, and returns when none is left. */
void process_tree_end(int grace_ms);

/* Kills the processes of a container whose supervisor has died, knowing them by their variable
 * CONTAINER_ID. */
void process_tree_kill_strays(const char *container);
