-- Tasks that a spec can watch and hold. Each notes its start in a ledger, prints a line, waits
-- until its job's gate is opened, prints another line, and exits with the status written there.
local files = require("heddle.util.files")

local Gated = {}
Gated.__index = Gated

local SCRIPT = [[
echo "$$ $PPID $CONTAINER_ID" >>"$0.$1.starts"
echo "before $HEDDLE_TASK"
until [ -s "$0.$1.gate" ]; do sleep 0.02; done
echo "after $HEDDLE_TASK"
exit "$(cat "$0.$1.gate")"
]]

function Gated.new(cluster, name)
  local script = cluster:shared_directory() .. "/task"
  if not files.exists(script) then
    files.write(script, SCRIPT)
  end
  local job = { cluster = cluster, stem = script .. "." .. name, argv = { "sh", script, name } }
  return setmetatable(job, Gated)
end

-- The arguments of heddle run, after any options.
function Gated:command(...)
  local arguments = { ... }
  table.insert(arguments, "--")
  return table.move(self.argv, 1, #self.argv, #arguments + 1, arguments)
end

function Gated:starts()
  local path, starts = self.stem .. ".starts", {}
  local ledger = files.exists(path) and files.read(path, 1) or ""
  for pid, supervisor, container in ledger:gmatch("(%d+) (%d+) (%S+)\n") do
    table.insert(starts, { pid = pid, supervisor = supervisor, container = container })
  end
  return starts
end

function Gated:wait_for_starts(count, seconds)
  return self.cluster:wait_until(function()
    return #self:starts() >= count and self:starts()
  end, seconds)
end

-- Submits it, and waits until its one task is running.
function Gated:detach(...)
  self.id = self.cluster:detach(self:command(...))
  self:wait_for_starts(1)
  return self
end

function Gated:open(exit_code)
  files.write(self.stem .. ".gate", tostring(exit_code or 0))
end

return Gated
