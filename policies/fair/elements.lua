--- The values that the allocation file's elements hold, and complaints that say where they are.
local amounts = require("lib.queues.amounts")

--- Amounts by name; or, with `is_percent`, percentages of the partition.
---@class fair.Amounts
---@field of table<string, number>
---@field is_percent? boolean

local elements = {}

local FILE = select(2, heddle.allocations()) or "fair-scheduler.xml"

local POLICIES = {
  fair = "fair",
  fifo = "fifo",
  drf = "drf",
  fairsharepolicy = "fair",
  fifopolicy = "fifo",
  dominantresourcefairnesspolicy = "drf",
}

--- The words of the older spellings, with their percent signs.
local UNITS = { mb = "memory", vcores = "vcores", ["%memory"] = "memory", ["%cpu"] = "vcores" }

local SPELLINGS =
  "'1024 mb, 1 vcores', '50% memory, 50% cpu', '50%', 'memory-mb=1024, vcores=1' or 'memory-mb=50%'"

---@param element heddle.Element
---@param format string
---@return string
function elements.about(element, format, ...)
  return ("%s:%d: %s"):format(FILE, element.line, format:format(...))
end

---@param element heddle.Element
---@param format string
---@return any # It raises an error instead.
function elements.refuse(element, format, ...)
  error(elements.about(element, format, ...), 0)
end

---@param element heddle.Element
---@param format string
function elements.warn(element, format, ...)
  heddle.warn(elements.about(element, format, ...))
end

--- Also drops no-break spaces, which come along from web pages.
---@param text? string
---@return string
function elements.trim(text)
  return (text or ""):gsub("\194\160", " "):match("^%s*(.*%S)") or ""
end

--- "" if it has no such attribute.
---@param element heddle.Element
---@param name string
---@return string
function elements.attribute(element, name)
  return elements.trim(element.attributes and element.attributes[name])
end

--- Warns of the attributes that are not known, or have none of their known values.
---@param element heddle.Element
---@param known table<string, true|table<string, boolean>> # With true, any value.
function elements.check_attributes(element, known)
  local ignored = {}
  for name in pairs(element.attributes or {}) do
    local value, values = elements.attribute(element, name), known[name]
    if values ~= true and not (values and values[value]) then
      table.insert(ignored, ('%s="%s"'):format(name, value:sub(1, 100)))
    end
  end
  if ignored[1] then
    table.sort(ignored)
    elements.warn(element, "%s is not understood in <%s>", table.concat(ignored, " "), element.name)
  end
end

---@param element heddle.Element
---@param form string
---@return any
local function refuse_value(element, form)
  local text = elements.trim(element.text):sub(1, 100)
  return elements.refuse(element, "<%s> must be %s, not '%s'", element.name, form, text)
end

---@param element heddle.Element
---@return number
function elements.number(element)
  local digits = elements.trim(element.text):match("^([-+]?[%d.]+[-+eE%d]*)[fFdD]?$")
  local number = tonumber(digits or "")
  return number and math.abs(number) < 2 ^ 64 and number or refuse_value(element, "a number")
end

---@param element heddle.Element
---@return integer
function elements.integer(element)
  local digits = elements.trim(element.text):match("^[-+]?%d+$")
  return tonumber(digits or "") or refuse_value(element, "a whole number")
end

--- YARN takes all but "true" for false.
---@param element heddle.Element
---@return boolean
function elements.flag(element)
  local word = elements.trim(element.text):lower()
  if word ~= "true" and word ~= "false" then
    elements.warn(element, "<%s> is neither true nor false, and counts as false", element.name)
  end
  return word == "true"
end

---@param element heddle.Element
---@return "fair"|"fifo"|"drf"
function elements.policy(element)
  local name = elements.trim(element.text):lower():sub(-100):match("[^.]*$")
  return POLICIES[name] or refuse_value(element, "fair, fifo or drf")
end

---@param element heddle.Element
---@return heddle.Acl
function elements.acl(element)
  return heddle.parse_acl(element.text or refuse_value(element, "users, a space, and groups"))
end

--- "memory-mb=1024, vcores=1", or with percentages.
---@param element heddle.Element
---@param text string
---@param unnamed number
---@return fair.Amounts?
local function read_named(element, text, unnamed)
  local is_percent = text:find("%", 1, true) ~= nil
  local of = amounts.all_at(unnamed)
  for _, part in ipairs(heddle.split(text, ",")) do
    local name, amount =
      part:match(is_percent and "^(%S+)%s*=%s*([%d.]+)%s*%%$" or "^(%S+)%s*=%s*(%d+)$")
    if not tonumber(amount or "") then
      return nil
    elseif name ~= "memory-mb" and (name == "memory" or not of[name]) then
      local known = table.concat({ "memory-mb", unpack(heddle.resources, 2) }, ", ")
      elements.refuse(element, "there is no resource '%s'; there are %s", name, known)
    end
    of[name == "memory-mb" and "memory" or name] = tonumber(amount)
  end
  return { of = of, is_percent = is_percent }
end

--- "1024 mb, 1 vcores" or "50% memory, 50% cpu". As in YARN, these allow no custom resource.
---@param text string
---@return fair.Amounts?
local function read_pair(text)
  local first, unit, second, other_unit =
    text:lower():gsub("%s*%%%s*", "%%"):match("^([%d.]+)%s*([%%%a]+)[%s,]*([%d.]+)%s*([%%%a]+)$")
  if not (first and tonumber(first) and tonumber(second) and UNITS[unit] and UNITS[other_unit]) then
    return nil
  end
  local of, is_percent = amounts.zero(), unit:sub(1, 1) == "%"
  of[UNITS[unit]], of[UNITS[other_unit]] = tonumber(first), tonumber(second)
  local is_pair = UNITS[unit] ~= UNITS[other_unit] and is_percent == (other_unit:sub(1, 1) == "%")
  return is_pair and { of = of, is_percent = is_percent } or nil
end

---@param element heddle.Element
---@param unnamed number # The amount of a resource that it leaves out.
---@return fair.Amounts
function elements.amounts(element, unnamed)
  local text = elements.trim(element.text):gsub("%s+", " ")
  local percent, read = tonumber(text:match("^([%d.]+) ?%%$") or ""), nil
  if percent then
    read = { of = amounts.all_at(percent), is_percent = true }
  elseif #text <= 1000 then
    read = text:find("=") and read_named(element, text, unnamed) or read_pair(text)
  end
  return read or refuse_value(element, "like " .. SPELLINGS)
end

return elements
