#include "supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "engine/engine.h"
#include "supervisor/confinement.h"
#include "supervisor/custody.h"
#include "supervisor/directories.h"
#include "supervisor/fetch/fetch.h"
#include "supervisor/process_tree.h"

/* The container that is in this process's care. */
struct ward {
    const Wire__Orders *orders;
    struct account account;
    struct directories directories;
    struct confinement confinement;
    struct custody custody;
    int signals;
    Wire__Outcome outcome;
    struct error *complaint; /* in memory that its children share */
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

/* The complaint tells the manager that this status is not the command's own. */
static _Noreturn void give_up(const struct ward *ward, int status)
{
    fprintf(stderr, "heddle: %s\n", ward->complaint->text);
    _exit(status);
}

static _Noreturn void execute(const struct ward *ward)
{
    const Wire__Orders *orders = ward->orders;
    char **argv = NEW_ARRAY(char *, orders->n_argv + 1);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    sigset_t no_signals;

    dup2(ward->directories.output, STDOUT_FILENO);
    dup2(ward->directories.errors, STDERR_FILENO);
    if (nothing < 0 || fchdir(ward->directories.work) < 0 || setsid() < 0 ||
        !cgroups_join(&ward->confinement.cgroups) || !account_become(&ward->account)) {
        error_set(ward->complaint, "cannot take on the container's account and limits: %s",
                  strerror(errno));
        give_up(ward, EXIT_NOT_STARTED);
    }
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

    error_set(ward->complaint, "cannot run %s: %s", argv[0], strerror(cause));
    give_up(ward, cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_STARTED);
}

static _Noreturn void fetch(const struct ward *ward)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(fetch_resources(ward->orders, &ward->account, ward->directories.work, ward->complaint));
}

/* Returns whether the process has ended, and then sets the outcome. */
static bool reap(struct ward *ward, pid_t awaited)
{
    int status;
    pid_t ended;

    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
        if (ended != awaited)
            continue;
        ward->outcome.exit_code =
            WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
        return true;
    }
    return false;
}

static bool is_over_a_limit(struct ward *ward, bool has_ended)
{
    struct confinement *confinement = &ward->confinement;
    int32_t exit_code =
        confinement->allowed ? confinement_check(confinement, has_ended, ward->complaint) : 0;

    if (exit_code != 0)
        ward->outcome.exit_code = exit_code;
    return exit_code != 0;
}

/* Sets the outcome. Returns true if the process ended by itself, and false if it has to stop. */
static bool watch(struct ward *ward, pid_t awaited)
{
    int64_t next_check = clock_now() + CONFINEMENT_CHECK_MS;
    struct signalfd_siginfo signal;

    ward->outcome.exit_code = EXIT_BY_SIGNAL + SIGTERM;
    for (;;) {
        enum custody_news news =
            custody_wait(&ward->custody, ward->signals, next_check, &ward->outcome);

        if (news == CUSTODY_STOP || (news == CUSTODY_TIME_UP && is_over_a_limit(ward, false)))
            return false;
        if (news == CUSTODY_TIME_UP)
            next_check = clock_now() + CONFINEMENT_CHECK_MS;
        else if (read(ward->signals, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGCHLD)
            return false;
        else if (reap(ward, awaited))
            return !is_over_a_limit(ward, true);
    }
}

static int32_t grace_ms(const struct ward *ward)
{
    const Wire__Orders *orders = ward->orders;
    int32_t exit_code = ward->outcome.exit_code;

    if (exit_code == EXIT_OVER_MEMORY || exit_code == EXIT_OVER_LIMIT)
        return 0;
    if (ward->custody.is_fenced && orders->fencing_grace_ms < orders->grace_ms)
        return orders->fencing_grace_ms;
    return orders->grace_ms;
}

/* Runs one step in a child, and leaves no process of it. Returns whether it ended by itself. */
static bool run(struct ward *ward, void (*step)(const struct ward *ward))
{
    pid_t child = ward->signals < 0 ? -1 : fork();

    if (child == 0)
        step(ward);
    if (child < 0) {
        ward->outcome.exit_code = EXIT_NOT_STARTED;
        error_set(ward->complaint, "cannot start a process: %s", strerror(errno));
        return false;
    }

    bool has_ended = watch(ward, child);

    process_tree_end(grace_ms(ward));
    return has_ended;
}

static bool has_fetched(struct ward *ward)
{
    if (!run(ward, fetch))
        return false;
    if (ward->outcome.exit_code != 0)
        ward->outcome.exit_code = EXIT_NOT_FETCHED;
    return ward->outcome.exit_code == 0;
}

static void supervise(struct ward *ward)
{
    const Wire__Orders *orders = ward->orders;
    struct directories *directories = &ward->directories;

    if (directories_create(directories, orders, &ward->account, ward->complaint) < 0 ||
        (orders->fetching && !has_fetched(ward)))
        return;
    ward->outcome.exit_code = EXIT_DISK_FAILED;
    if (directories_hand_over(directories, &ward->account, ward->complaint) < 0)
        return;
    confinement_begin(&ward->confinement, orders);
    run(ward, execute);
    cgroups_remove(&ward->confinement.cgroups);
}

static int catch_signals(void)
{
    sigset_t awaited;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    return signalfd(-1, &awaited, SFD_CLOEXEC);
}

static int keep(const Wire__Orders *orders)
{
    struct ward ward = {.orders = orders, .outcome = WIRE__OUTCOME__INIT};

    ward.complaint =
        mmap(NULL, sizeof(struct error), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ward.complaint == MAP_FAILED || orders->n_argv == 0)
        return EXIT_FAILURE;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ward.signals = catch_signals();
    ward.outcome.exit_code = EXIT_DISK_FAILED;
    ward.outcome.complaint = ward.complaint->text;
    if (custody_begin(&ward.custody, orders, ward.complaint) == 0) {
        ward.account = account_choose(orders);
        supervise(&ward);
        directories_remove(&ward.directories, orders);
    }
    ward.complaint->text[MAX_COMPLAINT] = '\0';
    custody_end(&ward.custody, &ward.outcome);
    free(ward.account.name);
    return EXIT_SUCCESS;
}

static int tidy(const Wire__Orders *orders)
{
    struct custody custody = {orders, .record = -1, .listener = -1, .lifeline = STDIN_FILENO};
    struct cgroups cgroups;

    close(CUSTODY_HOME_FD);
    cgroups_name(&cgroups, orders);
    cgroups_remove(&cgroups);
    process_tree_kill_strays(orders->container);
    for (size_t i = 0; i < orders->n_directories; i++)
        directory_remove(orders->directories[i]->path);
    custody_end(&custody, orders->after_tidying);
    return EXIT_SUCCESS;
}

int supervisor_main(void)
{
    Wire__Orders *orders = read_orders();

    if (!orders)
        return EXIT_FAILURE;
    return orders->after_tidying ? tidy(orders) : keep(orders);
}
