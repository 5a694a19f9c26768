/* script_policy.h - the engine's policy, answered by Lua scripts in a sandbox.
 * Its other half is lua/heddle/policy/init.lua. Once the sandbox has ended it places nothing. */
#pragma once
#include "bindings/sandbox.h"
#include "engine/engine.h"

/* A script's account is its index. The scheduler's optional parts have those from FIRST_PART on. */
enum {
    FIRST_PART = 1100,
    MAX_PARTS = 32,
    PART_NAME_SIZE = 32
};

struct script_policy {
    struct policy policy;
    struct sandbox *sandbox;
    const struct engine *engine;

    /* The runtime writes these. They are outside the VM so that they outlast it. */
    struct sandbox_accounts accounts;
    bool has_output;             /* state to commit, actions to take or work to go on with */
    bool is_failure_known;       /* the host writes this one */
    int32_t scheduler;           /* its account */
    struct allowance configured; /* for the size of the configuration, and for reservations */
    char parts[MAX_PARTS][PART_NAME_SIZE];
};

/* Which of the optional hooks some script defines. */
struct optional_hooks {
    bool allow, accepts, weigh, finished, disk, device, score, candidates, place_gang;
};

/* The scripts arrive afterwards, by sandbox_ask. Returns NULL with err set. */
struct script_policy *script_policy_create(const struct engine *engine,
                                           const struct sandbox_limits *limits, struct error *err);
void script_policy_enable(struct script_policy *scripts, const struct optional_hooks *hooks);
void script_policy_destroy(struct script_policy *scripts);
