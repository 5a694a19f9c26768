--- Keeps applications' delegation tokens alive for as long as they run, and then cancels them.
--- Nothing is stored: a new manager finds the tokens in its applications' credentials.
local base64 = require("heddle.util.base64")
local callers = require("heddle.daemon.security.kerberos")
local credentials = require("heddle.hadoop.credentials")
local delegation = require("heddle.daemon.security.delegation_tokens")
local fibers = require("heddle.daemon.fibers")
local json = require("heddle.util.json")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local turnstile = require("heddle.daemon.semaphore")
local webhdfs = require("heddle.config.webhdfs")

local C = native.C

--- A token, which several applications may share.
---@class heddle.Lease
---@field token heddle.HadoopToken
---@field app string # The first to hold it, for the log.
---@field holders integer
---@field cancels boolean # All of them want that.
---@field watchers table<integer, boolean>

local renewals = {}

local MOST_AT_ONCE = 16
local RENEW_AFTER = 0.8 -- Of the time that it has left.
local SHORTEST_WAIT_MS, LONGEST_RETRY_MS = 1000, 600000

--- Of memory, for a lease and the fiber that renews it.
local LEASE_BYTES = 4096

--- NodeManagers write an application's logs to HDFS after it has ended, with its token.
local AGGREGATION_MS = 600000

---@type table<string, heddle.Lease>
local leases = {}
local in_turn = turnstile(MOST_AT_ONCE)

--- A token's service is its user's word, so only NameNodes that the configuration names are called.
---@param operation integer
---@param token heddle.HadoopToken
---@return any
local function call_hdfs(operation, token)
  local pair = token.service:match("^ha%-hdfs:(.+)$")
  local content = base64.for_url(credentials.encode(token))
  local fields = webhdfs.secured(server.config, {
    operation = operation,
    namenodes = webhdfs.address(
      server.config,
      pair and server.config:get("dfs.ha.namenodes." .. pair) and pair
    ),
    path = "/",
    content = content,
    size = #content,
  })
  local code, answer = in_turn(fibers.await, function(ticket)
    C.manager_use_files(server.manager, native.new("struct file_request", fields), ticket)
  end)
  return json.decode(refusal.check(code == C.ANSWER_GIVEN and answer, answer))
end

--- By the kind of token. `renew` returns when it now expires.
local ISSUERS = {
  HDFS_DELEGATION_TOKEN = {
    renew = function(token)
      local answer = call_hdfs(C.OPERATION_RENEW_TOKEN, token)
      return refusal.check(
        type(answer) == "table" and tonumber(answer.long),
        "it is not WebHDFS that answers"
      )
    end,
    cancel = function(token)
      call_hdfs(C.OPERATION_CANCEL_TOKEN, token)
    end,
  },
  [delegation.KIND] = {
    renew = function(token)
      return delegation.renew(callers.manager_user(), token)
    end,
    cancel = function(token)
      delegation.cancel(callers.manager_user(), token)
    end,
  },
}

---@param key string
---@param lease heddle.Lease
local function keep_alive(key, lease)
  local issuer, failures = ISSUERS[lease.token.kind], 0
  while lease.holders > 0 do
    local ok, result = refusal.catch(issuer.renew, lease.token)
    failures = ok and 0 or failures + 1
    if failures == 1 then
      log.warn("the %s of %s cannot be renewed: %s", lease.token.kind, lease.app, result.message)
    end
    local wait = ok and (result - server.now()) * RENEW_AFTER
      or math.min(SHORTEST_WAIT_MS * 2 ^ (failures - 1), LONGEST_RETRY_MS)
    if lease.holders > 0 then
      fibers.watch(lease.watchers, math.max(math.floor(wait), SHORTEST_WAIT_MS))
    end
  end
  leases[key] = nil
  if lease.cancels and failures == 0 then
    issuer.cancel(lease.token)
  end
end

--- About how many bytes it takes to keep an application's tokens alive.
---@param record heddle.Record
---@return number
function renewals.weigh(record)
  local launch = record.launch --[[@as table]]
  local bytes = 0
  local file = callers.need_tickets() and (launch.context or launch).credentials
  for _, token in ipairs(file and credentials.tokens(file) or {}) do
    bytes = bytes + (ISSUERS[token.kind] and LEASE_BYTES + 2 * #credentials.encode(token) or 0)
  end
  return bytes
end

--- An application that has been accepted, or restored.
---@param record heddle.Record
function renewals.hold(record)
  local launch = record.launch --[[@as table]]
  if not callers.need_tickets() then
    return
  end
  record.leases = {}
  for _, token in ipairs(credentials.tokens((launch.context or launch).credentials)) do
    local key = ISSUERS[token.kind] and credentials.encode(token, "")
    if key then
      local is_new = not leases[key]
      local lease = leases[key]
        or { token = token, app = record.id, holders = 0, cancels = true, watchers = {} }
      lease.holders, lease.cancels = lease.holders + 1, lease.cancels and not launch.keeps_tokens
      leases[key] = lease
      table.insert(record.leases, lease)
      if is_new then
        fibers.spawn(keep_alive, key, lease)
      end
    end
  end
end

--- Once its end is stored. It may wait.
---@param record heddle.Record
function renewals.release(record)
  local held = record.leases or {}
  record.leases = nil
  if held[1] and keys.read(server.config, "yarn.log-aggregation-enable") then
    fibers.watch({}, AGGREGATION_MS)
  end
  for _, lease in ipairs(held) do
    lease.holders = lease.holders - 1
    if lease.holders == 0 then
      fibers.notify(lease.watchers)
    end
  end
end

return renewals
