-- Network namespaces with cables between them, and no route anywhere else.
local process = require("spec.support.process")
local text = require("heddle.util.text")
local uv = require("luv")

local machines = {}

machines.ARE_POSSIBLE = process.IS_ROOT and process.run({ "unshare", "--net", "true" }).status == 0

local Machine = {}
Machine.__index = Machine

function Machine:entrance()
  return { "nsenter", ("--net=/proc/%d/ns/net"):format(self.keeper.pid) }
end

function Machine:run(argv)
  local entrance = self:entrance()
  return process.run(table.move(argv, 1, #argv, #entrance + 1, entrance))
end

function Machine:shell(script)
  local result = self:run({ "sh", "-ec", 'PATH="$PATH:/usr/sbin"; ' .. script })
  assert(result.status == 0, result.stderr)
end

function Machine:set_address(address)
  self.address = address
  self:shell(("ip address flush dev cable; ip address add %s/24 dev cable"):format(address))
end

-- The cluster as it is from this machine: what it starts runs here, as root or as `account`.
function Machine:view(cluster, account)
  local words = self:entrance()
  if account then
    words = { words[1], words[2], "setpriv", "--clear-groups" }
    table.insert(words, "--reuid=" .. account)
    table.insert(words, "--regid=" .. account)
  end
  table.insert(words, cluster.executable)
  local script = cluster.conf:write(
    ("enter-%d-%s"):format(self.keeper.pid, account or "root"),
    ('#!/bin/sh\nexec %s "$@"\n'):format(text.shell_words(words))
  )
  uv.fs_chmod(script, tonumber("755", 8))
  return setmetatable({ executable = script }, { __index = cluster, __newindex = cluster })
end

function Machine:remove()
  self.keeper:signal("sigterm"):wait()
end

-- The namespace lasts until its keeper's input closes, so not beyond the specs.
function machines.create()
  local argv = { "unshare", "--net", "sh", "-c", "echo inside; exec cat" }
  local keeper = process.start(argv, { interactive = true })
  keeper:wait_for("inside")
  return setmetatable({ keeper = keeper }, Machine)
end

function machines.pair(first_address, second_address)
  local first, second = machines.create(), machines.create()
  first:shell(("ip link add cable type veth peer name cable netns %d"):format(second.keeper.pid))
  for machine, address in pairs({ [first] = first_address, [second] = second_address }) do
    machine:shell("ip link set lo up; ip link set cable up")
    machine:set_address(address)
  end
  return first, second
end

return machines
