-- Prints docs/keys.md, from the tables in lua/heddle/config/known and policies/capacity/keys.lua.
-- It fails, and prints nothing, if a key is declared twice or is not described.
-- Usage: luajit tools/keys.lua
package.path = "lua/?.lua;lua/?/init.lua;policies/?.lua"
local capacity = require("capacity.keys")
local sections = require("heddle.config.known")
local value = require("heddle.config.known.value")

local SCHEDULER = "yarn.scheduler.capacity."

local OPENING = [[
# Configuration keys

Every key that Heddle reads. [Configuration](configuration.md) says which files they go in. `make format` writes this page
from the tables that the program itself uses. Capitals, as in `NAME`, stand for a name of your choosing. An *ask* is a
ResourceRequest; [Concepts](concepts.md) has the other terms.

| read by | means |
|---|---|
| manager, agent | that daemon. An agent reads its keys only when it starts. |
| policies | the scripts in the manager, and so in the simulator |
| commands | `heddle run` and the other commands, each time that one is run |
| Hadoop | only Hadoop's own daemons and clients |

| takes effect on | means |
|---|---|
| reload | [`heddle reload`](policies.md#reloading), which disturbs no container |
| restart | the next start of each daemon that reads it |
| refreshNodes | `yarn rmadmin -refreshNodes`, or the manager's next start |
]]

local HEADER = "| key | default | read by | takes effect on | meaning |\n|---|---|---|---|---|"

local lines, seen = { OPENING }, {}

---@param name string
---@param problem string
local function fail(name, problem)
  io.stderr:write(("the key %s %s\n"):format(name, problem))
  os.exit(1)
end

---@param key heddle.KeyEntry
---@return string
local function default_of(key)
  local default = (key.value or {}).default
  if type(default) == "string" then
    -- A space after each comma lets a long list wrap.
    return "`" .. default:gsub(",", "`, `") .. "`"
  end
  return default == nil and (key.unset or "") or tostring(default)
end

--- A sentence about the values that are allowed, unless they go without saying.
---@param allowed? heddle.Key
---@return string
local function range_of(allowed)
  if not allowed then
    return ""
  elseif allowed.choices then
    return (" One of `%s`."):format(table.concat(allowed.choices, "`, `"))
  elseif allowed.high and allowed.high ~= value.LARGEST and allowed.high < 2 ^ 40 then
    return (" From %d to %d."):format(allowed.low, allowed.high)
  end
  return (allowed.low or 0) > 1 and (" At least %d."):format(allowed.low) or ""
end

---@param section heddle.KeySection
local function add_section(section)
  table.insert(lines, ("## %s\n"):format(section.title))
  lines[#lines + 1] = section.note and section.note .. "\n"
  table.insert(lines, HEADER)
  for _, key in ipairs(section.keys) do
    if not (key.meaning or ""):find("%a") then
      fail(key.name, "has no meaning: describe it where it is declared")
    elseif seen[key.name] then
      fail(key.name, "is declared twice")
    end
    seen[key.name] = true
    local cells = {
      "`" .. key.name .. "`",
      default_of(key),
      table.concat(key.read_by or section.read_by, ", "),
      key.applies or section.applies,
      key.meaning:gsub("|", "\\|") .. range_of(key.value),
    }
    table.insert(lines, "| " .. table.concat(cells, " | ") .. " |")
  end
  table.insert(lines, "")
end

--- Leaves out those that the host has described.
---@param title string
---@param note string
---@param prefix string
---@param ... table<string, capacity.Key|true>
local function add_capacity_section(title, note, prefix, ...)
  local keys = {}
  for _, declared in ipairs({ ... }) do
    for name, key in pairs(declared) do
      if key ~= true then
        table.insert(keys, { name = prefix .. name, unset = key.unset, meaning = key.meaning })
      elseif not seen[prefix .. name] then
        table.insert(keys, { name = prefix .. name })
      end
    end
  end
  table.sort(keys, function(one, other)
    return one.name < other.name
  end)
  add_section({
    title = title,
    note = note,
    read_by = { "policies" },
    applies = "reload",
    keys = keys,
  })
end

for _, section in ipairs(sections) do
  add_section(section)
end
add_capacity_section(
  "The capacity scheduler",
  "Its calculator is under [Resources](#resources), and its locality delays under [Placement](#placement).\n"
    .. "[Moving from YARN](migration.md#the-schedulers-keys) lists YARN's keys that do nothing here.",
  SCHEDULER,
  capacity.OF_SCHEDULER
)
add_capacity_section(
  "Each queue",
  '`QUEUE` is a queue\'s path, such as `root.etl`, and "it" is that queue.',
  SCHEDULER .. "QUEUE.",
  capacity.OF_QUEUE,
  capacity.OF_QUEUE_WITH_NAMES
)

io.write(table.concat(lines, "\n"))
