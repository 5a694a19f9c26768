#include "agent/checks/disks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "agent/checks/disk_probe.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "net/worker.h"

enum {
    HOME_AMPLE_MB = 16
};

struct directory {
    struct disks *disks;
    struct disk_probe probe; /* the thread's, while it is busy */
    struct disk_probe seen;  /* as the last look left it */
    enum disk_state state;   /* DISK_UNREPORTED until the first */
    bool busy;
    int64_t busy_since;
};

struct disks {
    uv_timer_t timer;
    struct disk_settings settings, home_settings;
    struct directory *directories; /* those for containers, those for logs, and the agent's home */
    int count, all_count;
    void (*on_change)(void *context);
    void *context;
};

const char *disk_state_name(enum disk_state state)
{
    static const char *const names[] = {"good", "full",    "read-only",      "vanished",
                                        "hung", "failing", "not yet checked"};

    return names[state];
}

static void set_state(struct directory *directory, enum disk_state state, int cause)
{
    struct disks *disks = directory->disks;
    enum disk_state before = directory->state;

    directory->state = disks->settings.checked ? state : DISK_GOOD;
    if (directory->state == before)
        return;
    if (directory->state != DISK_GOOD || before != DISK_UNREPORTED)
        log_warn("the disk of %s is %s%s%s", directory->seen.path, disk_state_name(state),
                 cause ? ": " : "", cause ? strerror(cause) : "");
    disks->on_change(disks->context);
}

static void look(void *context)
{
    disk_probe_run(&((struct directory *)context)->probe);
}

static void on_looked(void *context)
{
    struct directory *directory = context;

    directory->busy = false;
    directory->seen = directory->probe;
    set_state(directory, directory->seen.state, directory->seen.cause);
}

void disks_check(struct disks *disks)
{
    for (int i = 0; i < disks->all_count; i++) {
        struct directory *directory = &disks->directories[i];

        if (!directory->busy) {
            directory->busy_since = clock_now();
            directory->busy = worker_run_once(look, on_looked, directory);
        } else if (clock_now() - directory->busy_since >= disks->settings.timeout_ms) {
            set_state(directory, DISK_HUNG, 0);
        }
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct disks *disks = (struct disks *)timer;

    disks_check(disks);
    uv_timer_start(timer, on_timer, (uint64_t)disks->settings.interval_ms, 0);
}

static void add_directory(struct disks *disks, struct disk_probe probe)
{
    disks->directories[disks->all_count++] =
        (struct directory){.disks = disks, .probe = probe, .seen = probe, .state = DISK_UNREPORTED};
}

static void add_directories(struct disks *disks, struct texts paths, bool are_for_logs)
{
    for (int i = 0; i < paths.count; i++)
        add_directory(disks, (struct disk_probe){.settings = &disks->settings,
                                                 .path = paths.list[i],
                                                 .is_for_logs = are_for_logs});
}

/* Records are small, but the room that a few ended containers leave must not make it good again. */
static void add_home(struct disks *disks, const char *path)
{
    disks->home_settings = disks->settings;
    disks->home_settings.least_free_mb = 0;
    disks->home_settings.fullest = 0.9;
    disks->home_settings.ample_mb = HOME_AMPLE_MB;
    add_directory(disks, (struct disk_probe){.settings = &disks->home_settings, .path = path});
}

struct disks *disks_start(const struct disk_settings *settings, const char *home,
                          void (*on_change)(void *context), void *context)
{
    struct disks *disks = NEW(struct disks);

    disks->settings = *settings;
    disks->on_change = on_change;
    disks->context = context;
    disks->count = settings->directories.count;
    disks->directories =
        NEW_ARRAY(struct directory, disks->count + settings->log_directories.count + 1);
    add_directories(disks, settings->directories, false);
    add_directories(disks, settings->log_directories, true);
    add_home(disks, home);
    uv_timer_init(uv_default_loop(), &disks->timer);
    on_timer(&disks->timer);
    return disks;
}

bool disks_are_known(const struct disks *disks)
{
    for (int i = 0; i < disks->all_count; i++) {
        if (disks->directories[i].state == DISK_UNREPORTED)
            return false;
    }
    return true;
}

/* On the same disk if there is one. The answer must not vary, since it is how logs are found. */
static const struct directory *logs_for(const struct disks *disks, int index)
{
    const struct directory *logs = disks->directories + disks->count;
    int count = disks->settings.log_directories.count;
    int64_t device = disks->directories[index].seen.device;

    for (int i = 0; device != 0 && i < count; i++) {
        const struct directory *candidate = &logs[(index + i) % count];

        if (candidate->seen.device == device)
            return candidate;
    }
    return &logs[index % count];
}

static struct disk_place place_at(const struct disks *disks, int index)
{
    const struct directory *directory = &disks->directories[index];
    const struct directory *logs = logs_for(disks, index);

    return (struct disk_place){
        .path = directory->seen.path,
        .log_root = logs->seen.path,
        .device = disks->settings.checked ? directory->seen.device : 0,
        .state = directory->state == DISK_GOOD ? logs->state : directory->state,
    };
}

static bool repeats_a_disk(const struct disks *disks, int index)
{
    int64_t device = disks->directories[index].seen.device;

    for (int i = 0; device != 0 && i < index; i++) {
        if (disks->directories[i].seen.device == device &&
            place_at(disks, i).state == place_at(disks, index).state)
            return true;
    }
    return false;
}

uint32_t disks_list(const struct disks *disks, struct disk_place places[MAX_DISKS])
{
    uint32_t count = 0;

    for (int i = 0; i < disks->count; i++) {
        if (!repeats_a_disk(disks, i))
            places[count++] = place_at(disks, i);
    }
    return count;
}

bool disks_find(const struct disks *disks, const char *path, struct disk_place *place)
{
    for (int i = 0; i < disks->count; i++) {
        if (strcmp(disks->directories[i].seen.path, path) == 0) {
            *place = place_at(disks, i);
            return true;
        }
    }
    return false;
}

void disks_measurements(const struct disks *disks, struct measurements *measurements)
{
    measurements->disk_count = 0;
    for (int i = 0; i < disks->count; i++) {
        const struct disk_probe *seen = &disks->directories[i].seen;
        enum disk_state state = place_at(disks, i).state;

        if (state == DISK_UNREPORTED || repeats_a_disk(disks, i))
            continue;
        measurements->disks[measurements->disk_count++] = (struct disk){.path = (char *)seen->path,
                                                                        .state = state,
                                                                        .total_mb = seen->total_mb,
                                                                        .free_mb = seen->free_mb,
                                                                        .load = seen->load};
    }
}

/* One that is not yet checked is not held against the node, which would lose its containers. */
static bool is_bad(enum disk_state state)
{
    return state != DISK_GOOD && state != DISK_UNREPORTED;
}

static char *complaint_of_places(const struct disks *disks)
{
    struct disk_place places[MAX_DISKS];
    uint32_t count = disks_list(disks, places), bad = 0;
    char *details = NULL, *complaint = NULL;
    size_t size;
    FILE *stream = open_memstream(&details, &size);

    for (uint32_t i = 0; i < count; i++) {
        if (is_bad(places[i].state))
            fprintf(stream, "%s%s is %s", bad++ ? ", " : "", places[i].path,
                    disk_state_name(places[i].state));
    }
    fclose(stream);
    if (bad == count || count - bad < count * disks->settings.least_good)
        complaint = text_format("%u of %u disks are bad: %s", bad, count, details);
    free(details);
    return complaint;
}

char *disks_complaint(const struct disks *disks)
{
    const struct directory *home = &disks->directories[disks->all_count - 1];
    char *complaint = complaint_of_places(disks);

    if (complaint || !is_bad(home->state))
        return complaint;
    return text_format("no container can be recorded in heddle.state-dir: %s is %s",
                       home->seen.path, disk_state_name(home->state));
}
