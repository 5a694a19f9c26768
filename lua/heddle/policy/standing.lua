--- For `heddle why` and dry runs: an application's place in its queue's line, its ranks, and the scores
--- of the nodes for it.
local explain = require("heddle.policy.explain")
local ffi = require("ffi")
local hooks = require("heddle.policy.hooks")
local native = require("heddle.native")
local runtime = require("heddle.policy.runtime")

local standing = {}

local NODES_SHOWN = 3

---@alias heddle.LineKey {label: string, key: number, tie: number}

--- Returns nil if it wants nothing, or the scheduler does not say.
---@param object any # A struct app.
---@return heddle.LineKey?
function standing.line_key(object)
  local usage = native.cast("const struct partition_usage *", object.usage)
  while usage ~= nil and usage.pending == 0 do
    usage = usage.next
  end
  if usage == nil or not object.accepted or not runtime.scheduler.policy.line_key then
    return nil
  end
  local label, app = ffi.string(usage.partition.name), runtime.facts.app.wrap(object)
  local ok, key, tie = hooks.call(runtime.scheduler, "line_key", app, label)
  if ok and tonumber(key) then
    return { label = label, key = tonumber(key), tie = tonumber(tie) or object.number }
  end
end

---@param app heddle.App
---@return string?
local function place_in_line(app)
  local facts = runtime.facts
  local own, queue = standing.line_key(facts.app.resolve(app)), app.queue
  local place, count, other = 1, 0, facts.engine.apps
  while own and other ~= nil and explain.has_time() do
    local its = ffi.string(other.queue) == queue and standing.line_key(other)
    if its and its.label == own.label then
      local is_ahead = its.key < own.key or (its.key == own.key and its.tie < own.tie)
      place, count = place + (is_ahead and 1 or 0), count + 1
    end
    other = native.cast("struct app *", other.hh.next)
  end
  local sentence = other ~= nil and "it is at best number %d of over %d that wait in %s"
    or "it is number %d of the %d that wait in %s"
  return count > 1 and sentence:format(place, count, queue) or nil
end

---@param app heddle.App
---@return string?
local function ranks(app)
  local terms = {}
  for _, script in ipairs(runtime.by_hook.rank) do
    if hooks.covers(script, app) and not script.observing then
      table.insert(terms, ("%.4g (%s)"):format(hooks.term(script, "rank", app), script.file))
    end
  end
  local sentence = "its priority is %d, and its rank is %s"
  return terms[1] and sentence:format(app.priority, table.concat(terms, " + "))
end

--- Among the nodes that could hold it, whether or not they have room now.
---@param ask heddle.Ask
---@return string?
local function best_scores(ask)
  local facts, best = runtime.facts, {}
  for _, object in ipairs(runtime.by_hook.score[1] and facts.node.all() or {}) do
    local node = facts.node.wrap(object)
    if not explain.has_time() then
      break
    elseif node:room_for(ask, true) > 0 then
      local score, position = hooks.sum("score", ask.app, node, ask), #best + 1
      while position > 1 and best[position - 1].score < score do
        position = position - 1
      end
      table.insert(best, position, { node = node, score = score })
      best[NODES_SHOWN + 1] = nil
    end
  end
  for index, each in ipairs(best) do
    best[index] = ("%s %.4g"):format(each.node.id, each.score)
  end
  return best[1] and "the nodes that score best for it: " .. table.concat(best, ", ")
end

---@param ask heddle.Ask # The first that its application waits for.
---@return string[]
function standing.describe(ask)
  local lines = { place_in_line(ask.app) }
  lines[#lines + 1] = ranks(ask.app)
  lines[#lines + 1] = best_scores(ask)
  return lines
end

return standing
