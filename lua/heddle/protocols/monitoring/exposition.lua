--- Prometheus's text format.
local C = require("heddle.native").C
local catalogue = require("heddle.protocols.monitoring.catalogue")
local text = require("heddle.util.text")

---@class heddle.Exposition
---@field private families table<string, {labels: string[], lines: string[]}> # Each one's lines stand together.
local Exposition = {}
Exposition.__index = Exposition

Exposition.TYPE = "text/plain; version=0.0.4; charset=utf-8"

local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }
local INFINITIES = { [math.huge] = "+Inf", [-math.huge] = "-Inf" }

---@return heddle.Exposition
function Exposition.new()
  local families = {}
  for _, metric in ipairs(catalogue) do
    local lines = {
      ("# HELP heddle_%s %s"):format(metric.name, metric.help),
      ("# TYPE heddle_%s %s"):format(metric.name, metric.type),
    }
    families[metric.name] = { labels = metric.labels, lines = lines }
  end
  return setmetatable({ families = families }, Exposition)
end

---@param value number
---@return string
local function number(value)
  return value ~= value and "NaN" or INFINITIES[value] or ("%.15g"):format(value)
end

--- One bad byte would cost the whole scrape.
---@param value string
---@return string
local function quoted(value)
  local as_utf8 = C.json_stringn(value, #value)
  local sound = as_utf8 ~= nil and value or text.url_escaped(value)
  C.json_delete(as_utf8)
  return '"' .. sound:gsub('[\\"\n]', ESCAPES) .. '"'
end

--- A sample of nil is left out.
---@param name string
---@param value? number
---@param ... string # The values of its labels.
function Exposition:add(name, value, ...)
  if not value then
    return
  end
  local family, pairs_of = self.families[name], {}
  for index, label in ipairs(family.labels) do
    pairs_of[index] = label .. "=" .. quoted((select(index, ...)))
  end
  local braces = pairs_of[1] and "{" .. table.concat(pairs_of, ",") .. "}" or ""
  table.insert(family.lines, ("heddle_%s%s %s"):format(name, braces, number(value)))
end

---@param name string
---@param values table<string, number> # By the value of its last label.
---@param first_label? string # If it has two.
function Exposition:add_each(name, values, first_label)
  for _, key in ipairs(text.sorted_keys(values)) do
    self:add(name, values[key], first_label or key, key)
  end
end

---@param name string
---@param histogram any # A struct histogram.
---@param units_in_a_second number
function Exposition:add_histogram(name, histogram, units_in_a_second)
  local lines, count = self.families[name].lines, 0
  for bucket = 0, C.HISTOGRAM_BUCKETS - 1 do
    local bound = bucket < C.HISTOGRAM_BUCKETS - 1 and 4 ^ bucket / units_in_a_second or math.huge
    count = count + tonumber(histogram.counts[bucket])
    table.insert(lines, ('heddle_%s_bucket{le="%s"} %d'):format(name, number(bound), count))
  end
  local sum = tonumber(histogram.sum) / units_in_a_second
  table.insert(lines, ("heddle_%s_sum %s"):format(name, number(sum)))
  table.insert(lines, ("heddle_%s_count %d"):format(name, count))
end

---@return string
function Exposition:text()
  local parts = {}
  for index, metric in ipairs(catalogue) do
    parts[index] = table.concat(self.families[metric.name].lines, "\n") .. "\n"
  end
  return table.concat(parts)
end

return Exposition
