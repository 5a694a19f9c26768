#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

struct file_status file_status(const char *path)
{
    struct file_status result = {.type = FILE_OTHER};
    struct stat status;

    if (stat(path, &status) < 0)
        return (struct file_status){.type = errno == ENOENT ? FILE_ABSENT : FILE_OTHER};
    if (S_ISREG(status.st_mode))
        result.type = FILE_REGULAR;
    if (S_ISDIR(status.st_mode))
        result.type = FILE_DIRECTORY;
    result.open_to_all = status.st_mode & (S_IROTH | S_IWOTH);
    result.size = status.st_size;
    result.changed_ns = status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
    return result;
}

char *file_list(const char *directory, struct error *err)
{
    DIR *entries = opendir(directory);
    const struct dirent *entry;
    char *names = NULL;
    size_t size;

    if (!entries) {
        error_set(err, "%s: %s", directory, strerror(errno));
        return NULL;
    }

    FILE *stream = open_memstream(&names, &size);

    while ((entry = readdir(entries)))
        fprintf(stream, "%s/", entry->d_name);
    fclose(stream);
    closedir(entries);
    return names;
}

int file_make_directory(const char *path, struct error *err)
{
    char *partial = text_format("%s/", path);
    int result = 0;

    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0755) < 0 && file_status(partial).type != FILE_DIRECTORY) {
            result = error_set(err, "cannot create %s: %s", partial, strerror(errno));
            break;
        }
        *slash = '/';
    }
    free(partial);
    return result;
}
