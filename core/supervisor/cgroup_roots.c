#include "supervisor/cgroup_roots.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

/* In version 2, a cgroup with processes of its own cannot limit its children. */
#define AGENT_LEAF "/heddle-agent"

enum {
    LINE_SIZE = 8192
};

bool cgroup_write(const char *cgroup, const char *file, const char *format, ...)
{
    char *path = text_format("%s/%s", cgroup, file);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    va_list arguments;

    free(path);
    if (fd < 0)
        return false;
    va_start(arguments, format);

    bool written = vdprintf(fd, format, arguments) > 0;

    va_end(arguments);
    close(fd);
    return written;
}

static bool lists(const char *list, const char *word, char separator)
{
    char *haystack = text_format("%c%s%c", separator, list, separator);
    char *needle = text_format("%c%s%c", separator, word, separator);
    bool found = strstr(haystack, needle) != NULL;

    free(haystack);
    free(needle);
    return found;
}

/* Lines are "NUMBER:CONTROLLERS:PATH". Version 2 has "" for its controllers. */
static char *own_path(const char *controller)
{
    char text[LINE_SIZE], *rest = NULL;

    file_read_text("/proc/self", "cgroup", text, sizeof text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        strsep(&line, ":");

        const char *controllers = strsep(&line, ":");

        if (line && lists(controllers, controller, ','))
            return text_copy(line);
    }
    return NULL;
}

/* Reads a line of mountinfo. A mount may show only part of a hierarchy, as inside Docker. */
static char *directory_in_mount(const char *line, const char *controller, const char *path)
{
    char root[LINE_SIZE], point[LINE_SIZE], type[LINE_SIZE], options[LINE_SIZE];
    const char *tail = strstr(line, " - ");

    if (!tail || sscanf(line, "%*s %*s %*s %8191s %8191s", root, point) != 2 ||
        sscanf(tail, " - %8191s %*s %8191s", type, options) != 2)
        return NULL;

    bool fits = controller[0] ? strcmp(type, "cgroup") == 0 && lists(options, controller, ',')
                              : strcmp(type, "cgroup2") == 0;
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);

    return fits && strncmp(path, root, hidden) == 0 ? text_format("%s%s", point, path + hidden)
                                                    : NULL;
}

/* Returns NULL unless cgroups can be made in it. */
static char *find_directory(const char *controller, const char *within)
{
    char *path = within[0] == '/' ? text_copy(within) : own_path(controller);
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char line[LINE_SIZE], *directory = NULL;
    struct error unused;

    while (path && mounts && !directory && fgets(line, sizeof line, mounts))
        directory = directory_in_mount(line, controller, path);
    if (mounts)
        fclose(mounts);
    free(path);
    if (directory && file_make_directory(directory, &unused) == 0 && access(directory, W_OK) == 0)
        return directory;
    free(directory);
    return NULL;
}

static bool enable(const char *directory, const char *controller)
{
    return cgroup_write(directory, "cgroup.subtree_control", "+%s", controller);
}

/* Steps back if that does not help, because other processes share the cgroup. */
static bool enable_from_beneath(const char *directory, const char *controller)
{
    char *leaf = text_format("%s" AGENT_LEAF, directory);

    mkdir(leaf, 0755);

    bool moved = cgroup_write(leaf, "cgroup.procs", "0");
    bool enabled = moved && enable(directory, controller);

    if (!enabled) {
        cgroup_write(directory, "cgroup.procs", "0");
        rmdir(leaf);
    }
    free(leaf);
    return enabled;
}

static void find_unified(const char *within, Wire__Cgroups *roots)
{
    char *directory = find_directory("", within);
    char *last = directory ? strrchr(directory, '/') : NULL;

    if (last && strcmp(last, AGENT_LEAF) == 0)
        *last = '\0';

    /* Memory decides: the kernel lets the other two be enabled where they would be of no use. */
    roots->unified =
        directory && (enable(directory, "memory") || (errno == EBUSY && within[0] != '/' &&
                                                      enable_from_beneath(directory, "memory")));
    if (!roots->unified) {
        free(directory);
        return;
    }
    roots->memory = roots->devices = directory;
    roots->cpu = enable(directory, "cpu") ? directory : NULL;
    roots->pids = enable(directory, "pids") ? directory : NULL;
}

void cgroups_find(const char *within, Wire__Cgroups *roots)
{
    wire__cgroups__init(roots);
    if (strcmp(within, "off") == 0)
        return;
    roots->memory = find_directory("memory", within);
    roots->cpu = find_directory("cpu", within);
    roots->pids = find_directory("pids", within);
    if (!roots->memory && !roots->cpu && !roots->pids)
        find_unified(within, roots);
    else
        roots->devices = find_directory("devices", within);
}
