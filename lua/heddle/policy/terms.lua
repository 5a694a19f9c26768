--- What a queue lets its applications ask for, and whether an application can keep to that.
local ffi = require("ffi")
local hooks = require("heddle.policy.hooks")
local runtime = require("heddle.policy.runtime")

local terms = {}

---@class heddle.Terms: heddle.QueueTerms
---@field sizes integer[] # `largest`, in the engine's order, with 0 for no limit.

--- Returns nil if the scheduler sets none for any queue.
---@param queue string
---@return heddle.Terms?
function terms.of(queue)
  if not runtime.scheduler.policy.terms then
    return nil
  end
  local ok, given = hooks.call(runtime.scheduler, "terms", queue)
  given = ok and type(given) == "table" and given or {}
  local read = {
    sizes = {},
    label = given.label and tostring(given.label),
    lifetime = tonumber(given.lifetime),
    max_lifetime = tonumber(given.max_lifetime),
  }
  for index, name in ipairs(runtime.facts.resource_names) do
    read.sizes[index] =
      math.floor(tonumber(type(given.largest) == "table" and given.largest[name]) or 0)
  end
  if type(given.labels) == "table" then
    read.labels = { "" }
    for index, label in ipairs(given.labels) do
      read.labels[index + 1] = tostring(label)
    end
  end
  return read
end

--- Those that it asks for, and those that it could hold only by having asked.
---@param app heddle.App
---@return string[]
local function labels_in_use(app)
  local labels, usage = { app.label }, runtime.facts.app.resolve(app).usage.next
  while usage ~= nil do
    local is_borrowed = usage.partition.shared and not usage.has_asked
    if usage.pending > 0 or (usage.containers > 0 and not is_borrowed) then
      table.insert(labels, ffi.string(usage.partition.name))
    end
    usage = usage.next
  end
  return labels
end

--- Why an application cannot enter a queue that has these terms.
---@param app heddle.App
---@param queue string
---@param given heddle.Terms
---@return string?
function terms.objection(app, queue, given)
  local allowed = {}
  for _, label in ipairs(given.labels or {}) do
    allowed[label] = true
  end
  for _, label in ipairs(given.labels and labels_in_use(app) or {}) do
    if not allowed[label] then
      local complaint = "Invalid resource request, queue=%s doesn't have permission to access all "
        .. "labels in resource request. labelExpression of resource request=%s"
      return complaint:format(queue, label)
    end
  end
  for _, ask in ipairs(app.asks) do
    for index, name in ipairs(runtime.facts.resource_names) do
      local asked, most = ask.resources[name], given.sizes[index]
      if ask.count > 0 and most > 0 and asked > most then
        local complaint = "%s asks for %d of %s in one container, and %s allows %d"
        return complaint:format(app.id, asked, name, queue, most)
      end
    end
  end
end

return terms
