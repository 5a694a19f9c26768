--- Prometheus's text format.
local C = require("heddle.native").C
local text = require("heddle.util.text")

---@class heddle.Exposition
---@field families string[][] # Each one's lines have to stand together.
local Exposition = {}
Exposition.__index = Exposition

Exposition.TYPE = "text/plain; version=0.0.4; charset=utf-8"

local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }
local INFINITIES = { [math.huge] = "+Inf", [-math.huge] = "-Inf" }

---@return heddle.Exposition
function Exposition.new()
  return setmetatable({ families = {} }, Exposition)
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

---@param name string
---@param kind string
---@param help string
---@return string[] lines
function Exposition:family(name, kind, help)
  local lines = {
    ("# HELP heddle_%s %s"):format(name, help),
    ("# TYPE heddle_%s %s"):format(name, kind),
  }
  table.insert(self.families, lines)
  return lines
end

--- Declares a metric, which is a counter if its name ends in _total, and otherwise a gauge.
--- The result takes a sample, and then its labels' values. A sample of nil is left out.
---@param name string
---@param help string
---@param ... string # The names of its labels.
---@return fun(value: number?, ...: string)
function Exposition:metric(name, help, ...)
  local lines, labels =
    self:family(name, name:find("_total$") and "counter" or "gauge", help), { ... }
  return function(value, ...)
    if value then
      local pairs_of = {}
      for index, label in ipairs(labels) do
        pairs_of[index] = label .. "=" .. quoted((select(index, ...)))
      end
      local braces = labels[1] and "{" .. table.concat(pairs_of, ",") .. "}" or ""
      table.insert(lines, ("heddle_%s%s %s"):format(name, braces, number(value)))
    end
  end
end

---@param name string
---@param help string
---@param histogram any # A struct histogram.
---@param units_in_a_second number
function Exposition:histogram(name, help, histogram, units_in_a_second)
  local lines, count = self:family(name, "histogram", help), 0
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
  for index, lines in ipairs(self.families) do
    parts[index] = table.concat(lines, "\n") .. "\n"
  end
  return table.concat(parts)
end

return Exposition
