--- An engine and its policies: what the manager and the simulator have in common.
local Policies = require("heddle.scheduler.policies")
local ffi = require("ffi")
local make_facts = require("heddle.facts")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local terms = require("heddle.scheduler.policies.terms")
local text = require("heddle.util.text")

local C, check = native.C, native.check

---@class heddle.Cluster
---@field engine any
---@field facts heddle.Facts
---@field policies heddle.Policies
local Cluster = {}
Cluster.__index = Cluster

---@param engine any
---@param silent boolean
---@return heddle.Cluster
function Cluster.new(engine, silent)
  local cluster =
    { engine = engine, facts = make_facts(engine), policies = Policies.new(engine, silent) }
  return setmetatable(cluster, Cluster)
end

--- Amounts by name, as a C resource vector.
---@param amounts table<string, number>
---@return any
function Cluster:vector(amounts)
  local vector, names, found = native.new("struct resources"), self.facts.resource_names, {}
  for index, name in ipairs(names) do
    local amount = amounts[name] or 0
    if type(amount) ~= "number" or amount % 1 ~= 0 or math.abs(amount) > 2 ^ 53 then
      refusal.raise("the amount of %s must be a whole number", name)
    end
    vector.of[index - 1], found[name] = amount, true
  end
  for name in pairs(amounts) do
    if not found[name] then
      refusal.raise("there is no resource '%s'; %s", name, text.suggest(name, names))
    end
  end
  return vector
end

--- A vector as amounts by name, without the resources that it has none of.
---@param vector any
---@return table<string, number>
function Cluster:amounts(vector)
  local amounts = {}
  for name, amount in pairs(self.facts:resources(vector)) do
    amounts[name] = amount ~= 0 and amount or nil
  end
  return amounts
end

--- The default one comes first.
---@return {label: string, total: heddle.Resources, used: heddle.Resources}[]
function Cluster:partitions()
  local listed = {}
  for index = 1, self.engine.partition_count do
    local partition = self.engine.partitions[index - 1]
    listed[index] = {
      label = ffi.string(partition.name),
      total = self.facts:resources(partition.total),
      used = self.facts:resources(partition.used),
    }
  end
  return listed
end

--- Rounds a vector up to what would be granted, or refuses it as too large.
---@param vector any
---@return any
function Cluster:normalize(vector)
  check(C.engine_normalize(self.engine, vector, native.err), "InvalidResourceRequestException")
  return vector
end

---@param spec {host: string, port: integer, rack: string, label: string, total: any}
---@return any node
function Cluster:add_node(spec)
  return check(C.engine_add_node(self.engine, native.new("struct node_spec", spec), native.err))
end

--- The nodes that an id, or the name of a host, stands for.
---@param name string
---@return any[]
function Cluster:find_nodes(name)
  local host, port = name:match("^(.*):(%d+)$")
  local node = host and C.engine_find_node(self.engine, host, tonumber(port)) or nil
  if node ~= nil then
    return { node }
  end
  local found, names = {}, {}
  for index, each in ipairs(self.facts.node.all()) do
    names[index] = self.facts.node.fields[host and "id" or "host"](each)
    found[#found + 1] = names[index] == name and each or nil
  end
  if #found == 0 then
    refusal.raise_as("unknown", "there is no node %s%s", name, text.hint(name, names))
  end
  return found
end

--- Puts an application into a queue if the policies admit it there. While a policy that was stopped is
--- being rebuilt, it raises a refusal that asks the caller to try again.
---@param app any
---@param queue string
---@param priority integer
---@return heddle.Admission
function Cluster:admit(app, queue, priority)
  local decision =
    self.policies:demand("admit", { app = app.number, queue = queue, priority = priority })
  if not decision.refused then
    terms.impose(self.engine, app, decision.terms)
    C.engine_accept_app(self.engine, app, decision.queue, decision.priority)
  end
  return decision
end

---@class heddle.AppSpec
---@field number integer
---@field name string
---@field type string
---@field user string
---@field groups string[]
---@field tags string[]
---@field queue string
---@field priority integer
---@field master_kind integer
---@field master_size? any
---@field disks_wanted? integer
---@field gang? boolean
---@field label? string
---@field service? string # Its key, if it is a service.

--- Policies do not hear of it until it is accepted.
---@param spec heddle.AppSpec
---@param past? {attempt: integer?, submitted: number, memory_seconds: number, vcore_seconds: number}
---@return any app
function Cluster:add_app(spec, past)
  local groups, tags = table.concat(spec.groups, "\n"), table.concat(spec.tags, "\n")
  local c_spec = native.new("struct app_spec", {
    number = spec.number,
    priority = spec.priority,
    name = spec.name,
    type = spec.type,
    user = spec.user,
    queue = spec.queue,
    groups = groups,
    tags = tags,
    master_kind = spec.master_kind,
    master_size = spec.master_size,
    disks_wanted = spec.disks_wanted,
    gang = spec.gang,
    label = spec.label,
    lasting = spec.service ~= nil,
  })
  if past then
    c_spec.attempt, c_spec.submitted = past.attempt or 1, past.submitted
    c_spec.memory_ms, c_spec.vcore_ms = past.memory_seconds * 1000, past.vcore_seconds * 1000
  end
  return check(C.engine_add_app(self.engine, c_spec, native.err))
end

--- Returns the application, or nil and the refusal.
---@param spec heddle.AppSpec
---@return any app
---@return heddle.Admission
function Cluster:submit(spec)
  local app = self:add_app(spec)
  local ok, decision = refusal.catch(self.admit, self, app, spec.queue, spec.priority)
  if ok and not decision.refused then
    return app, decision
  end
  C.engine_remove_app(self.engine, app, "")
  if not ok then
    error(decision)
  end
  return nil, decision
end

---@class heddle.Request
---@field size any # Normalized.
---@field count integer
---@field priority? integer
---@field id? integer
---@field place? string
---@field label? string
---@field relax? boolean
---@field master? boolean
---@field gang? boolean

local request = native.new("struct request")

--- Sets one row of an application's request table.
---@param app any
---@param row heddle.Request
function Cluster:request(app, row)
  request.key.priority, request.key.request_id = row.priority or 1, row.id or 0
  request.place, request.label = row.place or "*", row.label or ""
  request.size, request.count = row.size, row.count
  request.relax, request.master = row.relax ~= false, row.master == true
  request.gang = row.gang == true
  check(C.engine_apply_terms(app, request, native.err))
  check(C.engine_request(self.engine, app, request, native.err))
end

--- What each queue's ACLs grant a user, in YARN's words.
---@param caller heddle.Caller
---@return {path: string, rights: string[]}[]
function Cluster:queue_rights(caller)
  local listed = {}
  for index, queue in
    ipairs(self.policies:ask("describe", { user = caller.user, groups = caller.groups }) or {})
  do
    local rights = { queue.administer and "ADMINISTER_QUEUE" or nil }
    rights[#rights + 1] = queue.submit and "SUBMIT_APPLICATIONS" or nil
    listed[index] = { path = queue.path, rights = rights }
  end
  return listed
end

--- Recounts the engine's books and the policy's, and returns the first discrepancy.
---@return string?
function Cluster:audit()
  if C.engine_check_books(self.engine, native.err) < 0 then
    return native.failure()
  end
  local answer = self.policies:ask("audit")
  return not answer and self.policies.vm:failure() or answer and answer.problem
end

--- Why each of an application's asks waits, with what else an operator should know.
---@param app any
---@return string[]
function Cluster:explain_app(app)
  local lines = {}
  local explained = self.policies:ask("explain_app", app.number) or { asks = {}, more = 0 }
  for _, ask in ipairs(explained.asks) do
    local size = ("%d MB, %s"):format(ask.size.memory, text.count(ask.size.vcores, "vcore"))
    for _, name in ipairs({ unpack(self.facts.resource_names, 3) }) do
      size = ask.size[name] > 0 and ("%s, %d %s"):format(size, ask.size[name], name) or size
    end
    table.insert(lines, ("%d x (%s): %s"):format(ask.count, size, ask.reason))
  end
  if explained.more > 0 then
    table.insert(lines, ("and %d more asks"):format(explained.more))
  elseif not explained.asks[1] then
    table.insert(lines, "it is asking for nothing")
  end
  for _, script in ipairs(self.policies:ask("scripts") or {}) do
    lines[#lines + 1] = script.last_error and ("%s: %s"):format(script.file, script.last_error)
  end
  local failures = self.policies:failures()
  return table.move(failures, 1, #failures, #lines + 1, lines)
end

--- Why a node is not fuller than it is.
---@param node any
---@return string[]
function Cluster:explain_node(node)
  local handle = self.facts.node.wrap(node)
  local explained = self.policies:ask("explain_node", node.pooled.slot) or { obstacles = {} }
  local summary = "%s is %s, with %d containers and %d of %d MB free"
  local lines = {
    summary:format(
      handle.id,
      handle.state,
      handle.containers,
      handle.free.memory,
      handle.total.memory
    ),
  }
  if handle.held_for then
    table.insert(
      lines,
      ("it is held until it has room for an ask of %s"):format(handle.held_for.id)
    )
  end
  if handle.share < 1 then
    local limit = ("only %g%% of it may be used (%s)"):format(
      handle.share * 100,
      explained.limited_by
    )
    table.insert(lines, explained.reason and limit .. ": " .. explained.reason or limit)
  end
  if handle.penalty > 0 then
    table.insert(
      lines,
      ("scripts give it a penalty of %g, so other nodes are used first"):format(handle.penalty)
    )
  end
  if handle.temperature and handle.penalty > 0 and not explained.reason then
    table.insert(lines, ("its temperature is %g °C"):format(handle.temperature))
  end
  for _, disk in ipairs(handle.disks) do
    lines[#lines + 1] = disk.state ~= "good" and ("its disk %s is %s"):format(disk.path, disk.state)
      or nil
  end
  for _, obstacle in ipairs(text.sorted_keys(explained.obstacles)) do
    table.insert(
      lines,
      ("%s: %s"):format(text.count(explained.obstacles[obstacle], "waiting ask"), obstacle)
    )
  end
  if next(explained.obstacles) == nil then
    table.insert(lines, "nothing is waiting")
  end
  return lines
end

return Cluster
