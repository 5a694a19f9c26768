--- Queues that are made when an application comes, in both of YARN's ways. They are no more than the
--- paths of running applications, so a reload or a restart makes them again.
local creation = {}

local LEGACY, FLEXIBLE = ".auto-create-child-queue", ".auto-queue-creation-v2"
local MAX_NAME = 255

local FLEXIBLE_PARENT = { capacity = "1w" }
local FLEXIBLE_LEAF =
  { capacity = "1w", ["user-limit-factor"] = "-1", ["maximum-am-resource-percent"] = "1" }

---@param source capacity.Source
---@param path string
---@return "legacy"|"flexible"|nil
function creation.kind(source, path)
  return source:flag(path .. LEGACY .. ".enabled", false) and "legacy"
    or source:flag(path .. FLEXIBLE .. ".enabled", false) and "flexible"
    or nil
end

--- The nearest queue above a path, if it may make the rest of it.
---@param source capacity.Source
---@param by_path table<string, capacity.Queue>
---@param path string
---@return capacity.Queue?
function creation.maker(source, by_path, path)
  ---@type string?, integer
  local above, levels = path, 0
  while above and not by_path[above] do
    local name = above:match("^.*%.(.*)$") or ""
    above, levels =
      #name <= MAX_NAME and name:find("^[^%s%c]+$") and above:match("^(.*)%.") or nil, levels + 1
  end
  local maker = above and by_path[above]
  if not (maker and maker.creates and levels > 0) then
    return nil
  end
  local declared = maker ---@type capacity.Queue
  local prefix = maker.creates == "legacy" and LEGACY or FLEXIBLE
  while declared.created do
    declared, levels = assert(declared.parent), levels + 1
  end
  local deepest = maker.creates == "legacy" and 1
    or source:number(declared.path .. FLEXIBLE .. ".maximum-queue-depth", 1, 30)
    or source:number(FLEXIBLE:sub(2) .. ".maximum-queue-depth", 1, 30)
    or 2
  local most = source:number(maker.path .. prefix .. ".max-queues", 0, math.huge) or 1000
  return levels <= deepest and #maker.children < most and maker or nil
end

--- Where a new child's settings come from. A template may have stars for the last names of its path.
---@param parent capacity.Queue
---@param is_leaf boolean
---@return {prefixes: string[], defaults: table<string, string>}
function creation.template(parent, is_leaf)
  if parent.creates == "legacy" then
    return { prefixes = { parent.path .. ".leaf-queue-template" }, defaults = {} }
  end
  local names, prefixes = heddle.split(parent.path, "."), {}
  for starred = #names + 1, 2, -1 do
    names[starred] = names[starred] and "*"
    local prefix = table.concat(names, ".") .. FLEXIBLE
    table.insert(prefixes, prefix .. (is_leaf and ".leaf-template" or ".parent-template"))
    table.insert(prefixes, prefix .. ".template")
  end
  return { prefixes = prefixes, defaults = is_leaf and FLEXIBLE_LEAF or FLEXIBLE_PARENT }
end

return creation
