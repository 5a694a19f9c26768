#include "bindings/sandbox.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "base/memory.h"
#include "bindings/arena.h"
#include "bindings/embedded.h"
#include "bindings/watchdog.h"

/* The functions stay on the VM's stack, where they are quickest to reach. */
enum {
    TRACEBACK_AT = 1,
    MODULE_AT,
    SERVE_AT,
    FIRST_ENTRY_AT,
    STACK_ROOM = 64
};

struct sandbox {
    lua_State *L;
    struct watched watched;
    struct arena *arena;
    struct sandbox_limits limits;
    int top;
    bool ended;
    struct error failure;
};

/* Returning NULL at the cap crashes LuaJIT's compiled code, and pcall could swallow it. */
static void *allocate(void *arena, void *block, size_t old_size, size_t new_size)
{
    void *result = arena_resize(arena, block, old_size, new_size);

    if (!result && new_size > 0)
        watchdog_escape(ESCAPE_MEMORY);
    return result;
}

static int add_traceback(lua_State *L)
{
    const char *message = lua_tostring(L, 1);

    luaL_traceback(L, L, message ? message : "an error that is not a string", 1);
    return 1;
}

static void call(struct sandbox *sandbox, int arguments, int results)
{
    if (lua_pcall(sandbox->L, arguments, results, TRACEBACK_AT) == 0)
        return;
    sandbox->ended = true;
    error_set(&sandbox->failure, "%s", lua_tostring(sandbox->L, -1));
}

typedef void work(struct sandbox *sandbox, void *context);

/* Every touch of the VM goes through here. */
static bool run(struct sandbox *sandbox, work *job, void *context)
{
    if (sandbox->ended)
        return false;
    switch (sigsetjmp(sandbox->watched.exit, 0)) {
    case 0:
        watchdog_enter(&sandbox->watched);
        job(sandbox, context);
        watchdog_leave();
        return !sandbox->ended;
    case ESCAPE_TIME:
        error_set(&sandbox->failure, "ran for more than %d ms", sandbox->limits.call_ms);
        break;
    case ESCAPE_MEMORY:
        error_set(&sandbox->failure, "used more than %d MB of memory", sandbox->limits.memory_mb);
        break;
    default:
        error_set(&sandbox->failure, "recursed until the stack overflowed");
        break;
    }
    sandbox->ended = true;
    return false;
}

struct boot {
    const char *module;
    const char *const *entries;
};

static void boot(struct sandbox *sandbox, void *context)
{
    const struct boot *boot = context;
    lua_State *L = lua_newstate(allocate, sandbox->arena);

    sandbox->L = L;
    embedded_open_libraries(L);
    lua_checkstack(L, STACK_ROOM);
    lua_pushcfunction(L, add_traceback);
    lua_getglobal(L, "require");
    lua_pushstring(L, boot->module);
    call(sandbox, 1, 1);
    if (sandbox->ended)
        return;
    lua_getfield(L, MODULE_AT, "serve");
    for (const char *const *entry = boot->entries; entry && *entry; entry++)
        lua_getfield(L, MODULE_AT, *entry);
    sandbox->top = lua_gettop(L);
}

struct sandbox *sandbox_create(const char *module, const char *const *entries,
                               const struct sandbox_limits *limits, struct error *err)
{
    struct arena *arena = arena_create((size_t)limits->memory_mb << 20, limits->outlasts_forks);

    if (!arena) {
        error_set(err, "cannot reserve %d MB for scripts", limits->memory_mb);
        return NULL;
    }

    struct sandbox *sandbox = NEW(struct sandbox);

    sandbox->arena = arena;
    sandbox->limits = *limits;
    sandbox->watched.budget_ms = limits->call_ms;
    if (run(sandbox, boot, &(struct boot){module, entries}))
        return sandbox;
    error_set(err, "%s: %s", module, sandbox->failure.text);
    sandbox_destroy(sandbox);
    return NULL;
}

void sandbox_destroy(struct sandbox *sandbox)
{
    watchdog_forget(&sandbox->watched);
    arena_destroy(sandbox->arena);
    free(sandbox);
}

struct numeric_call {
    int entry;
    double *numbers;
    int arguments, results;
};

static void call_with_numbers(struct sandbox *sandbox, void *context)
{
    const struct numeric_call *job = context;
    lua_State *L = sandbox->L;

    lua_settop(L, sandbox->top);
    lua_pushvalue(L, FIRST_ENTRY_AT + job->entry);
    for (int i = 0; i < job->arguments; i++)
        lua_pushnumber(L, job->numbers[i]);
    call(sandbox, job->arguments, job->results);
    for (int i = 0; !sandbox->ended && i < job->results; i++)
        job->numbers[i] = lua_tonumber(L, sandbox->top + 1 + i);
}

bool sandbox_call(struct sandbox *sandbox, int entry, double *numbers, int arguments, int results)
{
    return run(sandbox, call_with_numbers,
               &(struct numeric_call){entry, numbers, arguments, results});
}

struct message {
    const char *bytes;
    size_t size;
};

static void call_with_message(struct sandbox *sandbox, void *context)
{
    struct message *message = context;
    lua_State *L = sandbox->L;

    lua_settop(L, sandbox->top);
    lua_pushvalue(L, SERVE_AT);
    lua_pushnumber(L, (double)(uintptr_t)message->bytes);
    lua_pushnumber(L, (double)message->size);
    call(sandbox, 2, 1);
    message->bytes = lua_tolstring(L, -1, &message->size);
}

const char *sandbox_ask(struct sandbox *sandbox, const char *message, size_t size,
                        size_t *reply_size)
{
    struct message exchange = {message, size};

    if (!run(sandbox, call_with_message, &exchange))
        return NULL;
    *reply_size = exchange.size;
    return exchange.bytes;
}

const char *sandbox_failure(const struct sandbox *sandbox)
{
    return sandbox->ended ? sandbox->failure.text : NULL;
}
