#include "supervisor/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "supervisor/script.h"

enum {
    AWAITING_AGGREGATION_SECONDS = 30 * 24 * 60 * 60
};

static int make_directory(const char *path)
{
    return mkdir(path, 0700) < 0 ? -1 : open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int make_file(int directory, const char *name, const struct account *account)
{
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

    return fd >= 0 && account_give(account, fd, "") ? fd : -1;
}

static bool write_credentials(int work, const Wire__Orders *orders, const struct account *account)
{
    const ProtobufCBinaryData *tokens = &orders->credentials;
    int fd = make_file(work, "container_tokens", account);

    return fd >= 0 && write(fd, tokens->data, tokens->len) == (ssize_t)tokens->len &&
           close(fd) == 0;
}

static bool write_script(int work, const Wire__Orders *orders, const struct account *account)
{
    FILE *script = fdopen(make_file(work, SCRIPT_NAME, account), "w");

    if (script)
        script_write(script, orders);
    return script && fclose(script) == 0;
}

/* Another container may have made it, or be doing so. So may anybody, if its parent is open. */
static bool share_directory(const Wire__WorkDirectory *wanted, const struct account *account)
{
    const char *path = wanted->of_app;

    mkdir(path, 0700);

    int directory = open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (directory < 0)
        return false;
    errno = EEXIST;

    bool is_given = fstat(directory, &status) == 0 && (status.st_mode & 077) == 0 &&
                    (status.st_uid == geteuid() || status.st_uid == account->uid) &&
                    account_give(account, directory, "");

    /* Under YARN a container works in $LOCAL_DIRS/$CONTAINER_ID. Here that is a link, since the
     * application could meddle with a directory of its own while it is filled. */
    if (is_given)
        symlinkat(wanted->path, directory, basename(wanted->path));
    close(directory);
    return is_given;
}

/* The disk may have been unmounted since the agent last looked. */
static bool is_on(int directory, int64_t device)
{
    struct stat status;

    errno = ENODEV;
    return device == 0 || (fstat(directory, &status) == 0 && (int64_t)status.st_dev == device);
}

static bool make_work(struct directories *directories, const Wire__Orders *orders,
                      const struct account *account)
{
    const Wire__WorkDirectory *wanted = orders->directories[directories->made];
    int directory = make_directory(wanted->path);

    if (directory < 0)
        return false;
    directories->made++;
    if (!is_on(directory, wanted->device) || (wanted->of_app && !share_directory(wanted, account)))
        return false;
    if (directories->made > 1)
        return account_give(account, directory, "") && close(directory) == 0;
    directories->work = directory;
    return (!orders->has_credentials || write_credentials(directory, orders, account)) &&
           (!orders->hadoop || write_script(directory, orders, account));
}

/* Each changes hands last, so that nobody can meddle while it is filled. */
int directories_create(struct directories *directories, const Wire__Orders *orders,
                       const struct account *account, struct error *err)
{
    *directories = (struct directories){.work = -1, .logs = -1};
    for (size_t i = 0; i < orders->n_directories; i++) {
        if (!make_work(directories, orders, account))
            return error_set(err, "cannot create %s: %s", orders->directories[i]->path,
                             strerror(errno));
    }
    if ((directories->logs = make_directory(orders->log_directory)) < 0 ||
        flock(directories->logs, LOCK_SH) < 0 ||
        (directories->output = make_file(directories->logs, "stdout", account)) < 0 ||
        (directories->errors = make_file(directories->logs, "stderr", account)) < 0 ||
        !account_give(account, directories->logs, ""))
        return error_set(err, "cannot create %s: %s", orders->log_directory, strerror(errno));
    return 0;
}

int directories_hand_over(const struct directories *directories, const struct account *account,
                          struct error *err)
{
    if (!account_give(account, directories->work, ""))
        return error_set(err, "cannot give it its directory: %s", strerror(errno));
    return 0;
}

static void remove_work(const Wire__WorkDirectory *made)
{
    int of_app = made->of_app ? open(made->of_app, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

    if (of_app >= 0) {
        unlinkat(of_app, basename(made->path), 0);
        close(of_app);
    }
    directory_remove(made->path);
}

/* Logs are deleted by their date, so those that have yet to be aggregated get a later one. */
void directories_remove(const struct directories *directories, const Wire__Orders *orders)
{
    struct timespec date = {time(NULL) + AWAITING_AGGREGATION_SECONDS, 0};

    if (directories->logs >= 0)
        futimens(directories->logs, orders->aggregation ? (struct timespec[]){date, date} : NULL);
    for (size_t i = 0; i < directories->made; i++)
        remove_work(orders->directories[i]);
}
