#include "bindings/script_policy.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "bindings/arena.h"

enum entry {
    RESIZED,
    JOINED,
    LEFT,
    WAITING,
    CHARGED,
    NEXT,
    HEADROOM,
    TICK,
    ALLOW,
    ACCEPTS,
    WEIGH,
    FINISHED,
    DISK,
    DEVICE,
    SCORE,
    CANDIDATES,
    PLACE_GANG,
    MAY_START
};

static const char *const entry_names[] = {
    [RESIZED] = "resized",
    [JOINED] = "joined",
    [LEFT] = "left",
    [WAITING] = "waiting",
    [CHARGED] = "charged",
    [NEXT] = "next",
    [HEADROOM] = "headroom",
    [TICK] = "tick",
    [ALLOW] = "allow",
    [ACCEPTS] = "accepts",
    [WEIGH] = "weigh",
    [FINISHED] = "finished",
    [DISK] = "disk",
    [DEVICE] = "device",
    [SCORE] = "score",
    [CANDIDATES] = "candidates",
    [PLACE_GANG] = "place_gang",
    [MAY_START] = "may_start",
    NULL,
};

/* An address fits a double, and passing a number allocates nothing in the VM. */
static double address(const void *fact)
{
    return (double)(uintptr_t)fact;
}

static bool call(struct policy *self, enum entry entry, double *numbers, int arguments, int results)
{
    struct sandbox *sandbox = ((struct script_policy *)self)->sandbox;

    return sandbox_call(sandbox, (int)entry, numbers, arguments, results);
}

static void tell(struct policy *self, enum entry entry, const void *fact)
{
    call(self, entry, (double[]){address(fact)}, 1, 0);
}

static void resized(struct policy *self, const struct partition *partition)
{
    tell(self, RESIZED, partition);
}

static void joined(struct policy *self, const struct app *app)
{
    tell(self, JOINED, app);
}

static void left(struct policy *self, const struct app *app)
{
    tell(self, LEFT, app);
}

static void waiting(struct policy *self, const struct partition_usage *usage)
{
    tell(self, WAITING, usage);
}

static void charged(struct policy *self, const struct partition_usage *usage,
                    const struct resources *change, int64_t containers)
{
    call(self, CHARGED, (double[]){address(usage), address(change), (double)containers}, 3, 0);
}

static struct app *next(struct policy *self, const struct partition *partition, int32_t fit_mask,
                        bool *refused)
{
    const struct engine *engine = ((struct script_policy *)self)->engine;
    double numbers[] = {partition->number, fit_mask};

    if (!call(self, NEXT, numbers, 2, 2) || numbers[0] < 0)
        return NULL;
    *refused = numbers[1] != 0;
    return pool_at(&engine->app_pool, (uint32_t)numbers[0]);
}

static struct resources headroom(struct policy *self, const struct app *app)
{
    double numbers[] = {address(app), 0};
    struct resources amounts = {0};

    if (call(self, HEADROOM, numbers, 1, 2)) {
        for (int kind = MEMORY; kind <= VCORES; kind++)
            amounts.of[kind] = (int64_t)fmin(fmax(numbers[kind], 0), MAX_AMOUNT);
    }
    return amounts;
}

static void tick(struct policy *self)
{
    call(self, TICK, NULL, 0, 0);
}

static bool allow(struct policy *self, const struct ask *ask)
{
    double numbers[] = {address(ask)};

    return call(self, ALLOW, numbers, 1, 1) && numbers[0] != 0;
}

static enum acceptance accepts(struct policy *self, const struct node *node, const struct ask *ask)
{
    double numbers[] = {address(node), address(ask)};

    return call(self, ACCEPTS, numbers, 2, 1) ? (enum acceptance)numbers[0] : REFUSED;
}

static void weigh(struct policy *self, const struct node *node, double *penalty, double *share)
{
    double numbers[] = {address(node), 0};

    bool has_answer = call(self, WEIGH, numbers, 1, 2);

    /* Until the VM is replaced, a hot node stays hot. */
    *penalty = has_answer ? numbers[0] : node->penalty;
    *share = has_answer ? numbers[1] : node->share;
}

static void finished(struct policy *self, const struct container *container)
{
    tell(self, FINISHED, container);
}

static int disk(struct policy *self, const struct container *container)
{
    double numbers[] = {address(container)};

    return call(self, DISK, numbers, 1, 1) ? (int)numbers[0] : -1;
}

static int device(struct policy *self, const struct container *container)
{
    double numbers[] = {address(container)};

    return call(self, DEVICE, numbers, 1, 1) ? (int)numbers[0] : -1;
}

static void score(struct policy *self, const struct ask *ask, struct shortlist *list)
{
    memset(list->scores, 0, list->count * sizeof *list->scores);
    call(self, SCORE, (double[]){address(ask), address(list)}, 2, 0);
}

static void candidates(struct policy *self, const struct ask *ask, struct shortlist *list)
{
    call(self, CANDIDATES, (double[]){address(ask), address(list)}, 2, 0);
}

static enum gang_verdict place_gang(struct policy *self, const struct ask *ask, struct node **nodes)
{
    double numbers[] = {address(ask), address(nodes)};

    return call(self, PLACE_GANG, numbers, 2, 1) ? (enum gang_verdict)numbers[0] : GANG_WAITS;
}

static bool may_start(struct policy *self, const struct ask *ask)
{
    double numbers[] = {address(ask)};

    return call(self, MAY_START, numbers, 1, 1) && numbers[0] != 0;
}

/* Several times what honest work needs. Any script may list the facts. A scheduler also keeps books
 * on each application, may make a queue for it, and walks those queues in one call. */
enum {
    BYTES_PER_FACT = 256,
    FACTS_PER_MS = 500,
    SCHEDULER_BYTES_PER_APP = 16384,
    SCHEDULER_BYTES_PER_ASK = 2048,
    MOST_QUEUES = 100000,
    QUEUES_PER_MS = 20,
};

static_assert(FIRST_PART + MAX_PARTS <= MAX_ACCOUNTS, "each part needs an account");

/* It goes by the most that there have been, since a script's tables do not shrink. */
static struct allowance for_size_of_cluster(const struct sandbox_accounts *accounts,
                                            int32_t account)
{
    const struct script_policy *scripts = OWNER_OF(accounts, struct script_policy, accounts);
    const struct engine *engine = scripts->engine;
    int64_t apps = engine->app_pool.slots, asks = engine->ask_pool.slots;
    int64_t facts = apps + asks + engine->node_pool.slots + engine->container_pool.slots;
    struct allowance extra = scripts->configured;

    extra.bytes += facts * BYTES_PER_FACT;
    extra.milliseconds += facts / FACTS_PER_MS;
    if (account == scripts->scheduler || account >= FIRST_PART) {
        extra.bytes += apps * SCHEDULER_BYTES_PER_APP + asks * SCHEDULER_BYTES_PER_ASK;
        extra.milliseconds += (apps < MOST_QUEUES ? apps : MOST_QUEUES) / QUEUES_PER_MS;
    }
    return extra;
}

struct script_policy *script_policy_create(const struct engine *engine,
                                           const struct sandbox_limits *limits, struct error *err)
{
    struct sandbox *sandbox = sandbox_create("heddle.policy", entry_names, limits, err);

    if (!sandbox)
        return NULL;

    struct script_policy *scripts = NEW(struct script_policy);

    scripts->sandbox = sandbox;
    scripts->engine = engine;
    scripts->accounts.extra = for_size_of_cluster;
    sandbox_use_accounts(sandbox, &scripts->accounts);
    scripts->policy = (struct policy){
        .resized = resized,
        .joined = joined,
        .left = left,
        .waiting = waiting,
        .charged = charged,
        .next = next,
        .headroom = headroom,
        .may_start = may_start,
        .tick = tick,
        .packing_kind = -1,
    };
    return scripts;
}

void script_policy_enable(struct script_policy *scripts, const struct optional_hooks *hooks)
{
    scripts->policy.allow = hooks->allow ? allow : NULL;
    scripts->policy.accepts = hooks->accepts ? accepts : NULL;
    scripts->policy.weigh = hooks->weigh ? weigh : NULL;
    scripts->policy.finished = hooks->finished ? finished : NULL;
    scripts->policy.disk = hooks->disk ? disk : NULL;
    scripts->policy.device = hooks->device ? device : NULL;
    scripts->policy.score = hooks->score ? score : NULL;
    scripts->policy.candidates = hooks->candidates ? candidates : NULL;
    scripts->policy.place_gang = hooks->place_gang ? place_gang : NULL;
}

void script_policy_destroy(struct script_policy *scripts)
{
    sandbox_destroy(scripts->sandbox);
    free(scripts);
}
