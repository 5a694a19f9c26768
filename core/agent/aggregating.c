/* The agent's part in log aggregation: where an application's logs are to go, and starting the
 * process that puts them there (supervisor/aggregation). */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/internal.h"
#include "supervisor/aggregation/aggregation.h"
#include "supervisor/app_records.h"
#include "supervisor/fetch/webhdfs.h"

enum {
    BUCKETS = 10000
};

Wire__AggregationRecord *aggregation_prepare(struct aggregation_orders *orders,
                                             const struct task *task,
                                             const Wire__LaunchContext *context)
{
    const struct agent *agent = task->agent;
    const struct agent_settings *settings = &agent->settings;
    ProtobufCBinaryData packed = task->granted->log_aggregation;
    Wire__AggregationRecord *record = &orders->record;

    wire__aggregation_record__init(record);
    orders->wishes = message_unpack(&wire__log_aggregation__descriptor, packed.data, packed.len);

    const char *policy = orders->wishes ? orders->wishes->policy : NULL;

    if (!settings->aggregation.namenode || (policy && strstr(policy, ".NoneContainerLog")))
        return NULL;

    char *app = app_name(task->id.cluster_timestamp, task->id.app);

    record->version = AGGREGATION_RECORD_VERSION;
    record->user = task->granted->user;
    record->allow_root = settings->allow_root;
    record->namenode = (char *)settings->aggregation.namenode;
    record->authorities = (char *)settings->authorities;
    record->token = webhdfs_token(context->credentials, NULL);
    record->patience_ms = settings->hdfs_patience_ms;
    record->root = (char *)settings->aggregation.root;
    record->path = text_format("%s/%s/%s/%04d/%s/%s_%d", record->root, record->user,
                               settings->aggregation.bucket_folder, task->id.app % BUCKETS, app,
                               agent->id.host, agent->id.port);
    record->acls = context->acls;
    record->n_acls = context->n_acls;
    record->included = orders->wishes ? orders->wishes->included : NULL;
    record->excluded = orders->wishes ? orders->wishes->excluded : NULL;
    free(app);
    return record;
}

void aggregation_free(struct aggregation_orders *orders)
{
    free(orders->record.token);
    free(orders->record.path);
    message_free(orders->wishes);
}

static int run_process(const char *folder, struct error *err)
{
    char *arguments[] = {"heddle", AGGREGATION_COMMAND, (char *)folder, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2], status = -1;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, "%s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

    int failure = posix_spawn(&pid, "/proc/self/exe", &actions, NULL, arguments, environ);

    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure == 0)
        waitpid(pid, &status, 0); /* what it says fits in the pipe */
    *err = (struct error){""};
    if (status != 0 && read(ends[0], err->text, sizeof err->text - 1) <= 0)
        error_set(err, "the process that was to do it could not run, or was killed");
    close(ends[0]);
    return status == 0 ? 0 : -1;
}

int aggregation_perform(const char *folder, struct error *err)
{
    char *record = text_format("%s/" AGGREGATION_RECORD, folder);
    int result = access(record, F_OK) == 0 ? run_process(folder, err) : 0;

    free(record);
    return result;
}
