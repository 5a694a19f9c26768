--- /heddle/v1/view/NAME: what the console and `heddle top` show, cut down to what a person can take in.
local Instance = require("heddle.drivers.service.instance")
local accounts = require("heddle.daemon.security.accounts")
local apps = require("heddle.scheduler.apps")
local demand = require("heddle.protocols.monitoring.demand")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.daemon.reloads")
local server = require("heddle.daemon.server")
local service_reports = require("heddle.drivers.service.reports")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")
local time_line = require("heddle.protocols.routes.time_line")

---@type table<string, heddle.Route>
local views = {}

local MOST_ROWS = 200

---@param name string
---@param parameters table<string, string>
---@param handle fun(request: table, account: heddle.Account): table
local function survey(name, parameters, handle)
  views[name] = { parameters = parameters, handle = handle, surveys = true }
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

views.overview = {
  parameters = {},
  handle = function(_, account)
    local engine, policies = server.engine, server.cluster.policies
    local total, used = { memory = 0, vcores = 0 }, { memory = 0, vcores = 0 }
    for _, partition in ipairs(server.cluster:partitions()) do
      for resource in pairs(total) do
        total[resource] = total[resource] + partition.total[resource]
        used[resource] = used[resource] + partition.used[resource]
      end
    end
    local failures = policies:failures()
    failures[#failures + 1] = store.failure()
    return {
      user = account.user,
      now = server.now(),
      total = total,
      used = used,
      nodes = engine.node_pool.count,
      apps = engine.app_pool.count,
      containers = engine.container_pool.count,
      placements = tonumber(engine.placements),
      generation = policies:current().number,
      failures = failures,
    }
  end,
}

---@param queue heddle.Queue
---@return table[]?
local function users_of(queue)
  local users = {}
  for index, user in ipairs(queue.details and queue.details.users or {}) do
    users[index] = { name = user.name, used = user.used.memory, limit = user.limit.memory }
  end
  return users[1] and users
end

survey("queues", {}, function(_, account)
  local caller = { user = account.user, groups = account.groups }
  local rows, demands, total = {}, demand(), server.cluster:partitions()[1].total.memory
  for index, queue in ipairs(server.cluster.policies:ask("describe", caller) or {}) do
    rows[index] = {
      path = queue.path,
      state = queue.state,
      guaranteed = queue.guaranteed_memory or 0,
      used = queue.memory or 0,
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

survey("nodes", { filter = "string?" }, function(request)
  local nodes, by_rack, racks = {}, {}, {}
  for _, node in ipairs(server.cluster.facts:nodes()) do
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
end)

survey("hottest", { count = "integer" }, function(request)
  local found = {}
  for _, node in ipairs(server.cluster.facts:nodes()) do
    found[#found + 1] = node.temperature and describe_node(node, false)
  end
  table.sort(found, function(a, b)
    return a.celsius > b.celsius or (a.celsius == b.celsius and a.id < b.id)
  end)
  return { unpack(found, 1, math.min(#found, math.max(request.count, 0), MOST_ROWS)) }
end)

--- The short reason why each application waits, by its number.
---@return table<integer, string>
local function gists_by_app()
  local gists, by_app = server.cluster.policies:ask("gists") or {}, {}
  for _, ask in ipairs(server.cluster.facts.ask.all()) do
    if ask.count > 0 then
      by_app[ask.usage.app.number] = gists[ask.pooled.slot]
    end
  end
  return by_app
end

--- Those that have not ended come first, and the newest first among like.
survey("apps", { filter = "string?" }, function(request)
  local all, gists, found, ended = records.all(), gists_by_app(), {}, {}
  for index = #all, 1, -1 do
    local app = all[index]
    local standing = gists[app.number] and "waiting " .. gists[app.number] or app.final_status
    if matches(request.filter, app.id, app.name, app.user, app.queue, app.state, standing) then
      table.insert(app.finished and ended or found, app)
    end
  end
  return first_rows(table.move(ended, 1, #ended, #found + 1, found), function(record)
    local report = apps.stored_report(record, false)
    report.reason = gists[record.number]
    return report
  end)
end)

survey("plan", { hours = "integer" }, function(request, account)
  refusal.check(request.hours >= 1 and request.hours <= 24 * 366, "hours must be from 1 to 8784")
  return time_line(account, request.hours * 3600, MOST_ROWS)
end)

survey("services", { filter = "string?" }, function(request, account)
  local found, is_admin = {}, accounts.is_admin(account)
  for _, key in ipairs(text.sorted_keys(Instance.all)) do
    found[#found + 1] = matches(request.filter, key) and Instance.all[key] or nil
  end
  return first_rows(found, function(instance)
    local report = service_reports.summary(instance)
    if is_admin or instance.user == account.user then
      report.members, report.note = service_reports.members(instance), instance.note
    end
    return report
  end)
end)

--- Those of the generation that rules are as they stand, and others' as they last stood.
---@param generation heddle.Generation
---@return table[]
local function scripts_of(generation)
  local policies, bundle, scripts = server.cluster.policies, generation.bundle, {}
  for index, name in ipairs(bundle.scripts) do
    scripts[index] = { name = name, file = bundle.modules[name].file }
  end
  return generation == policies:current() and policies:ask("scripts")
    or generation.scripts
    or scripts
end

---@param number? integer
---@return heddle.Generation?
local function generation_numbered(number)
  local policies = server.cluster.policies
  for _, generation in ipairs(policies.generations) do
    if generation.number == number then
      return generation
    end
  end
  refusal.check(not number, "that generation is not kept")
  return policies:current()
end

survey("policies", { generation = "integer?" }, function(request, account)
  local chosen, generations, modules = generation_numbered(request.generation), {}, {}
  for _, each in ipairs(server.cluster.policies.generations) do
    table.insert(generations, 1, { number = each.number, loaded = each.loaded, cause = each.cause })
  end
  for index, name in ipairs(text.sorted_keys(chosen and chosen.bundle.modules or {})) do
    modules[index] = { name = name, file = assert(chosen).bundle.modules[name].file }
  end
  return {
    generations = generations,
    chosen = chosen and chosen.number,
    scripts = chosen and scripts_of(chosen) or {},
    modules = modules,
    refusal = accounts.is_admin(account) and reloads.last_refusal or nil,
  }
end)

--- A script may hold secrets.
views.source = {
  parameters = { generation = "integer", module = "string" },
  handle = function(request, account)
    accounts.require_admin(account, "read a policy's source")
    local modules = assert(generation_numbered(request.generation)).bundle.modules
    return refusal.check(modules[request.module], "that generation has no such script")
  end,
}

return views
