/* Runs the Lua module FUZZ_MODULE as a fuzz target. It is given a scratch folder, and returns a
 * function of one input. That may raise a refusal; any other error is a finding. */
#include <lauxlib.h>
#include <luajit.h>

#include "bindings/embedded.h"
#include "scratch.h"
#include "target.h"

enum {
    COUNTERS = 1 << 15
};

static const char RUNNER[] = "local root, module, scratch = ...\n"
                             "package.path = root .. '/?.lua;' .. package.path\n"
                             "local script = assert(package.searchpath(module, package.path))\n"
                             "local refusal = require('heddle.util.refusal')\n"
                             "local target = assert(loadfile(script))(scratch)\n"
                             "return function(input)\n"
                             "  local ok, problem = refusal.catch(target, input)\n"
                             "  if not ok and problem.kind == 'fault' then\n"
                             "    error(problem.message, 0)\n"
                             "  end\n"
                             "end\n";

/* libFuzzer clears these before each input, and treats them like the compiler's own. */
static uint8_t counters[COUNTERS] __attribute__((section("__libfuzzer_extra_counters"), used));

static lua_State *vm; /* the runner's function stays on its stack */
static uint32_t previous_place;

/* Counts steps from one line to the next, which tell branches apart better than lines do. */
static void count_step(lua_State *L, lua_Debug *event)
{
    uint32_t place = (uint32_t)event->currentline;

    lua_getinfo(L, "S", event);
    for (const char *letter = event->short_src; *letter; letter++)
        place = place * 31 + (uint8_t)*letter;

    uint8_t *counter = &counters[(place ^ previous_place) % COUNTERS];

    if (*counter < UINT8_MAX)
        ++*counter;
    previous_place = place >> 1;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;

    /* With LuaJIT's own allocator, libFuzzer does not mistake garbage for a sign of a leak. */
    vm = luaL_newstate();
    embedded_open_libraries(vm);
    luaJIT_setmode(vm, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF); /* compiled code skips hooks */
    luaL_loadbuffer(vm, RUNNER, sizeof RUNNER - 1, "=runner");
    lua_pushstring(vm, FUZZ_ROOT);
    lua_pushstring(vm, FUZZ_MODULE);
    lua_pushstring(vm, scratch_create());
    if (lua_pcall(vm, 3, 1, 0) != 0)
        fail(lua_tostring(vm, -1));
    lua_sethook(vm, count_step, LUA_MASKLINE, 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    previous_place = 0;
    lua_pushvalue(vm, -1);
    lua_pushlstring(vm, (const char *)bytes, size);
    if (lua_pcall(vm, 1, 0, 0) != 0)
        fail(lua_tostring(vm, -1));
    return 0;
}
