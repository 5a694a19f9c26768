--- What this executable was built from.
local C = require("heddle.native").C
local ffi = require("ffi")

---@class heddle.Version
---@field version string
---@field commit string # Abbreviated, with "-dirty" if the tree had changes; or "unknown".
---@field luajit string
local version = {
  version = ffi.string(C.build_version),
  commit = ffi.string(C.build_commit),
  luajit = jit.version:match("%S+$"),
}

return version
