--- `heddle data set`: data for scripts that changes without a reload. It belongs to no generation, so a
--- rollback leaves it as it is.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

--- It is stored as it is.
---@class heddle.Feed
---@field json string
---@field by string
---@field time number # Milliseconds since 1970.

---@class heddle.Feeds
---@field private scheduler heddle.HostScheduler
---@field private policies heddle.Policies # Has them, as its `data`.
local Feeds = { MAX_MB = 1 }
Feeds.__index = Feeds

local MAX_FEEDS, MAX_NAME = 100, 100

---@param scheduler heddle.HostScheduler
---@return heddle.Feeds
function Feeds.new(scheduler)
  return setmetatable({ scheduler = scheduler, policies = scheduler.policies }, Feeds)
end

---@param feeds table<string, heddle.Feed>
---@return table<string, string>
function Feeds.sources(feeds)
  local sources = {}
  for name, feed in pairs(feeds) do
    sources[name] = feed.json
  end
  return sources
end

---@param rows heddle.Rows
function Feeds:restore(rows)
  self.policies.data = rows:within("data")
end

--- A script that read it while loading has to be loaded again, and may refuse it then.
---@private
---@param name string
---@param feed? heddle.Feed
function Feeds:replace(name, feed)
  local policies, pause = self.policies, self.scheduler.clock.pause
  local is_done = policies:exclusively(pause, function()
    if policies.vm.data_read[name] then
      return false
    end
    policies.data[name] = feed
    policies.vm:allow_for(Feeds.sources(policies.data))
    policies:ask("set_data", { name = name, json = feed and feed.json })
    return true
  end)
  if not is_done then
    policies:adjust("data", name, feed, pause)
  end
  self.scheduler.writer:ask_policy_again()
end

---@param name string
---@param source string # JSON.
---@param by string
function Feeds:set(name, source, by)
  local data = self.policies.data
  if #name > MAX_NAME or not name:find("^%w[%w_.-]*$") then
    local complaint = "'%s' cannot name data: use up to %d letters, digits and _.-"
    refusal.raise(complaint, text.excerpt(name), MAX_NAME)
  elseif #source > Feeds.MAX_MB * 2 ^ 20 then
    refusal.raise("data that is set may have at most %d MB; put more in data/", Feeds.MAX_MB)
  elseif not data[name] and #text.sorted_keys(data) >= MAX_FEEDS then
    refusal.raise("at most %d names of data may be set", MAX_FEEDS)
  end
  local _, problem = json.decode(source)
  refusal.check(not problem, problem)
  local feed = { json = source, by = by, time = self.scheduler:now() }
  self:replace(name, feed)
  self.scheduler.store:put("data/" .. name, feed)
end

---@param name string
function Feeds:unset(name)
  if not self.policies.data[name] then
    refusal.raise_as("unknown", "no data called '%s' has been set", text.excerpt(name))
  end
  self:replace(name, nil)
  self.scheduler.store:erase("data/" .. name)
end

---@return {name: string, bytes: integer, by: string, time: number}[]
function Feeds:list()
  local listed = {}
  for index, name in ipairs(text.sorted_keys(self.policies.data)) do
    local feed = self.policies.data[name]
    listed[index] = { name = name, bytes = #feed.json, by = feed.by, time = feed.time }
  end
  return listed
end

--- Warns of each file that has no effect.
---@param bundle heddle.Bundle
---@param warnings string[]
function Feeds:warn_of_hidden(bundle, warnings)
  for _, name in ipairs(text.sorted_keys(self.policies.data)) do
    local warning = "data/%s.json is hidden by what was set, until heddle data unset %s"
    warnings[#warnings + 1] = bundle.data[name] and warning:format(name, name)
  end
end

return Feeds
