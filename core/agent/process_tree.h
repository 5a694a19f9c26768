/* process_tree.h - ends every descendant of a subreaper. SIGCHLD must be blocked. */
#pragma once

/* Sends SIGTERM, waits up to `grace_ms`, then sends SIGKILL until no descendant is left. */
void process_tree_end(int grace_ms);
