--- The globals that untrusted code gets. Nothing here reaches a file, a process, the FFI, another
--- function's environment or bytecode.
local text = require("heddle.util.text")

local FUNCTIONS = "assert error getmetatable ipairs next pairs pcall rawequal rawget select "
  .. "setmetatable tonumber tostring type unpack xpcall"
local LIBRARIES = "bit coroutine math string table"

--- What to say of a name that is not there. It is for policies, unless a sandbox has its own.
local ADVICE = {
  io = "scripts have no files; put data in data/*.json and read it with heddle.data",
  os = "use heddle.now() and heddle.date() for the time",
  load = "scripts cannot compile code; use require",
  loadstring = "scripts cannot compile code; use require",
  dofile = "use require",
  loadfile = "use require",
  package = "use require",
  state = "it is heddle.state",
}
for name in ("_G collectgarbage debug ffi getfenv jit module newproxy rawset setfenv"):gmatch("%S+") do
  ADVICE[name] = "scripts cannot use it"
end

-- Every string leads to the real string library, so that has to be made safe as well.
rawset(string, "dump", nil)
getmetatable("").__metatable = "string"

---@param additions table<string, any>
---@param own_advice? table<string, string>
---@return table
return function(additions, own_advice)
  local globals = additions
  for name in FUNCTIONS:gmatch("%S+") do
    globals[name] = _G[name]
  end
  for name in LIBRARIES:gmatch("%S+") do
    globals[name] = {}
    for key, value in pairs(_G[name]) do
      globals[name][key] = value
    end
  end
  return setmetatable(globals, {
    __metatable = "globals",
    __index = function(_, name)
      local nearest = text.nearest(tostring(name), text.sorted_keys(globals))
      local advice = (own_advice or {})[name]
        or ADVICE[name]
        or nearest and ("did you mean '%s'?"):format(nearest)
      error(("there is no '%s' here%s"):format(name, advice and "; " .. advice or ""), 2)
    end,
  })
end
