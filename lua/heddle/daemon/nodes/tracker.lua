--- Nodes' racks, and reports on them, including those that have gone.
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local keys = require("heddle.config.keys")
local labels = require("heddle.scheduler.labels")
local log = require("heddle.util.log")
local native = require("heddle.native")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local roster = require("heddle.daemon.nodes.host_lists")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local C = native.C

local nodes = {}

local DEFAULT_RACK = "/default-rack"
local SCRIPT_SECONDS = 10
local DEPARTED_KEPT = 1000

--- A list of more nodes leaves out their sensors and disks, which would make it very long.
local MOST_IN_DETAIL = 100

--- The reports of nodes that were lost or shut down, oldest first.
local departed = {}

--- The rows of drained nodes, by address. A drain holds while its node is away.
local drained = {}

--- Runs a program on a worker thread, and returns its output if it succeeds.
---@param words string[]
---@return string?
local function output_of(words)
  return fibers.look_up(
    C.LOOKUP_OUTPUT,
    ("timeout -s KILL %d %s </dev/null"):format(SCRIPT_SECONDS, text.shell_words(words))
  )
end

--- Prints the rack on the last line that is for either name. The table may be on a slow disk.
local TABLE_SEARCH =
  [[{ sub(/^\357\273\277/, "") } $1 == host || $1 == ip { rack = $2 } END { print rack }]]

--- Like Hadoop, this gives the script the host's address. A table may list its name or its address.
---@param host string
---@return string
local function rack_of(host)
  local script = server.config:locate(keys.read(server.config, "net.topology.script.file.name"))
  local table_file = server.config:locate(keys.read(server.config, "net.topology.table.file.name"))
  local mapping = keys.read(server.config, "net.topology.node.switch.mapping.impl") or ""
  if not script and not table_file then
    return DEFAULT_RACK
  end
  local ip = fibers.look_up(C.LOOKUP_ADDRESS, host) or host
  local by_table = table_file and (not script or mapping:find("TableMapping$"))
  local output = output_of(
    by_table and { "awk", "-v", "host=" .. host, "-v", "ip=" .. ip, TABLE_SEARCH, table_file }
      or { script, ip }
  )
  local rack = output and output:match("%S+")
  if not output then
    log.warn(
      "%s failed, so %s is in %s",
      by_table and "reading " .. table_file or script,
      host,
      DEFAULT_RACK
    )
  end
  return rack and (text.starts_with(rack, "/") and rack or "/" .. rack) or DEFAULT_RACK
end

---@param address string
---@return boolean
function nodes.is_drained(address)
  return drained[address] ~= nil
end

--- Gives a node that has come, or come back, what operators have said of it.
---@param node any
local function recognise(node)
  local address = ffi.string(node.address)
  C.engine_drain_node(server.engine, node, nodes.is_drained(address) or roster.is_retiring(address))
  labels.apply(node)
end

---@param node any
---@param is_drained? boolean # By an operator; by default, as before.
function nodes.save(node, is_drained)
  local address = ffi.string(node.address)
  local row = {
    host = ffi.string(node.host.name),
    port = node.port,
    http_port = C.manager_node_http_port(node),
    rack = ffi.string(node.rack.name),
    total = server.cluster:amounts(node.total),
    draining = is_drained or is_drained == nil and nodes.is_drained(address),
  }
  drained[address] = row.draining and row or nil
  store.put("node/" .. address, row)
end

--- It is closed until it has registered again, and is lost if it does not.
---@param row table
local function await(row)
  local total = {}
  for _, name in ipairs(server.cluster.facts.resource_names) do
    total[name] = row.total[name]
  end
  local spec = native.new("struct node_spec", {
    host = row.host,
    port = row.port,
    rack = row.rack,
    label = "",
    total = server.cluster:vector(total),
  })
  local node = native.check(C.manager_await_node(server.manager, spec, row.http_port, native.err))
  recognise(node)
end

---@param rows table<string, any>
function nodes.restore(rows)
  local stored = store.within(rows, "node")
  for _, address in ipairs(text.sorted_keys(stored)) do
    local row = stored[address]
    drained[address] = row.draining and row or nil
    if not row.away then
      await(row)
    end
  end
end

--- The reply waits for the store: once a node works, the next manager must know to wait for it.
---@param call any # The struct rpc_call, which this answers.
---@param request table
function nodes.register(call, request)
  local host = request.node.host
  if #host > C.MAX_PLACE_NAME or not host:find("^%w[%w._-]*$") then
    refusal.raise("a node's name must be a host name or an IPv4 address")
  end
  local rack = rack_of(host) -- First, since the lists may change while this waits.
  if not roster.may_register(host, host .. ":" .. request.node.port) then
    local why = ("Disallowed NodeManager from %s, Sending SHUTDOWN signal to the NodeManager."):format(
      host
    )
    local dismissal =
      protobuf.encode("register_node_reply", { action = "SHUTDOWN", diagnostics = why })
    return C.rpc_reply_packed(call, dismissal, #dismissal)
  end
  local packed = C.manager_register_node(server.manager, call, rack)
  local reply = native.take(packed.data, packed.len)
  local node = C.engine_find_node(server.engine, host, request.node.port)
  if node ~= nil then
    recognise(node)
    nodes.save(node)
  end
  store.settle()
  C.rpc_reply_packed(call, reply, #reply)
end

---@param notice string # The text of an EVENT_NODE_REMOVED.
function nodes.note_removed(notice)
  local id, why, rack = notice:match("^(.-)\n(.-)\n(.*)$")
  local host, port = id:match("^(.*):(.-)$")
  local nothing = { memory = 0, vcores = 0 }
  log.info("node %s is gone: %s", id, why)
  local is_back = C.engine_find_node(server.engine, host, tonumber(port)) ~= nil
  if not is_back and drained[id] then
    drained[id].away = true
    store.put("node/" .. id, drained[id])
  elseif not is_back then
    store.erase("node/" .. id)
  end
  table.insert(departed, {
    id = id,
    host = host,
    port = tonumber(port),
    http_port = 0,
    rack = rack,
    state = why,
    total = nothing,
    used = nothing,
    containers = 0,
    health = "",
    last_heard = server.now(),
  })
  if #departed > DEPARTED_KEPT then
    table.remove(departed, 1)
  end
end

---@param node heddle.Node
---@return table
local function report_on(node)
  local object = server.cluster.facts.node.resolve(node)
  return {
    id = node.id,
    host = node.host,
    port = node.port,
    http_port = C.manager_node_http_port(object),
    rack = node.rack,
    label = node.label,
    attributes = next(node.attributes) and node.attributes or nil,
    state = node.state,
    total = node.total,
    used = node.used,
    containers = node.containers,
    health = ffi.string(C.manager_node_health(object)),
    last_heard = tonumber(object.last_heartbeat),
    temperature = node.temperature,
    sensor = node.temperature and ffi.string(object.readings.hottest.name),
    max_temperature = node.max_temperature,
    critical_temperature = node.critical_temperature,
    cpu_load = node.cpu_load,
    memory_load = node.memory_load,
    penalty = node.penalty,
    share = node.share,
  }
end

---@param report table
---@param node heddle.Node
---@return table
local function with_hardware(report, node)
  report.sensors, report.disks = node.sensors, node.disks
  return report
end

--- The nodes that a name stands for, with their sensors and disks.
---@param name string
---@return table[]
function nodes.details(name)
  local reports = {}
  for index, object in ipairs(server.cluster:find_nodes(name)) do
    local node = server.cluster.facts.node.wrap(object)
    reports[index] = with_hardware(report_on(node), node)
  end
  return reports
end

--- Every node, and then those that have gone and not come back.
---@return table[]
function nodes.reports()
  local all, reports, listed = server.cluster.facts:nodes(), {}, {}
  for index, node in ipairs(all) do
    listed[node.id] = true
    reports[index] = #all <= MOST_IN_DETAIL and with_hardware(report_on(node), node)
      or report_on(node)
  end
  for index = #departed, 1, -1 do
    local report = departed[index]
    reports[#reports + 1] = not listed[report.id] and report or nil
    listed[report.id] = true
  end
  return reports
end

return nodes
