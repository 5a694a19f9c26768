/* script_policy.h - the engine's policy, answered by Lua scripts in a sandbox.
 * Its other half is lua/heddle/policy/init.lua. Once the sandbox has ended it places nothing. */
#pragma once
#include "bindings/sandbox.h"
#include "engine/engine.h"

struct script_policy {
    struct policy policy;
    struct sandbox *sandbox;
    const struct engine *engine;

    /* The runtime writes these. They are outside the VM so that they outlast it. */
    int32_t running_script; /* whom to blame if the VM ends */
    bool has_news;          /* state to commit or actions to take */
};

/* Which of the optional hooks some script defines. */
struct optional_hooks {
    bool allow, accepts, weigh, finished, disk;
};

/* The scripts arrive afterwards, by sandbox_ask. Returns NULL with err set. */
struct script_policy *script_policy_create(const struct engine *engine,
                                           const struct sandbox_limits *limits, struct error *err);
void script_policy_enable(struct script_policy *scripts, const struct optional_hooks *hooks);
void script_policy_destroy(struct script_policy *scripts);
