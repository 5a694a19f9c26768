#include "agent/checks/disk_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"

enum {
    LOOKS_PER_SYNC = 15, /* only a sync reaches the hardware, but it is dear on a busy disk */
    BUSY_COLUMN = 10,    /* of a block device's stat file */
    AMPLE_INODES = 1000,
    MB = 1 << 20,
};

/* Returns 0 if it does not exist. */
static int64_t device_of(const char *directory, const char *within)
{
    char *path = text_format("%s/%s", directory, within);
    struct stat status;
    int64_t device = stat(path, &status) == 0 ? (int64_t)status.st_dev : 0;

    free(path);
    return device;
}

static bool is_mounted(const char *mount_point)
{
    int64_t device = device_of(mount_point, ".");

    return mount_point[0] == '\0' || (device != 0 && device != device_of(mount_point, ".."));
}

/* The root's is "". */
static char *mount_point_of(const char *directory)
{
    char *path = realpath(directory, NULL);

    while (path && !is_mounted(path))
        *strrchr(path, '/') = '\0';
    return path;
}

/* A directory is made only on a disk that is new. Made where a disk has gone from, it would fill
 * the one beneath. */
static bool is_in_place(struct disk_probe *probe)
{
    struct error unused;

    if (probe->mount_point && !is_mounted(probe->mount_point)) {
        probe->was_unmounted = true;
        return false;
    }
    if (!probe->mount_point || probe->was_unmounted ||
        device_of(probe->mount_point, ".") != probe->device)
        probe->cause = file_make_directory(probe->path, &unused) < 0 ? errno : 0;
    else if (probe->is_for_logs)
        mkdir(probe->path, 0755);

    int64_t device = device_of(probe->path, ".");

    if (device != 0 && device != probe->device) {
        free(probe->mount_point);
        probe->mount_point = mount_point_of(probe->path);
        probe->device = device;
    }
    probe->was_unmounted &= device == 0;
    return device != 0;
}

/* Returns 0, or an errno. */
static int try_writing(const struct disk_probe *probe)
{
    char *path = text_format("%s/.heddle-probe-XXXXXX", probe->path);
    int fd = mkostemp(path, O_CLOEXEC);
    bool syncs = probe->looks % LOOKS_PER_SYNC == 0;
    bool works =
        fd >= 0 && unlink(path) == 0 && write(fd, "", 1) == 1 && (!syncs || fdatasync(fd) == 0);
    int cause = works ? 0 : errno;

    if (fd >= 0)
        close(fd);
    free(path);
    return cause;
}

static void measure_load(struct disk_probe *probe)
{
    char name[64], line[256], *next = line;
    int64_t now = clock_now(), busy_ms = 0;

    snprintf(name, sizeof name, "dev/block/%u:%u/stat", major(probe->device), minor(probe->device));
    file_read_text(probe->settings->sysfs_root, name, line, sizeof line);
    for (int column = 1; column <= BUSY_COLUMN; column++)
        busy_ms = strtoll(next, &next, 10);
    if (probe->looked_at > 0 && now > probe->looked_at) {
        double share = (double)(busy_ms - probe->busy_ms) / (double)(now - probe->looked_at);

        probe->load = fmin(fmax(share, 0), 1);
    }
    probe->busy_ms = busy_ms;
    probe->looked_at = now;
}

/* Some file systems have no fixed number, and say 0. */
static bool lacks_inodes(const struct statvfs *space)
{
    return space->f_favail < AMPLE_INODES && space->f_favail < space->f_files / 10;
}

static bool is_short_of_space(struct disk_probe *probe, const struct statvfs *space)
{
    const struct disk_settings *settings = probe->settings;
    double used = space->f_blocks ? 1 - (double)space->f_bavail / (double)space->f_blocks : 0;

    probe->total_mb = (int64_t)(space->f_blocks * space->f_frsize / MB);
    probe->free_mb = (int64_t)(space->f_bavail * space->f_frsize / MB);
    return lacks_inodes(space) || probe->free_mb < settings->least_free_mb ||
           (used > settings->fullest && probe->free_mb < settings->ample_mb);
}

static enum disk_state examine(struct disk_probe *probe)
{
    struct statvfs space;

    if (!is_in_place(probe))
        return probe->cause == EROFS ? DISK_READ_ONLY : DISK_VANISHED;
    measure_load(probe);
    probe->cause = statvfs(probe->path, &space) < 0 ? errno : try_writing(probe);

    bool is_full = probe->cause == ENOSPC || probe->cause == EDQUOT;

    if (probe->cause == 0 || is_full)
        return is_short_of_space(probe, &space) || is_full ? DISK_FULL : DISK_GOOD;
    return probe->cause == EROFS ? DISK_READ_ONLY : DISK_FAILING;
}

void disk_probe_run(struct disk_probe *probe)
{
    probe->looks++;
    probe->cause = 0;
    probe->state = examine(probe);
}
