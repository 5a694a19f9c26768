-- Small real file systems, for specs that run as root.
local files = require("heddle.util.files")
local process = require("spec.support.process")

local mounts = {}

local mounted = {}

local function must(argv)
  local result = process.run(argv)
  assert(result.status == 0, result:output())
end

function mounts.are_allowed()
  return process.IS_ROOT
    and process.run({ "unshare", "-m", "mount", "-t", "tmpfs", "none", "/tmp" }).status == 0
end

function mounts.tmpfs(path, size)
  files.make_directory(path)
  must({ "mount", "-t", "tmpfs", "-o", "mode=755,size=" .. (size or "16m"), "none", path })
  mounted[path] = true
  return path
end

-- Unlike a tmpfs it can be frozen. Returns nil where there are no loop devices.
function mounts.ext4(path)
  files.make_directory(path)
  must({ "truncate", "-s", "16M", path .. ".image" })
  must({ "/sbin/mkfs.ext4", "-q", path .. ".image" })
  mounted[path] = process.run({ "mount", "-o", "loop", path .. ".image", path }).status == 0 or nil
  return mounted[path] and path
end

-- An agent's probe may have a file open at the moment.
function mounts.remount(path, mode)
  process.wait_until(function()
    return process.run({ "mount", "-o", "remount," .. mode, path }).status == 0
  end)
end

function mounts.freeze(path, frozen)
  process.run({ "/sbin/fsfreeze", frozen and "-f" or "-u", path })
end

function mounts.unmount(path)
  must({ "umount", "--lazy", path })
  mounted[path] = nil
end

function mounts.unmount_all()
  for path in pairs(mounted) do
    mounts.freeze(path, false)
    mounts.unmount(path)
  end
end

return mounts
