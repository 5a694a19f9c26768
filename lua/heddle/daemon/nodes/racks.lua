--- Finds a host's rack, by Hadoop's topology script or table.
local log = require("heddle.util.log")
local text = require("heddle.util.text")

local DEFAULT_RACK = "/default-rack"
local SCRIPT_SECONDS = 10

--- Prints the rack on the last line that is for either name. The table may be on a slow disk.
local TABLE_SEARCH =
  [[{ sub(/^\357\273\277/, "") } $1 == host || $1 == ip { rack = $2 } END { print rack }]]

--- Runs a program on a worker thread, and returns its output if it succeeds.
---@param manager heddle.Manager
---@param words string[]
---@return string?
local function output_of(manager, words)
  return manager.calls:look_up(
    "OUTPUT",
    ("timeout -s KILL %d %s </dev/null"):format(SCRIPT_SECONDS, text.shell_words(words))
  )
end

--- Like Hadoop, this gives the script the host's address. A table may list its name or its address.
---@param manager heddle.Manager
---@param host string
---@return string
return function(manager, host)
  local scheduler = manager.scheduler
  local script = scheduler.config:locate(scheduler:setting("net.topology.script.file.name"))
  local table_file = scheduler.config:locate(scheduler:setting("net.topology.table.file.name"))
  local mapping = scheduler:setting("net.topology.node.switch.mapping.impl") or ""
  if not script and not table_file then
    return DEFAULT_RACK
  end
  local ip = manager.calls:look_up("ADDRESS", host) or host
  local by_table = table_file and (not script or mapping:find("TableMapping$"))
  local output = output_of(
    manager,
    by_table and { "awk", "-v", "host=" .. host, "-v", "ip=" .. ip, TABLE_SEARCH, table_file }
      or { script, ip }
  )
  local rack = output and output:match("%S+")
  if not output then
    log.warn(
      "%s failed, so %s is in %s",
      by_table and "reading " .. table_file or script,
      host,
      DEFAULT_RACK
    )
  end
  return rack and (text.starts_with(rack, "/") and rack or "/" .. rack) or DEFAULT_RACK
end
