-- A great many requests to a manager, over a few connections that each have several under way.
local json = require("heddle.util.json")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local uv = require("luv")

local flood = {}

local CONNECTIONS, PATIENCE_SECONDS, CALLS_AT_ONCE = 64, 900, 200

local function http_request(route, body, user)
  local header = "POST /heddle/v1/%s%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
  body = type(body) == "string" and body or json.encode(body)
  return header:format(route, user and "?user.name=" .. user or "", #body) .. body
end

-- Returns nothing until the whole reply is there.
local function read_reply(received)
  local headers, start = received:match("^(.-\r\n)\r\n()")
  local size = headers and tonumber(headers:match("Content%-Length: (%d+)"))
  if size and #received >= start + size - 1 then
    return tonumber(headers:match("^%S+ (%d+)")), received:sub(start)
  end
end

local function keep_asking(port, run)
  local tcp, received, index = uv.new_tcp(), "", nil
  local function hang_up(problem)
    run.refusal, run.open = run.refusal or problem, run.open - 1
    tcp:close()
  end
  local function ask()
    if run.refusal or run.sent == run.count then
      return hang_up()
    end
    run.sent = run.sent + 1
    index, received = run.sent, ""
    tcp:write(http_request(run.compose(index)))
  end
  local function on_read(_, more)
    if not more then
      return hang_up("the manager hung up")
    end
    received = received .. more
    local status, body = read_reply(received)
    if status == 200 then
      run.answered = run.answered + 1
      run.on_reply(index, body)
      ask()
    elseif status then
      hang_up(body)
    end
  end
  tcp:connect("127.0.0.1", port, function(problem)
    if problem then
      return hang_up(problem)
    end
    tcp:read_start(on_read)
    ask()
  end)
end

-- Posts until one is refused. `compose(index)` returns a route, a body and perhaps a user.
-- Returns how many were answered, and the refusal. Options: connections, on_reply(index, body).
function flood.post(cluster, count, compose, options)
  options = options or {}
  local run = { count = count, compose = compose, sent = 0, answered = 0 }
  run.open = math.min(count, options.connections or CONNECTIONS)
  run.on_reply = options.on_reply or function() end
  for _ = 1, run.open do
    keep_asking(cluster.ports["webapp.address"], run)
  end
  process.wait_until(function()
    return run.open == 0
  end, nil, PATIENCE_SECONDS)
  return run.answered, run.refusal
end

-- Returns the reply to one request, or nil and the refusal.
function flood.call(cluster, route, body, user)
  local reply
  local function keep(_, text)
    reply = json.decode(text)
  end
  local _, refusal = flood.post(cluster, 1, function()
    return route, body, user
  end, { on_reply = keep })
  return reply, refusal
end

-- What `heddle run -- true` sends, with these fields changed.
function flood.job(fields)
  local job = { argv = { "true" }, count = 1, queue = "default", priority = 0, tags = {} }
  job.resources = { memory = 1024, vcores = 1 }
  for name, value in pairs(fields or {}) do
    job[name] = value
  end
  return job
end

-- Makes a few calls of Hadoop RPC at once. Returns the replies, in any order, and the first refusal.
function flood.call_all(client, method, requests)
  local frames, replies, refusal = {}, {}, nil
  for index, request in ipairs(requests) do
    frames[index] = client:compose(method, request)
  end
  client.socket:send(table.concat(frames))
  for _ = 1, #requests do
    local reply, complaint = client:receive()
    replies[#replies + 1], refusal = reply, refusal or complaint
  end
  return replies, refusal
end

-- Submits as Hadoop's client does, until one is refused. `command(index)` is that of its master.
-- Returns how many were taken, and the refusal.
function flood.submit(cluster, user, count, command)
  local client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = user })
  local taken, refusal = 0, nil
  while taken < count and not refusal do
    local requests = {}
    for index = 1, math.min(count - taken, CALLS_AT_ONCE) do
      requests[index] = ""
    end
    for index, reply in ipairs((flood.call_all(client, "getNewApplication", requests))) do
      local submission = {
        id = protobuf.decode("new_application_reply", reply).id,
        name = "word count " .. taken + index,
        master = { command = { command(taken + index) } },
        master_size = { memory = 1024, vcores = 1 },
      }
      requests[index] = protobuf.encode("submit_request", { submission = submission })
    end
    local replies, complaint = flood.call_all(client, "submitApplication", requests)
    taken, refusal = taken + #replies, complaint
  end
  client.socket:close()
  return taken, refusal
end

-- Starts the manager without the log's lines for each application, node and the like, and lets it take its time.
function flood.start_manager(cluster)
  local routine = " INFO +(application_|reservation_|node |service )"
  local filter = ('exec "$0" "$@" 2> >(grep --line-buffered -vE "%s" >&2)'):format(routine)
  cluster.manager = cluster:start({ "manager", wrapper = { "bash", "-c", filter } })
  cluster.manager:wait_for("the manager is listening", PATIENCE_SECONDS)
end

-- In bytes. With "VmHWM", the most that it has had.
function flood.resident(child, field)
  local file = assert(io.open(("/proc/%d/status"):format(child.pid)))
  local kilobytes = file:read("*a"):match((field or "VmRSS") .. ":%s*(%d+)")
  file:close()
  return kilobytes * 1024
end

return flood
