/* Applications that leave something here until the manager says that they are over. Each of
 * Hadoop's has a directory on every disk that its containers have had, from which reducers fetch.
 * Any may have logs to be aggregated. */
#include "agent/internal.h"
#include "base/files.h"
#include "base/log.h"
#include "net/worker.h"
#include "supervisor/app_records.h"

enum {
    MAX_BEING_REMOVED = 16
};

struct hosted_app {
    struct agent *agent;
    char *name;
    Wire__AppId id;
    bool is_over;
    char *folder;
    char *failure; /* to aggregate its logs */
    char **doomed; /* the paths that are being removed, and then NULL */
    UT_hash_handle hh;
};

static struct hosted_app *find(const struct agent *agent, const Wire__AppId *id)
{
    char *name = app_name(id->cluster_timestamp, id->number);
    struct hosted_app *app;

    HASH_FIND_STR(agent->apps, name, app);
    free(name);
    return app;
}

int apps_host(struct agent *agent, const Wire__AppId *id, struct error *err)
{
    struct hosted_app *app = find(agent, id);

    if (app)
        return app->is_over ? error_set(err, "its application is over") : 0;
    app = NEW(struct hosted_app);
    app->agent = agent;
    app->name = app_name(id->cluster_timestamp, id->number);
    wire__app_id__init(&app->id);
    app->id.cluster_timestamp = id->cluster_timestamp;
    app->id.number = id->number;
    HASH_ADD_KEYPTR(hh, agent->apps, app->name, strlen(app->name), app);
    return 0;
}

int apps_adopt(struct agent *agent, const char *name, struct error *err)
{
    Wire__AppRecord *record = app_record_read(agent->home.directory, name);
    Wire__AppId id = WIRE__APP_ID__INIT;
    char *rest = strchr(name, '_');
    struct error why;
    int result;

    /* Even without a record, its files have to go some day. */
    id.cluster_timestamp = strtoll(rest + 1, &rest, 10);
    id.number = *rest ? (int32_t)strtol(rest + 1, NULL, 10) : 0;
    if (record && record->version > APP_RECORD_VERSION)
        result = error_set(err, "the record of %s is of version %d, from a later Heddle", name,
                           record->version);
    else
        result = apps_host(agent, &id, err);
    if (result == 0 && record && record->has_shuffle_port &&
        shuffle_start(&agent->shuffle, record->shuffle_port, &why) < 0)
        log_warn("the maps of %s will have to run again: %s", name, why.text);
    message_free(record);
    return result;
}

Wire__AppId **apps_list(const struct agent *agent, size_t *count)
{
    Wire__AppId **ids = NEW_ARRAY(Wire__AppId *, HASH_COUNT(agent->apps));

    *count = 0;
    for (struct hosted_app *app = agent->apps; app; app = app->hh.next) {
        if (!app->doomed)
            ids[(*count)++] = &app->id;
    }
    return ids;
}

static void remove_on_worker(void *context)
{
    struct hosted_app *app = context;
    struct error why;

    if (aggregation_perform(app->folder, &why) < 0)
        app->failure = text_copy(why.text);
    for (char **path = app->doomed; *path; path++)
        directory_remove(*path);
}

static void on_removed(void *context)
{
    struct hosted_app *app = context;

    if (app->failure)
        log_warn("the logs of %s are not aggregated: %s", app->name, app->failure);
    app->agent->apps_being_removed--;
    for (char **path = app->doomed; *path; path++)
        free(*path);
    HASH_DEL(app->agent->apps, app);
    free(app->doomed);
    free(app->folder);
    free(app->failure);
    free(app->name);
    free(app);
}

/* Its record goes last, and not at all if a disk hangs, so that the next agent tries again. */
static void remove_files(struct hosted_app *app)
{
    struct disk_place places[MAX_DISKS];
    uint32_t count = disks_list(app->agent->disks, places);
    char **next = app->doomed = NEW_ARRAY(char *, 2 * count + 2);
    bool is_thorough = true;

    for (uint32_t i = 0; i < count; i++) {
        if (places[i].state == DISK_HUNG) {
            is_thorough = false;
            continue;
        }
        *next++ = text_format("%s/%s", places[i].path, app->name);
        *next++ = text_format("%s/%s" APP_CACHE_SUFFIX, places[i].path, app->name);
    }
    app->folder = text_format("%s/%s", app->agent->home.path, app->name);
    if (is_thorough)
        *next = text_copy(app->folder);
    app->agent->apps_being_removed++;
    if (!worker_run_once(remove_on_worker, on_removed, app))
        on_removed(app);
}

void apps_finish(struct agent *agent, const Wire__AppId *id)
{
    struct hosted_app *app = find(agent, id);
    const struct task *task;

    if (!app || app->doomed)
        return;
    app->is_over = true;
    /* It is still listed, so the manager will say it again. */
    if (agent->apps_being_removed == MAX_BEING_REMOVED)
        return;
    DL_FOREACH (agent->current, task) {
        if (!task->ended && task->id.app == id->number &&
            task->id.cluster_timestamp == id->cluster_timestamp)
            return;
    }
    remove_files(app);
}
