--- Containers that have not started, shown to scripts as if they had: what a gang has gathered, and
--- what preemption plans for an ask. Without that, a limit on containers would not hold for those.
local assumed = {}

---@class heddle.Assumption
---@field ask any # The struct ask.
---@field count integer # Of its containers.
---@field here? integer # On the node in question; by default, as many as it has claimed there.

---@type fun(value: any): number
local number = tonumber

--- How many containers of an application's gangs have room claimed on a node.
---@param facts heddle.Facts
---@param node any
---@param app any
---@return integer
local function gathered_on(facts, node, app)
  local count, claim = 0, node.claims
  while claim ~= nil do
    local counts = claim.ask.gang and claim ~= facts.engine.claim_in_question
    count = count + (counts and claim.ask.usage.app == app and 1 or 0)
    claim = claim.node_next
  end
  return count
end

---@param facts heddle.Facts
local function define_app(facts)
  local fields = facts.app.fields
  local function add(name, each)
    local real = fields[name]
    fields[name] = function(app)
      local assumption = facts.assumption
      if assumption and assumption.ask.usage.app == app then
        return real(app) + assumption.count * each(assumption.ask.shape.size)
      end
      return real(app)
    end
  end
  add("containers", function()
    return 1
  end)
  add("pending", function()
    return -1
  end)
  add("memory", function(size)
    return number(size.of[0])
  end)
  add("vcores", function(size)
    return number(size.of[1])
  end)

  function facts.ask.fields.count(ask)
    local assumption = facts.assumption
    return number(ask.count) - (assumption and assumption.ask == ask and assumption.count or 0)
  end
end

---@param facts heddle.Facts
local function define_node(facts)
  local fields, methods = facts.node.fields, facts.node.methods
  local real_used, real_free, real_count = fields.used, fields.free, methods.count

  local function count_on(node)
    local assumption = facts.assumption
    return assumption and (assumption.here or gathered_on(facts, node, assumption.ask.usage.app))
      or 0
  end
  local function adjust(amounts, node, sign)
    local count = count_on(node)
    for index, name in ipairs(count > 0 and facts.resource_names or {}) do
      local each = number(facts.assumption.ask.shape.size.of[index - 1])
      amounts[name] = math.max(amounts[name] + sign * count * each, 0)
    end
    return amounts
  end

  function fields.containers(node)
    return node.container_count + count_on(node)
  end
  function fields.used(node)
    return facts.assumption and adjust(real_used(node), node, 1) or real_used(node)
  end
  function fields.free(node)
    return facts.assumption and adjust(real_free(node), node, -1) or real_free(node)
  end
  function methods.count(node_handle, app_handle)
    local running, assumption = real_count(node_handle, app_handle), facts.assumption
    local node, app = facts.node.resolve(node_handle), facts.app.resolve(app_handle)
    local planned = assumption and assumption.ask.usage.app == app and assumption.here
    return running + (planned or gathered_on(facts, node, app))
  end
end

--- Comes after the fields that it adjusts.
---@param facts heddle.Facts
function assumed.define(facts)
  define_app(facts)
  define_node(facts)
end

return assumed
