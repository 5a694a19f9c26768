--- Posts scripts' events to `heddle.events.webhook-url`, one at a time and in order. They wait only in
--- memory, and only so many, so that a receiver that is slow or gone costs the cluster nothing.
local Fifo = require("heddle.util.fifo")
local json = require("heddle.util.json")
local log = require("heddle.util.log")
local secrets = require("heddle.util.secrets")

---@class heddle.Webhook
---@field tally {delivered: integer, dropped: integer}
---@field private manager heddle.Manager
---@field private waiting heddle.Fifo # Of bodies. The first is being posted.
---@field private complaint? string # The last that was logged.
local Webhook = {}
Webhook.__index = Webhook

local KEY = "heddle.events.webhook-url"
local MOST_WAITING, MOST_TRIES, FIRST_PAUSE_MS = 1000, 8, 250

---@param manager heddle.Manager
---@return heddle.Webhook
function Webhook.new(manager)
  local tally = { delivered = 0, dropped = 0 }
  return setmetatable({ manager = manager, waiting = Fifo.new(), tally = tally }, Webhook)
end

---@private
---@param why string
function Webhook:drop(why)
  self.tally.dropped = self.tally.dropped + 1
  if why ~= self.complaint then
    self.complaint = why
    log.warn("events are not reaching %s: %s", KEY, why)
  end
end

---@private
---@param body string
function Webhook:deliver(body)
  for try = 1, MOST_TRIES do
    local url = self.manager.scheduler:setting(KEY)
    if not url then
      return self:drop("it has been unset")
    end
    local answer, problem = self.manager.calls:post(url, body)
    if answer then
      self.tally.delivered, self.complaint = self.tally.delivered + 1, nil
      return
    elseif try == MOST_TRIES then
      return self:drop(problem --[[@as string]])
    end
    self.manager.fibers:sleep(FIRST_PAUSE_MS * 2 ^ (try - 1))
  end
end

---@private
function Webhook:deliver_all()
  while self.waiting.length > 0 do
    self:deliver(self.waiting:first())
    self.waiting:pop()
  end
end

--- Its id lets the receiver know one that has been sent twice.
---@param event heddle.Event
function Webhook:send(event)
  if not self.manager.scheduler:setting(KEY) then
    return
  elseif self.waiting.length >= MOST_WAITING then
    return self:drop(("%d are waiting already"):format(MOST_WAITING))
  end
  local body =
    { id = secrets.random(), name = event.name, script = event.script, time = event.time }
  self.waiting:push(('%s,"data":%s}'):format(json.encode(body):sub(1, -2), event.json))
  if self.waiting.length == 1 then
    self.manager.fibers:spawn(self.deliver_all, self)
  end
end

return Webhook
