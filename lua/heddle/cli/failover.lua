--- `heddle failover`.
local C = require("heddle.native").C
local Client = require("heddle.cli.client")
local ha = require("heddle.config.ha")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local POLL_MS = 10

---@param client heddle.Client
---@param id string
---@return heddle.Target
local function target_named(client, id)
  local ids = {}
  for index, target in ipairs(client.locator.targets) do
    if target.id == id then
      return target
    end
    ids[index] = target.id
  end
  refusal.raise("there is no manager '%s'; %s", id, text.suggest(id, ids))
  return client.locator.targets[1]
end

--- The reply may be lost as its sender becomes a standby, and then the result has to tell.
---@param client heddle.Client
---@param old heddle.Target
---@param wanted? string
---@return string # The id of the manager that is now active.
local function hand_over(client, old, wanted)
  local is_answered, answer = refusal.catch(client.call, client, "failover", { to = wanted })
  if not is_answered and answer.kind ~= "unreachable" then
    error(answer)
  end
  local deadline = C.clock_now() + client.election_ms
  repeat
    for _, target in ipairs(client.locator.targets) do
      if target ~= old and client.locator:peek(target) == "active" then
        return target.id --[[@as string]]
      end
    end
    C.usleep(POLL_MS * 1000)
  until C.clock_now() > deadline
  refusal.raise("no standby has taken over from %s; see the managers' logs", old.id)
  return ""
end

--- With no manager active, the one that is named is asked to take the lock.
---@type heddle.Command
local function failover(options, config)
  refusal.check(
    ha.is_enabled(config),
    "there is no standby: yarn.resourcemanager.ha.enabled is not true"
  )
  local client = Client.connect(config)
  local wanted = options.id and target_named(client, options.id)
  local has_active, old = refusal.catch(client.locator.active, client.locator)
  local result = { from = has_active and old.id or nil, to = options.id }
  if not has_active and not wanted then
    refusal.raise("%s\nName one to make active, as in: heddle failover ID", old.message)
  elseif not has_active then
    client.locator:use(wanted)
    client:call("take-over")
  elseif old ~= wanted then
    result.to = hand_over(client, old, options.id)
  end
  if wanted and result.to ~= wanted.id then
    refusal.raise("%s has taken over, and not %s", result.to, wanted.id)
  end
  output.report(options, result, function()
    local has_changed = result.from and result.from ~= result.to
    return result.to .. " is active" .. (has_changed and (", in place of " .. result.from) or "")
  end)
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  parser
    :command("failover", "Hand over to a standby, and return when that is active.")
    :argument("id", "The manager that is to be active; by default any standby.")
    :args("?")
  commands.failover = failover
end
