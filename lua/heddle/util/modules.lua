--- `require`, for untrusted code: it finds only the modules of a bundle.
local text = require("heddle.util.text")

--- Gives an environment a `require`, with its own instance of each module.
---@param globals table
---@param modules table<string, {file: string, text: string}>
---@return fun(name: string): any
return function(globals, modules)
  local loaded, loading = {}, {}

  function globals.require(name)
    local source = modules[name]
    if not source then
      local nearest = text.nearest(tostring(name), text.sorted_keys(modules))
      local advice = nearest and ("did you mean '%s'?"):format(nearest)
        or "policies/lib/name.lua is required as 'lib.name'"
      error(("there is no module '%s'; %s"):format(name, advice), 2)
    elseif loading[name] then
      error(("module '%s' requires itself"):format(name), 2)
    end
    if loaded[name] == nil then
      local chunk, problem = load(source.text, "@" .. source.file, "t", globals)
      if not chunk then
        error(
          text.starts_with(problem or "", source.file) and problem or source.file .. ": " .. problem,
          0
        )
      end
      loading[name] = true
      loaded[name] = chunk() or false
      loading[name] = nil
    end
    return loaded[name]
  end
  return globals.require
end
