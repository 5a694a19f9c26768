/* The manager's ports, its inbox of events for Lua, and the loop that schedules between them. */
#include "base/clock.h"
#include "base/stopwatch.h"
#include "bindings/script_policy.h"
#include "manager/internal.h"
#include "net/loop.h"

enum {
    SCHEDULING_SLICE_MS = 10, /* after which the network gets its turn, however slow the scripts */
    BACKLOG_SLICE_MS = 5,     /* the same, however many are calling */
    STEPS_BETWEEN_CLOCK_READINGS = 4,
    WEB_IDLE_SECONDS = 120,
};

static void post_to(struct event **queue, struct event event, const void *text, size_t size)
{
    struct event *posted = NEW(struct event);

    *posted = event;
    posted->text = memory_copy(text, size);
    posted->size = size;
    DL_APPEND(*queue, posted);
    loop_wake();
}

void manager_post(struct manager *manager, struct event event, const void *text, size_t size)
{
    post_to(&manager->inbox, event, text, size);
}

static void post_kind(struct manager *manager, enum event_kind kind)
{
    manager_post(manager, (struct event){.kind = kind}, NULL, 0);
}

static void post_request(struct manager *manager, enum event_kind kind, void *request,
                         struct quota *quota)
{
    struct event event = {.kind = kind, .subject = request, .quota = quota};

    post_to(&manager->backlog, event, NULL, 0);
}

void manager_post_call(void *manager, struct rpc_call *call)
{
    post_request(manager, EVENT_RPC, call, call->caller->quota);
}

static void post_master_call(void *manager, struct rpc_call *call)
{
    bool is_allocate = strcmp(call->method, "allocate") == 0;

    post_request(manager, is_allocate ? EVENT_ALLOCATE : EVENT_RPC, call, call->caller->quota);
}

static void post_web_request(void *manager, struct http_request *request)
{
    post_request(manager, EVENT_HTTP, request, request->quota);
}

static void post_repl_request(void *manager, struct http_request *request)
{
    post_request(manager, EVENT_REPL, request, request->quota);
}

static void post_repl_closed(void *manager, int32_t connection)
{
    manager_post(manager, (struct event){.kind = EVENT_REPL_CLOSED, .number = connection}, NULL, 0);
}

static void post_stored(void *manager)
{
    post_kind(manager, EVENT_STORED);
}

struct manager *manager_create(const struct manager_settings *settings, struct journal *journal)
{
    struct manager *manager = NEW(struct manager);

    manager->settings = *settings;
    manager->journal = journal;
    manager->listener =
        (struct engine_listener){masters_placed, masters_ended, sessions_node_removed};
    manager->engine = engine_create(&settings->engine, clock_now());
    manager->engine->listener = &manager->listener;
    journal_listen(journal, post_stored, manager);
    uv_timer_init(uv_default_loop(), &manager->alarm);
    return manager;
}

struct engine *manager_engine(const struct manager *manager)
{
    return manager->engine;
}

const struct history *manager_history(const struct manager *manager)
{
    return &manager->history;
}

/* Whether it has expired or been cancelled is for the Lua half to say, at each call. */
static const struct secret *find_delegation_key(void *manager, ProtobufCBinaryData identifier)
{
    (void)identifier;
    return &((struct manager *)manager)->settings.delegation_key;
}

static int listen_for_rpc(struct manager *manager, struct error *err)
{
    struct manager_settings *settings = &manager->settings;
    const struct kerberos_identity *kerberos =
        settings->kerberos.keytab ? &settings->kerberos : NULL;
    const struct {
        struct endpoint *endpoint;
        struct rpc_service service;
    } ports[] = {
        {&settings->masters,
         {.protocol = YARN_PROTOCOL("api.ApplicationMasterProtocol"),
          .handle = post_master_call,
          .find_token_key = allocate_find_token_key}},
        {&settings->nodes,
         {.protocol = YARN_PROTOCOL("server.api.ResourceTracker"),
          .handle = tracker_handle,
          .find_token_key = settings->cluster_key.size > 0 ? tracker_find_token_key : NULL,
          .kerberos = kerberos,
          .is_for_nodes = true,
          .node_principal = settings->node_principal}},
        {&settings->clients,
         {.protocol = YARN_PROTOCOL("api.ApplicationClientProtocol"),
          .handle = manager_post_call,
          .find_token_key = kerberos ? find_delegation_key : NULL,
          .kerberos = kerberos}},
        {&settings->admin,
         {.protocol = YARN_PROTOCOL("server.api.ResourceManagerAdministrationProtocol"),
          .handle = manager_post_call,
          .kerberos = kerberos}},
    };

    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        struct rpc_service service = ports[i].service;

        service.context = manager;
        service.trust = &settings->trust;
        if (rpc_serve(&service, ports[i].endpoint, err) < 0)
            return -1;
    }
    return 0;
}

static int listen_for_web(struct manager *manager, bool secure, struct error *err)
{
    struct manager_settings *settings = &manager->settings;
    struct http_service service = {
        .handle = post_web_request,
        .context = manager,
        .trust = &settings->trust,
        .idle_seconds = WEB_IDLE_SECONDS,
        .certificate = secure ? settings->certificate : NULL,
        .key = settings->key,
    };
    int fd = endpoint_listen(secure ? &settings->secure_web : &settings->web, err);

    return fd < 0 ? -1 : http_serve(&service, fd, err);
}

int manager_listen(struct manager *manager, const char *state_directory, struct error *err)
{
    const struct manager_settings *settings = &manager->settings;
    struct http_service repl = {.handle = post_repl_request,
                                .closed = post_repl_closed,
                                .context = manager,
                                .trust = &settings->trust};
    int fd = endpoint_listen_locally(state_directory, "repl.sock", err);

    if (fd < 0 || http_serve(&repl, fd, err) < 0 ||
        (settings->serves_http && listen_for_web(manager, false, err) < 0) ||
        (settings->certificate && listen_for_web(manager, true, err) < 0))
        return -1;
    return listen_for_rpc(manager, err);
}

static void on_alarm(uv_timer_t *alarm)
{
    (void)alarm;
    loop_wake();
}

/* Lua has to move its deadlines before any handler compares them with the new time. */
static void announce_step(struct manager *manager, int64_t step)
{
    struct event *event = NEW(struct event);

    *event = (struct event){.kind = EVENT_CLOCK_STEP, .number = step, .text = text_copy("")};
    DL_PREPEND(manager->inbox, event);
}

static void keep_time(struct manager *manager)
{
    struct engine *engine = manager->engine;
    int64_t step = manager_follow_clock(manager);

    if (step != 0)
        announce_step(manager, step);
    manager_advance(manager);
    if (engine->next_tick != manager->next_tick) {
        manager->next_tick = engine->next_tick;
        masters_expire(manager);
        node_calls_expire(manager);
        post_kind(manager, EVENT_TICK);
    }
}

static bool policy_needs_attention(const struct engine *engine)
{
    const struct script_policy *scripts = (const struct script_policy *)engine->policy;

    return scripts &&
           (sandbox_failure(scripts->sandbox) ? !scripts->is_failure_known : scripts->has_output);
}

bool manager_schedule(struct manager *manager)
{
    struct engine *engine = manager->engine;
    int64_t deadline = clock_now() + SCHEDULING_SLICE_MS;
    int64_t started = stopwatch_nanoseconds(), placements = engine->placements;
    bool unfinished;

    do
        unfinished = engine_schedule(engine, STEPS_BETWEEN_CLOCK_READINGS);
    while (unfinished && clock_now() < deadline);
    if (engine->placements > placements)
        histogram_add(&manager->passes, (stopwatch_nanoseconds() - started) / 1000);
    return unfinished;
}

const struct histogram *manager_passes(const struct manager *manager)
{
    return &manager->passes;
}

static void take_turn(struct manager *manager)
{
    struct engine *engine = manager->engine;
    bool unfinished = manager_schedule(manager);

    if (policy_needs_attention(engine))
        post_kind(manager, EVENT_POLICY);

    int64_t idle_ms = engine_next_deadline(engine) - manager_time_of_day(manager);

    uv_update_time(uv_default_loop());
    uv_timer_start(&manager->alarm, on_alarm, idle_ms > 0 ? idle_ms : 0, 0);
    loop_turn(!unfinished && !manager->inbox && !manager->backlog);
    keep_time(manager);

    enum loop_signal signal = loop_take_signal();

    if (signal != LOOP_NO_SIGNAL)
        post_kind(manager, signal == LOOP_STOP ? EVENT_STOP : EVENT_RELOAD);
}

void manager_charge_event(struct manager *manager, struct quota *quota)
{
    manager->current->quota = quota;
}

static void event_free(struct event *event)
{
    free(event->text);
    free(event);
}

static void answer_allocate(struct manager *manager, struct event *request)
{
    struct rpc_call *call = request->subject;
    bool is_charged = call->body.len > RPC_SMALL_CALL_SIZE;
    int64_t started = clock_now();

    allocate_handle(manager, call);
    if (is_charged)
        quota_note_work(request->quota, clock_now() - started);
    event_free(request);
}

static void take_request(struct manager *manager)
{
    struct event *request = manager->backlog;

    DL_DELETE(manager->backlog, request);
    if (request->kind == EVENT_ALLOCATE)
        answer_allocate(manager, request);
    else
        DL_APPEND(manager->inbox, request);
}

const struct event *manager_next_event(struct manager *manager)
{
    if (manager->current) {
        quota_note_work(manager->current->quota, clock_now() - manager->current_since);
        event_free(manager->current);
    }
    while (!manager->inbox) {
        if (manager->backlog && clock_now() < manager->slice_ends) {
            take_request(manager);
            continue;
        }
        journal_flush(manager->journal);
        take_turn(manager);
        manager->slice_ends = clock_now() + BACKLOG_SLICE_MS;
    }
    manager->current = manager->inbox;
    manager->current_since = clock_now();
    DL_DELETE(manager->inbox, manager->current);
    return manager->current;
}
