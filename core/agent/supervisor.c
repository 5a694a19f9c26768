#include "agent/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/custody.h"
#include "agent/process_tree.h"
#include "base/memory.h"

enum {
    NOBODY = 65534
};

struct account {
    uid_t uid;
    gid_t gid;
    char *name;
};

struct container {
    const Wire__Orders *orders;
    struct account account;
    int work, logs; /* directories */
    int output, errors;
    struct custody custody;
    Wire__Outcome outcome;
    struct error complaint;
};

static Wire__Orders *read_orders(void)
{
    uint32_t size;

    setvbuf(stdin, NULL, _IONBF, 0);
    if (fread(&size, sizeof size, 1, stdin) != 1)
        return NULL;

    uint8_t *bytes = memory_resize(NULL, size);
    Wire__Orders *orders =
        fread(bytes, 1, size, stdin) == size ? wire__orders__unpack(NULL, size, bytes) : NULL;

    free(bytes);
    return orders;
}

static struct account choose_account(const Wire__Orders *orders)
{
    if (geteuid() != 0)
        return (struct account){geteuid(), getegid(), NULL};

    const struct passwd *entry = getpwnam(orders->user);

    if (!entry || (entry->pw_uid == 0 && !orders->allow_root))
        entry = getpwnam("nobody");
    if (!entry)
        return (struct account){NOBODY, NOBODY, text_copy("nobody")};
    return (struct account){entry->pw_uid, entry->pw_gid, text_copy(entry->pw_name)};
}

static int give_to(int fd, const struct account *account)
{
    return fd >= 0 && account->name ? fchown(fd, account->uid, account->gid) : fd;
}

static int make_directory(const char *path)
{
    return mkdir(path, 0700) < 0 ? -1 : open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int make_file(int directory, const char *name, const struct account *account)
{
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

    return give_to(fd, account) < 0 ? -1 : fd;
}

static bool write_credentials(const struct container *container)
{
    const ProtobufCBinaryData *tokens = &container->orders->credentials;
    int fd = make_file(container->work, "container_tokens", &container->account);

    return fd >= 0 && write(fd, tokens->data, tokens->len) == (ssize_t)tokens->len &&
           close(fd) == 0;
}

/* The directories change hands last, so that nobody can meddle while they are filled. */
static int prepare(struct container *container, struct error *err)
{
    const Wire__Orders *orders = container->orders;
    const struct account *account = &container->account;

    if ((container->logs = make_directory(orders->log_directory)) < 0 ||
        flock(container->logs, LOCK_SH) < 0 ||
        (container->output = make_file(container->logs, "stdout", account)) < 0 ||
        (container->errors = make_file(container->logs, "stderr", account)) < 0 ||
        give_to(container->logs, account) < 0)
        return error_set(err, "cannot create %s: %s", orders->log_directory, strerror(errno));
    if ((container->work = make_directory(orders->work_directory)) < 0 ||
        (orders->has_credentials && !write_credentials(container)) ||
        give_to(container->work, account) < 0)
        return error_set(err, "cannot create %s: %s", orders->work_directory, strerror(errno));
    return 0;
}

static bool become(const struct account *account)
{
    return !account->name || (initgroups(account->name, account->gid) == 0 &&
                              setgid(account->gid) == 0 && setuid(account->uid) == 0);
}

static _Noreturn void execute(const struct container *container)
{
    const Wire__Orders *orders = container->orders;
    char **argv = NEW_ARRAY(char *, orders->n_argv + 1);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    pid_t supervisor = getppid();
    sigset_t no_signals;

    dup2(container->output, STDOUT_FILENO);
    dup2(container->errors, STDERR_FILENO);
    if (nothing < 0 || fchdir(container->work) < 0 || setsid() < 0 ||
        !become(&container->account)) {
        perror("heddle: cannot take on the container's account");
        _exit(EXIT_NOT_STARTED);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_NOT_STARTED);
    dup2(nothing, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, NULL);
    clearenv();
    for (size_t i = 0; i < orders->n_environment; i++)
        setenv(orders->environment[i]->name, orders->environment[i]->value, true);
    memcpy(argv, orders->argv, orders->n_argv * sizeof *argv);
    execvp(argv[0], argv);

    /* A search of PATH fails with EACCES if it merely passed a directory that is closed to us. */
    int cause = errno == EACCES && !strchr(argv[0], '/') ? ENOENT : errno;

    fprintf(stderr, "heddle: cannot run %s: %s\n", argv[0], strerror(cause));
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_STARTED);
}

/* Sets the outcome once the container has ended, or has to stop. */
static void watch(struct container *container, pid_t first, int signals)
{
    Wire__Outcome *outcome = &container->outcome;
    struct signalfd_siginfo signal;
    int status;
    pid_t ended;

    outcome->exit_code = EXIT_BY_SIGNAL + SIGTERM;
    while (custody_wait(&container->custody, signals, outcome) &&
           read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo == SIGCHLD) {
        while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
            if (ended != first)
                continue;
            outcome->exit_code =
                WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
            return;
        }
    }
}

static void run_and_wait(char *const argv[])
{
    pid_t pid;

    if (posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ) == 0)
        waitpid(pid, NULL, 0);
}

static void remove_directory(char *path)
{
    if (rmdir(path) == 0 || errno == ENOENT)
        return;
    if (geteuid() != 0)
        run_and_wait((char *[]){"chmod", "-fR", "u+rwX", "--", path, NULL});
    run_and_wait((char *[]){"rm", "-rf", "--one-file-system", "--", path, NULL});
}

static void supervise(struct container *container)
{
    sigset_t awaited;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int signals = signalfd(-1, &awaited, SFD_CLOEXEC);
    pid_t first = signals < 0 ? -1 : fork();

    if (first == 0)
        execute(container);
    if (first < 0) {
        error_set(&container->complaint, "cannot start a process: %s", strerror(errno));
        return;
    }
    watch(container, first, signals);
    process_tree_end(container->orders->grace_ms);
    futimens(container->logs, NULL);
}

int supervisor_main(void)
{
    Wire__Orders *orders = read_orders();

    if (!orders || orders->n_argv == 0)
        return EXIT_FAILURE;

    struct container container = {.orders = orders, .work = -1, .outcome = WIRE__OUTCOME__INIT};

    prctl(PR_SET_NAME, "heddle");
    container.outcome.exit_code = EXIT_NOT_STARTED;
    container.outcome.complaint = container.complaint.text;
    if (custody_begin(&container.custody, orders, &container.complaint) == 0) {
        container.account = choose_account(orders);
        if (prepare(&container, &container.complaint) == 0)
            supervise(&container);
    }
    if (container.work >= 0)
        remove_directory(orders->work_directory);
    container.complaint.text[MAX_COMPLAINT] = '\0';
    custody_end(&container.custody, &container.outcome);
    free(container.account.name);
    wire__orders__free_unpacked(orders, NULL);
    return EXIT_SUCCESS;
}
