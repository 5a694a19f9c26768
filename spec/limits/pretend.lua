-- Nodes and masters that are only their calls to the manager.
local flood = require("spec.support.flood")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")

local pretend = {}

local TRACKER = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB"
local CALLS_AT_ONCE, BYTES_AT_ONCE = 200, 4 * 2 ^ 20

-- A loopback address for each number.
function pretend.host(number)
  return ("127.%d.%d.%d"):format(1 + math.floor(number / 65536), number / 256 % 256, number % 256)
end

function pretend.registration(number, slots)
  local node = { host = pretend.host(number), port = 8041 }
  local total = { memory = 1024 * slots, vcores = slots }
  return protobuf.encode("register_node_request", { node = node, http_port = 8042, total = total })
end

-- Sends `registration(number)` for each number. Returns the first refusal.
function pretend.register(cluster, count, registration)
  local tracker, sent = rpc.connect(cluster.ports["resource-tracker.address"], TRACKER), 0
  while sent < count do
    local requests, bytes = {}, 0
    while sent < count and #requests < CALLS_AT_ONCE and bytes < BYTES_AT_ONCE do
      sent = sent + 1
      table.insert(requests, registration(sent))
      bytes = bytes + #requests[#requests]
    end
    local replies, refusal = flood.call_all(tracker, "registerNodeManager", requests)
    for _, reply in ipairs(replies) do
      reply = protobuf.decode("register_node_reply", reply)
      refusal = refusal or reply.action ~= "NORMAL" and reply.diagnostics or nil
    end
    if refusal then
      return refusal
    end
  end
  tracker.socket:close()
end

-- A node gets no containers until its first heartbeat.
function pretend.heartbeats(cluster, first, last)
  local tracker = rpc.connect(cluster.ports["resource-tracker.address"], TRACKER)
  for start = first, last, CALLS_AT_ONCE do
    local requests = {}
    for number = start, math.min(start + CALLS_AT_ONCE - 1, last) do
      local status = { node = { host = pretend.host(number), port = 8041 } }
      table.insert(requests, protobuf.encode("heartbeat_request", { status = status }))
    end
    local _, refusal = flood.call_all(tracker, "nodeHeartbeat", requests)
    assert(not refusal, refusal)
  end
  tracker.socket:close()
end

-- Nodes that each have room for so many containers of 1 GB.
function pretend.nodes(cluster, count, slots)
  local refusal = pretend.register(cluster, count, function(number)
    return pretend.registration(number, slots)
  end)
  assert(not refusal, refusal)
  pretend.heartbeats(cluster, 1, count)
end

-- What one of rpc.master does after the manager has restarted.
function pretend.register_again(cluster, master)
  local port = cluster.ports["scheduler.address"]
  master.connection = assert(rpc.connect(port, rpc.MASTERS, { token = master.token }))
  master.response_id = 0
  assert(master.connection:call("registerApplicationMaster", "register_master_request", {}))
end

return pretend
