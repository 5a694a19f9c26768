--- The global `cluster`. Each list is made when it is read, so it is always current.
local claims = require("heddle.facts.claims")
local list = require("heddle.facts.list")
local text = require("heddle.util.text")

---@param kind heddle.FactKind
---@return fun(): any[]
local function all_of(kind)
  return function()
    local handles = kind.all()
    for index, object in ipairs(handles) do
      handles[index] = kind.wrap(object)
    end
    return handles
  end
end

---@param facts heddle.Facts
---@param sources table<string, fun(): any[]> # Lists beyond the engine's own.
---@return table cluster
---@return string[] names
return function(facts, sources)
  sources.asks = all_of(facts.ask)
  sources.containers = all_of(facts.container)
  function sources.nodes()
    return facts:nodes()
  end
  function sources.apps()
    return facts:apps()
  end
  function sources.claimants()
    return claims.claimants(facts)
  end
  function sources.warned()
    return claims.warned(facts)
  end
  function list.now()
    return facts:now()
  end

  local names = text.sorted_keys(sources)
  local view = setmetatable({}, {
    __metatable = "cluster",
    __index = function(_, name)
      if not sources[name] then
        error(("cluster has no list '%s'; %s"):format(name, text.suggest(name, names)), 2)
      end
      return list.of(sources[name]())
    end,
    __newindex = function()
      error("cluster cannot be changed", 2)
    end,
  })
  return view, names
end
