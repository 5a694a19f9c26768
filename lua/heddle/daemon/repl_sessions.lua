--- The REPL's routes, on the Unix socket. Each connection has a sandbox of its own, so that a
--- runaway line costs only that connection its variables. A line runs in a copy of the manager, with
--- which the sandbox's memory is shared: so it holds nobody up, and its variables stay.
local accounts = require("heddle.daemon.security.accounts")
local forks = require("heddle.daemon.forks")
local json = require("heddle.util.json")
local keys = require("heddle.config.keys")
local message = require("heddle.util.message")
local native = require("heddle.native")
local operations = require("heddle.daemon.operations")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local services = require("heddle.drivers.service.reports")

local C = native.C

local repl = { routes = {} }

local MAX_SANDBOXES = 32

--- By connection.
local sandboxes, count = {}, 0

---@param connection integer
function repl.close(connection)
  if sandboxes[connection] then
    C.sandbox_destroy(sandboxes[connection])
    sandboxes[connection], count = nil, count - 1
  end
end

---@param account heddle.Account
---@return ffi.cdata*
local function sandbox_of(account)
  if
    not account.privileged
    and not accounts.is_in(account, keys.read(server.config, "heddle.repl.group"))
  then
    local complaint =
      "User %s may not use the REPL: it is for root, the manager's user and heddle.repl.group"
    refusal.raise_as("denied", complaint, account.user)
  elseif not sandboxes[account.connection] then
    if count == MAX_SANDBOXES then
      refusal.raise("at most %d REPLs may be open at once", MAX_SANDBOXES)
    end
    local limits = native.new("struct sandbox_limits", {
      memory_mb = keys.read(server.config, "heddle.policy.memory-limit-mb"),
      call_ms = keys.read(server.config, "heddle.policy.call-limit-ms"),
      outlasts_forks = true,
    })
    local sandbox = native.check(C.sandbox_create("heddle.repl", nil, limits, native.err))
    sandboxes[account.connection], count = sandbox, count + 1
    local history = C.manager_history(server.manager)
    message.ask(
      sandbox,
      "open",
      { engine = native.address(server.engine), history = native.address(history) }
    )
  end
  return sandboxes[account.connection]
end

--- What a line may need that only the policy knows.
---@param need string
---@return table
local function supply(need)
  local policies = server.cluster.policies
  if need == "reservations" then
    return policies.bookings:list(server.now() / 1000)
  elseif need == "services" then
    return services.all()
  end
  return need == "queues" and policies:queues() or policies:ask(need) or {}
end

---@param sandbox ffi.cdata*
---@param method string
---@param request table
---@return table
local function converse(sandbox, method, request)
  local answer = message.ask(sandbox, method, request)
  while answer and answer.need do
    answer = message.ask(sandbox, "resume", supply(answer.need))
  end
  if not (answer and message.ask(sandbox, "rest")) then
    refusal.raise("%s", message.failure(sandbox))
  end
  return answer
end

--- The work's results, or else an answer that says what became of the line.
---@param account heddle.Account
---@param work fun(sandbox: ffi.cdata*): table?, string?
---@return table? answer
---@return heddle.Spool|string|nil text
local function in_copy(account, work)
  local sandbox = sandbox_of(account)
  local ok, result, text = refusal.catch(forks.run, function()
    return work(sandbox)
  end)
  if ok then
    return result, text
  end
  repl.close(account.connection)
  local cause = result.kind == "invalid" and "the line " .. result.message or result.message
  return { problem = cause .. "; it was stopped, and your variables are gone" }
end

--- Actions are taken once the line has ended well.
repl.routes.evaluate = {
  acts = true,
  parameters = { source = "string", write = "boolean", json = "boolean", rows = "integer?" },
  handle = function(request, account)
    local answer, whole_reply = in_copy(account, function(sandbox)
      local answer = converse(sandbox, "evaluate", request)
      if answer.actions and answer.actions[1] then
        return answer
      end
      answer.actions, answer.done = nil, {}
      return nil, json.encode(answer)
    end)
    if not answer then
      return nil, whole_reply
    end
    local actions = answer.actions or {}
    answer.actions, answer.done = nil, {}
    for _, action in ipairs(actions) do
      action.by = account.user .. " in the REPL"
      local ok, result = refusal.catch(operations.act, action, account)
      if not ok then
        answer.problem = result.message
        break
      end
      table.insert(answer.done, result)
    end
    if answer.done[1] then
      operations.acknowledge()
    end
    return answer
  end,
}

repl.routes.complete = {
  acts = true,
  parameters = { word = "string" },
  handle = function(request, account)
    local answer = in_copy(account, function(sandbox)
      return converse(sandbox, "complete", request)
    end)
    return answer and answer.completions or {}
  end,
}

return repl
