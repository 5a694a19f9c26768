-- An application master that behaves as Hadoop's client libraries do.
local credentials = require("heddle.hadoop.credentials")
local ids = require("heddle.util.ids")
local ledger = require("spec.chaos.ledger")
local network = require("spec.chaos.network")
local text = require("heddle.util.text")
local world = require("spec.chaos.world")

local app_master = {}

-- Long enough for any fault to pass, and the news of a container's end to come.
local TASK_PATIENCE_MS = 200000

local MESSAGES = {
  registerApplicationMaster = { "register_master_request", "register_master_reply" },
  allocate = { "allocate_request", "allocate_reply" },
  finishApplicationMaster = { "finish_master_request", "finish_master_reply" },
}

local function name_of(id)
  local app = id.attempt.app
  return ids.container(app.cluster_timestamp, app.number, id.attempt.attempt, id.number)
end

-- Tries until the manager answers. Returns the reply, or nil and the exception.
local function call(master, method, request)
  local messages = MESSAGES[method]
  while true do
    local reply, result = network.rpc(master.machine, {
      port = 8030,
      method = method,
      token = master.token,
      request = messages[1],
      reply = messages[2],
      orderly = true,
    }, request)
    if reply or result.exception or result.invalid_token then
      return reply, result.exception or "InvalidToken"
    end
    world.sleep(300)
  end
end

-- Takes over the tasks of earlier attempts, and the tokens for their nodes.
local function inherit(master, reply)
  for _, node_token in ipairs(reply.node_tokens) do
    master.node_tokens[node_token.node.port] = node_token.token.identifier
  end
  for _, container in ipairs(reply.kept) do
    local name = name_of(container.id)
    local process = ledger.processes[name]
    world.expect(process and process.is_task, "%s is passed on, and is no task", name)
    world.expect(master.node_tokens[container.node.port], "%s comes without a node's token", name)
    world.count("inherited containers")
    -- On registering again it also hears of its own, of which it may be releasing some.
    if not master.released[name] then
      master.running[name] = master.running[name] or { id = container.id, since = world.now }
    end
  end
end

local function register(master)
  local reply, exception = call(master, "registerApplicationMaster", {})
  master.response_id = 0
  if reply then
    inherit(master, reply)
  end
  return reply or exception:find("InvalidApplicationMasterRequest")
end

local function release(master, name)
  table.insert(master.releases, master.running[name].id)
  master.running[name], master.released[name] = nil, true
end

local function start(master, container)
  local name, port = name_of(container.id), container.node.port
  ledger.note_grant(name)
  master.running[name] = { id = container.id, since = world.now }
  if #text.sorted_keys(master.running) > master.tasks_left then
    return release(master, name)
  end
  local reply = network.rpc(master.machine, {
    port = port,
    method = "startContainers",
    token = master.node_tokens[port],
    request = "start_containers_request",
    reply = "start_containers_reply",
  }, { containers = { { token = container.token, context = { argv = { "task", "9000", "0" } } } } })
  if not reply or reply.failed[1] then
    release(master, name)
  end
end

local function take(master, reply)
  master.response_id = reply.response_id
  master.token = reply.master_token and reply.master_token.identifier or master.token
  inherit(master, reply)
  for _, status in ipairs(reply.ended) do
    local name = name_of(status.id)
    if master.running[name] then
      ledger.check_exit_code(name, status.exit_code)
      master.running[name] = nil
      master.tasks_left = master.tasks_left - (status.exit_code == 0 and 1 or 0)
    end
  end
  for _, container in ipairs(reply.granted) do
    start(master, container)
  end
  for _, name in ipairs(text.sorted_keys(master.running)) do
    if world.now - master.running[name].since > TASK_PATIENCE_MS then
      world.expect(ledger.was_lost(name), "the master of %s never heard of its end", name)
      release(master, name)
    end
  end
end

-- Returns false if the manager will have no more of this master.
local function allocate(master)
  local wanted = math.max(master.tasks_left - #text.sorted_keys(master.running), 0)
  local size = { memory = 1024, vcores = 1 }
  local reply, exception = call(master, "allocate", {
    response_id = master.response_id,
    asks = { { priority = {}, place = "*", size = size, count = wanted } },
    releases = master.releases,
  })
  if reply then
    master.releases = {}
    take(master, reply)
  elseif exception:find("NotRegistered") then
    world.count("masters that registered again")
    return register(master)
  end
  return reply ~= nil or exception:find("InvalidResourceRequest") ~= nil
end

-- Returns its exit code.
function app_master.run(process, its_credentials)
  local master = {
    machine = process.machine,
    token = credentials.tokens(its_credentials)[1].identifier,
    tasks_left = math.random(6),
    running = {},
    releases = {},
    released = {},
    node_tokens = {},
  }
  local going = register(master)
  while going and master.tasks_left > 0 do
    world.sleep(math.random(100, 1000))
    going = not world.chance(tonumber(process.environment.CRASH_RATE)) and allocate(master)
  end
  while going do
    local reply, exception = call(master, "finishApplicationMaster", { final_status = "SUCCEEDED" })
    if reply and reply.unregistered then
      local id = ids.app_of_container(process.name)
      local report = network.http("", "app", { app = id }) -- It may have been killed first.
      if report then
        ledger.note_verdict(id, report.final_status)
      end
      world.count("masters that succeeded")
      return 0
    end
    world.sleep(100)
    going = reply or (exception:find("NotRegistered") and register(master))
  end
  return 1
end

return app_master
