-- Runs the capacity policy's reader of queues in this VM, where the line hook can follow it, and
-- not in a sandbox.
local acl = require("heddle.util.acl")
local ffi = require("ffi")
local line = require("heddle.policy.line")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local CLUSTER_SIZE = 102400

local chunks = {}
local embedded = native.cast("const struct embedded_file *", native.C.embedded_files)
while embedded.path ~= nil do
  local path = ffi.string(embedded.path)
  local name = path:match("^policies/(.*)%.lua$")
  if name then
    chunks[(name:gsub("/", "."))] = assert(load(ffi.string(embedded.text), "@" .. path))
  end
  embedded = embedded + 1
end

local function nothing()
  return {}
end

-- As much of the scripts' `heddle` table as reading needs.
local function make_api(settings, origins, engine)
  local api = {
    split = text.split,
    nearest = text.nearest,
    parse_acl = acl.parse,
    line = line,
    now = os.time,
    yield = nothing,
    overrides = nothing,
    warn = nothing,
    memory_only = engine.memory_only,
    resources = {},
    minimum_allocation = {},
  }
  for kind = 0, engine.kinds - 1 do
    local name = kind == native.C.MEMORY and "memory" or ffi.string(engine.kind[kind].name)
    table.insert(api.resources, name)
    api.minimum_allocation[name] = tonumber(engine.minimum.of[kind])
  end

  function api.setting(key)
    return settings[key], origins[key]
  end

  function api.setting_keys(prefix)
    local found = {}
    for _, key in ipairs(text.sorted_keys(settings)) do
      if text.starts_with(key, prefix) then
        table.insert(found, key)
      end
    end
    return found
  end

  return api
end

-- The modules keep state, so each input gets its own.
local function make_require(api)
  local globals, loaded = setmetatable({ heddle = api }, { __index = _G }), {}
  function globals.require(name)
    loaded[name] = loaded[name] or setfenv(chunks[name], globals)()
    return loaded[name]
  end
  return globals.require
end

local function check_amounts(share, total)
  for resource, all in pairs(total) do
    for _, amount in ipairs({ share.guarantee[resource], share.maximum[resource] }) do
      -- Percentages may total a little more than 100.
      local complaint = ("%s gets %s of %s"):format(share.queue.path, amount, resource)
      assert(amount >= 0 and amount <= 1.02 * all, complaint)
    end
  end
end

return function(settings, origins, engine)
  local api = make_api(settings, origins, engine)
  local import = make_require(api)
  local source = import("capacity.source").from_settings()

  -- Scripts refuse with a plain error, which could not be told from a fault.
  function source:refuse(key, format, ...)
    refusal.raise("%s", self:about(key, format, ...))
  end

  local model = import("capacity.tree").read(source).model
  import("capacity.keys").warn_of_ignored(source, model.by_path)

  local total = {}
  for _, resource in ipairs(api.resources) do
    total[resource] = CLUSTER_SIZE
  end
  for _, partition in ipairs(model.partitions) do
    import("capacity.shares").divide(model:resize(total, partition.label))
  end
  for _, queue in ipairs(model:queues()) do
    for _, share in pairs(queue.shares) do
      check_amounts(share, total)
    end
  end
end
