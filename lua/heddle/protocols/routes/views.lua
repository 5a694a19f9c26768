--- The routes under view/: what the console and `heddle top` show, cut down to what a person can take in.
local demand = require("heddle.protocols.monitoring.demand")
local refusal = require("heddle.util.refusal")
local service_reports = require("heddle.drivers.service.reports")
local states = require("heddle.scheduler.states")
local text = require("heddle.util.text")
local time_line = require("heddle.protocols.routes.time_line")

---@type table<string, heddle.Route>
local views = {}

local MOST_ROWS = 200

---@param name string
---@param summary string
---@param parameters table<string, string>
---@param handle fun(context: heddle.Context, request: table): table
---@return heddle.Route
local function view(name, summary, parameters, handle)
  local reply = "An object, or a list, for the console to show."
  views["view/" .. name] =
    { summary = summary, reply = reply, parameters = parameters, handle = handle, forked = true }
  return views["view/" .. name]
end

--- Whether each word of a filter is in one of the texts.
---@param filter? string
---@param ... string
---@return boolean
local function matches(filter, ...)
  local texts = filter and table.concat({ ... }, "\n"):lower() or ""
  for word in (filter or ""):lower():gmatch("%S+") do
    if not texts:find(word, 1, true) then
      return false
    end
  end
  return true
end

---@param items any[]
---@param describe fun(item: any): table
---@return {rows: table[], count: integer}
local function first_rows(items, describe)
  local rows = {}
  for index = 1, math.min(#items, MOST_ROWS) do
    rows[index] = describe(items[index])
  end
  return { rows = rows, count = #items }
end

view("overview", "The cluster's totals, and whatever has failed.", {}, function(context)
  local engine, policies = context.scheduler.engine, context.scheduler.policies
  local total, used = {}, {}
  for _, partition in ipairs(context.scheduler:partitions()) do
    for resource, amount in pairs(partition.total) do
      total[resource] = (total[resource] or 0) + amount
      used[resource] = (used[resource] or 0) + partition.used[resource]
    end
  end
  local failures = policies:failures()
  local election = context.manager.election
  failures[#failures + 1] = context.manager.store:failure() or election and election.failure
  failures[#failures + 1] = context.manager.reloads.files_warning
  return {
    user = context.account.user,
    now = context.scheduler:now(),
    total = total,
    used = used,
    nodes = engine.node_pool.count,
    apps = engine.app_pool.count,
    containers = engine.container_pool.count,
    placements = tonumber(engine.placements),
    generation = policies:current().number,
    failures = failures,
    managers = election and context.manager:web_origins(),
  }
end).forked =
  false

---@param queue heddle.Queue
---@return table[]?
local function users_of(queue)
  local users = {}
  for index, user in ipairs(queue.details and queue.details.users or {}) do
    users[index] = { name = user.name, used = user.used.memory, limit = user.limit.memory }
  end
  return users[1] and users
end

view("queues", "Each queue's guarantee, use, maximum and users.", {}, function(context)
  local caller = { user = context.account.user, groups = context.account.groups }
  local rows, demands, total =
    {}, demand(context.scheduler), context.scheduler:partitions()[1].total.memory
  for index, queue in ipairs(context.scheduler.policies:ask("describe", caller) or {}) do
    rows[index] = {
      path = queue.path,
      state = queue.state,
      guaranteed = queue.guaranteed_memory or 0,
      used = queue.memory or 0,
      resources = queue.resources,
      maximum = math.floor(total * (queue.absolute_maximum or 100) / 100),
      apps = queue.apps or 0,
      waiting = demands[queue.path] and demands[queue.path].containers or 0,
      users = users_of(queue),
    }
  end
  return { rows = rows, total = total }
end)

--- Among many nodes, each only says how many of its disks are bad.
---@param node heddle.Node
---@param in_detail boolean
---@return table
local function describe_node(node, in_detail)
  local disks, bad = node.disks, 0
  for _, disk in ipairs(disks) do
    bad = bad + (disk.state == "good" and 0 or 1)
  end
  return {
    id = node.id,
    state = node.state ~= "RUNNING" and node.state or nil,
    celsius = node.temperature and math.floor(node.temperature + 0.5),
    share = node.share < 1 and node.share or nil,
    used = node.used.memory,
    total = node.total.memory,
    bad_disks = bad > 0 and bad or nil,
    disks = in_detail and disks or nil,
  }
end

view(
  "nodes",
  "The nodes that match every word of `filter`, by rack.",
  { filter = "string?" },
  function(context, request)
    local nodes, by_rack, racks = {}, {}, {}
    for _, node in ipairs(context.scheduler.facts:nodes()) do
      if matches(request.filter, node.id, node.rack .. "/", node.state, node.label) then
        table.insert(nodes, node)
      end
    end
    for _, node in ipairs(nodes) do
      by_rack[node.rack] = by_rack[node.rack] or {}
      table.insert(by_rack[node.rack], describe_node(node, #nodes <= MOST_ROWS))
    end
    for name, members in pairs(by_rack) do
      table.insert(racks, { name = name, nodes = members })
    end
    return { racks = racks, count = #nodes, in_detail = #nodes <= MOST_ROWS }
  end
)

view(
  "hottest",
  "The `count` hottest nodes, and 200 at most.",
  { count = "integer" },
  function(context, request)
    local found = {}
    for _, node in ipairs(context.scheduler.facts:nodes()) do
      found[#found + 1] = node.temperature and describe_node(node, false)
    end
    table.sort(found, function(a, b)
      return a.celsius > b.celsius or (a.celsius == b.celsius and a.id < b.id)
    end)
    return { unpack(found, 1, math.min(#found, math.max(request.count, 0), MOST_ROWS)) }
  end
)

--- The short reason why each application waits, by its number.
---@param context heddle.Context
---@return table<integer, string>
local function gists_by_app(context)
  local gists, by_app = context.scheduler.policies:ask("gists") or {}, {}
  for _, ask in ipairs(context.scheduler.facts.ask.all()) do
    if ask.count > 0 then
      by_app[ask.usage.app.number] = gists[ask.pooled.slot]
    end
  end
  return by_app
end

--- Those that have not ended come first, and the newest first among like.
view(
  "apps",
  "The first 200 applications that match `filter`, with why each waits.",
  { filter = "string?" },
  function(context, request)
    local all, gists, found, ended = context:listed_apps(), gists_by_app(context), {}, {}
    for index = #all, 1, -1 do
      local app = all[index]
      local standing = gists[app.number] and "waiting " .. gists[app.number] or app.final_status
      if
        matches(
          request.filter,
          app.id,
          app.name,
          app.user,
          app.queue,
          states.published(app.state),
          standing
        )
      then
        table.insert(app.finished and ended or found, app)
      end
    end
    return first_rows(table.move(ended, 1, #ended, #found + 1, found), function(record)
      local report = context:stored_report(record)
      report.reason = gists[record.number]
      return report
    end)
  end
)

view(
  "plan",
  "The reservations of the next `hours`, in each reservable queue.",
  { hours = "integer" },
  function(context, request)
    refusal.check(request.hours >= 1 and request.hours <= 24 * 366, "hours must be from 1 to 8784")
    return time_line(context.scheduler, context.account, request.hours * 3600, MOST_ROWS)
  end
)

view(
  "services",
  "The first 200 services that match `filter`.",
  { filter = "string?" },
  function(context, request)
    local found, is_admin = {}, context.account.is_admin
    for _, key in ipairs(text.sorted_keys(context.manager.services.instances)) do
      found[#found + 1] = matches(request.filter, key) and context.manager.services.instances[key]
        or nil
    end
    return first_rows(found, function(instance)
      local report = service_reports.summary(instance)
      if is_admin or instance.user == context.account.user then
        report.members, report.note = service_reports.members(instance), instance.note
      end
      return report
    end)
  end
)

--- Those of the active generation are as they stand, and others' as they last stood.
---@param context heddle.Context
---@param generation heddle.Generation
---@return table[]
local function scripts_of(context, generation)
  local policies, bundle, scripts = context.scheduler.policies, generation.bundle, {}
  for index, name in ipairs(bundle.scripts) do
    scripts[index] = { name = name, file = bundle.modules[name].file }
  end
  return generation == policies:current() and policies:ask("scripts")
    or generation.scripts
    or scripts
end

---@param context heddle.Context
---@param number? integer
---@return heddle.Generation?
local function generation_numbered(context, number)
  local policies = context.scheduler.policies
  for _, generation in ipairs(policies.generations) do
    if generation.number == number then
      return generation
    end
  end
  refusal.check(not number, "that generation is not kept")
  return policies:current()
end

view(
  "policies",
  "The policy generations that are kept, and the scripts of one.",
  { generation = "integer?" },
  function(context, request)
    local chosen, generations, modules = generation_numbered(context, request.generation), {}, {}
    for _, each in ipairs(context.scheduler.policies.generations) do
      table.insert(
        generations,
        1,
        { number = each.number, loaded = each.loaded, cause = each.cause }
      )
    end
    for index, name in ipairs(text.sorted_keys(chosen and chosen.bundle.modules or {})) do
      modules[index] = { name = name, file = assert(chosen).bundle.modules[name].file }
    end
    return {
      generations = generations,
      chosen = chosen and chosen.number,
      scripts = chosen and scripts_of(context, chosen) or {},
      modules = modules,
      refusal = context.account.is_admin and context.manager.reloads.last_refusal or nil,
    }
  end
)

view(
  "source",
  "The text of a script. For administrators, since it may hold secrets.",
  { generation = "integer", module = "string" },
  function(context, request)
    context:require_admin("read a policy's source")
    local modules = assert(generation_numbered(context, request.generation)).bundle.modules
    return refusal.check(modules[request.module], "that generation has no such script")
  end
).forked =
  false

return views
