--- An application in a simulated cluster, in the part of its master.
local C = require("heddle.native").C
local explain = require("heddle.scheduler.explain")
local list = require("heddle.facts.list")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local MASTER_REQUEST = -2

local ASK_OPTIONS = text.split(
  "count memory vcores resources priority label hosts racks strict seconds exit_code",
  " "
)

---@class heddle.SimRecord: heddle.AppRecord
---@field app? heddle.SimApp

---@class heddle.SimApp
---@field record heddle.SimRecord
---@field sim heddle.Sim
---@field object any # nil once it has stopped.
---@field facts heddle.App
---@field state "RUNNING"|"FINISHED"|"KILLED"
---@field asks table[] # The options of each, by its request id.
---@field lost integer # Containers that ended without the application's doing.
---@field ending table<number, boolean>
---@field persistent? boolean # It asks again for what it loses.
---@field default_seconds? number # For containers whose ask gives none.
---@field on_change? fun() # A container started or ended, or the application stopped.
local SimApp = {}
SimApp.__index = SimApp

--- The driver of every simulated application, which passes all on to the application itself.
SimApp.DRIVER = { marker = "number", submitted_fields = "lasting", stored_fields = "app" }

function SimApp.DRIVER.placed(_, record, number, _, request_id)
  record.app:note_start(number, request_id)
end

function SimApp.DRIVER.ended(_, record, number, exit_code, _, request_id)
  record.app:note_end(number, request_id, exit_code)
end

function SimApp.DRIVER.finished(_, record)
  local app = record.app
  if app then -- Else it was refused.
    record.app, app.object, app.state = nil, nil, record.state
    app:note_change()
  end
end

---@param sim heddle.Sim
---@param record heddle.SimRecord
---@return heddle.SimApp
function SimApp.new(sim, record)
  record.app = setmetatable({
    sim = sim,
    record = record,
    object = record.object,
    facts = sim.scheduler.facts.app.wrap(record.object),
    state = "RUNNING",
    asks = {},
    lost = 0,
    ending = {},
  }, SimApp)
  return record.app
end

function SimApp:note_change()
  if self.on_change then
    self.on_change()
  end
end

---@param number any
---@param exit_code integer
function SimApp:end_container(number, exit_code)
  local container = self.object and C.engine_find_container(self.object, number)
  if container ~= nil then
    self.ending[number] = true
    self.sim.scheduler.writer:end_container(container, exit_code, "")
  end
end

function SimApp:ask_for_master()
  self.sim.scheduler.writer:request(self.object, {
    id = MASTER_REQUEST,
    size = self.object.master_size,
    count = 1,
    priority = 0,
    master = true,
    label = self.facts.label,
  })
end

--- By how much throttling has delayed the node of a container so far.
---@param number any
---@return number
function SimApp:lost_seconds(number)
  local heat = self.sim.heat
  local container = heat and self.object and C.engine_find_container(self.object, number) or nil
  return heat and container ~= nil and heat:lost_seconds(container.node) or 0
end

---@param number any
---@param seconds number # At full speed.
---@param exit_code integer
function SimApp:end_after(number, seconds, exit_code)
  local lost_before = self:lost_seconds(number)
  self.sim:after(seconds, function()
    local delay = self:lost_seconds(number) - lost_before
    if delay > 0 then
      self:end_after(number, delay, exit_code)
    else
      self:end_container(number, exit_code)
    end
  end)
end

---@param number number
---@param request_id integer
function SimApp:note_start(number, request_id)
  local ask = self.asks[request_id] or {}
  if self.record.state == "ACCEPTED" then
    self.sim.scheduler.apps:start(self.record)
  end
  self.sim.scheduler.time_limits:watch(self.record)
  local seconds = request_id ~= MASTER_REQUEST and (ask.seconds or self.default_seconds)
  if seconds then
    self:end_after(number, seconds, ask.exit_code or 0)
  end
  self:note_change()
end

---@param request_id integer
function SimApp:ask_again(request_id)
  if request_id == MASTER_REQUEST then
    self:ask_for_master()
  elseif self.asks[request_id] then
    self:place_ask(
      setmetatable({ count = 1, is_repeat = true }, { __index = self.asks[request_id] })
    )
  end
end

---@param number number
---@param request_id integer
---@param exit_code integer
function SimApp:note_end(number, request_id, exit_code)
  local lost = not self.ending[number] and exit_code ~= C.EXIT_OVER_LIMIT
  self.lost, self.ending[number] = self.lost + (lost and 1 or 0), nil
  if lost and self.persistent and not refusal.catch(self.ask_again, self, request_id) then
    return self.sim.scheduler.apps:kill(self.record, "its master", "its queue's terms have changed")
  end
  self:note_change()
end

---@param options table
function SimApp:place_ask(options)
  local scheduler, amounts =
    self.sim.scheduler, { memory = options.memory, vcores = options.vcores or 1 }
  for name, amount in pairs(options.resources or {}) do
    amounts[name] = amount
  end
  local row = {
    id = #self.asks + 1,
    size = scheduler:normalize(scheduler:vector(amounts)),
    count = options.count or 1,
    priority = options.priority,
    label = options.label,
    gang = self.facts.gang and not options.is_repeat,
  }
  self.asks[row.id] = options

  local racks = {}
  for _, host in ipairs(options.hosts or {}) do
    row.place = host
    scheduler.writer:request(self.object, row)
    local known, nodes = refusal.catch(scheduler.nodes.find, scheduler.nodes, host)
    if known then
      racks[scheduler.facts.node.wrap(nodes[1]).rack] = not options.strict
    end
  end
  for _, rack in ipairs(options.racks or {}) do
    racks[rack] = true
  end
  for _, rack in ipairs(text.sorted_keys(racks)) do
    row.place, row.relax = rack, racks[rack]
    scheduler.writer:request(self.object, row)
  end
  row.place, row.relax = "*", not options.strict
  scheduler.writer:request(self.object, row)
end

--- Asks for `count` more containers. With `seconds` each ends by itself, with `exit_code`.
--- `hosts` and `racks` are preferences, which `strict` makes demands.
---@param options? table
---@return heddle.SimApp? self
---@return string? reason
function SimApp:ask(options)
  text.check_options(options or {}, ASK_OPTIONS, "ask")
  assert(self.object, "the application has stopped")
  local ok, problem = refusal.catch(self.place_ask, self, options or {})
  self.sim:settle()
  if not ok then
    return nil, problem.message
  end
  return self
end

--- Its containers, oldest first.
---@return heddle.List
function SimApp:containers()
  return list.of(self.object and self.sim.scheduler.facts:containers_of(self.facts) or {})
end

--- Ends its oldest containers.
---@param count? integer
---@param exit_code? integer
function SimApp:release(count, exit_code)
  for _ = 1, count or 1 do
    if self.object.containers ~= nil then
      self:end_container(tonumber(self.object.containers.number), exit_code or 0)
    end
  end
  self.sim:settle()
end

---@param places string[] # Hosts or racks.
---@param is_listed? boolean # false takes them off the blacklist.
function SimApp:blacklist(places, is_listed)
  for _, place in ipairs(places) do
    local problem = self.sim.scheduler.writer:blacklist(self.object, place, is_listed ~= false)
    refusal.check(not problem, problem)
  end
  self.sim:settle()
end

---@param queue string
---@return boolean? moved
---@return string? reason
function SimApp:move(queue)
  local _, reason = self.sim:try(function()
    self.sim.scheduler.apps:move(self.record, queue)
  end)
  self.sim:settle()
  return not reason or nil, reason
end

--- What its ApplicationMaster would be told that it could still get.
---@return {memory: number, vcores: number}
function SimApp:headroom()
  local policy = self.sim.engine.policy
  local headroom = self.sim.scheduler.facts:resources(policy.headroom(policy, self.object))
  return { memory = headroom.memory, vcores = headroom.vcores }
end

--- What `heddle why` would say.
---@return string
function SimApp:why()
  -- Commits are paced by processor time, which must not decide what errors have been found.
  self.sim.scheduler.policies:commit_state()
  return table.concat(explain.app(self.sim.scheduler, self.object), "\n")
end

function SimApp:finish()
  self.sim.scheduler.apps:finish(self.record, "SUCCEEDED", "")
  self.sim:settle()
end

return SimApp
