/* The agent's home: a directory that has the port it last listened on, and a record and a socket
 * for each container (recovery.h). Several agents may share a state directory, so each takes the
 * first home for its address that no other has locked. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/internal.h"
#include "base/files.h"

enum {
    MAX_HOMES = 1000,
    PORT_SIZE = 6 /* five digits and a newline */
};

/* Returns false, with errno set, if the home is not to be had. */
static bool claim(struct home *home, const char *path)
{
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return false;
    home->directory = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (home->directory < 0)
        return false;
    home->port_file =
        openat(home->directory, "port", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (home->port_file >= 0 && lockf(home->port_file, F_TLOCK, 0) == 0)
        return true;
    if (home->port_file >= 0)
        close(home->port_file);
    close(home->directory);
    return false;
}

int home_open(struct home *home, const struct agent_settings *settings, struct error *err)
{
    char port[PORT_SIZE + 1] = "";
    bool claimed = false;

    if (file_make_directory(settings->state_directory, err) < 0)
        return -1;
    for (int number = 1; !claimed && number <= MAX_HOMES; number++) {
        free(home->path);
        home->path = text_format("%s/agent-%s-%d-%d", settings->state_directory, settings->host,
                                 settings->listen.port, number);
        claimed = claim(home, home->path);
    }
    /* The last agent's supervisors share its lock on the directory until each has its record. */
    if (!claimed || flock(home->directory, LOCK_EX) < 0 ||
        pread(home->port_file, port, PORT_SIZE, 0) < 0)
        return error_set(err, "the agent cannot keep its records in %s: %s",
                         settings->state_directory, strerror(errno));
    home->last_port = (uint16_t)strtoul(port, NULL, 10);
    return 0;
}

int home_note_port(const struct home *home, int32_t port, struct error *err)
{
    if (dprintf(home->port_file, "%05d\n", port) < 0)
        return error_set(err, "the agent cannot keep its records: %s", strerror(errno));
    return 0;
}
