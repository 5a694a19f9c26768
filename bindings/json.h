/* json.h - jansson for Lua, as the module heddle.json_bridge. lua/heddle/util/json.lua wraps it.
 * During a call jansson allocates from the calling VM, so a sandbox is charged for that memory,
 * and takes it along when it is unmapped. Other users of jansson keep malloc. */
#pragma once

struct lua_State;

/* The module's loader. */
int json_bridge_open(struct lua_State *L);

/* Call after jumping out of a VM, which may have been in the bridge. */
void json_bridge_reset(void);
