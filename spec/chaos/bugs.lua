-- Bugs to plant in the manager, to show that the simulation would catch them.
local files = require("heddle.util.files")
local native = require("heddle.native")

local bugs = {}

-- Each has a module of the manager or a shipped policy's file, a piece of its text, and what to put in its place.
bugs.KNOWN = {
  ["start-before-storing"] = { "daemon.nodes.node_client", "  self.manager.store:wait()\n", "" },
  ["acknowledge-before-storing"] = {
    "daemon.store",
    "function Store:settle()\n  return self:await_batch(false)",
    "function Store:settle()",
  },
  ["abort-an-unanswered-start"] = { "daemon.nodes.node_client", 'outcome == "none"', "problem" },
  ["forget-drains"] = { "scheduler.nodes", "if has_changed then", "if false then" },
  ["maximum-forgets-its-label"] = {
    "capacity/order.lua",
    "fit_mask, leaf.label) --",
    "fit_mask) --",
  },
  ["leave-users-parked"] = { "capacity/order.lua", "  users.review(leaf)\n", "" },
}

-- These are in C, and so are switches in seams/zookeeper.c.
bugs.MISSING_FENCES =
  { ["trust-a-lapsed-lease"] = "forgets_lease", ["write-in-any-term"] = "forgets_term" }

local chosen

local function planted_in(path, source)
  local _, right, wrong = unpack(chosen)
  local first, last = source:find(right, 1, true)
  assert(first, "the bug no longer fits " .. path)
  return source:sub(1, first - 1) .. wrong .. source:sub(last + 1)
end

local function is_in_policies()
  return chosen[1]:find("%.lua$") ~= nil
end

-- Comes before the first manager is made.
function bugs.plant(name)
  if bugs.MISSING_FENCES[name] then
    native.C.seam_ensemble()[bugs.MISSING_FENCES[name]] = true
    return
  end
  chosen = assert(bugs.KNOWN[name], "there is no bug called " .. name)
  if not is_in_policies() then
    local module = "heddle." .. chosen[1]
    local path = "lua/" .. module:gsub("%.", "/") .. ".lua"
    assert(not package.loaded[module], module .. " is loaded already")
    package.preload[module] = assert(load(planted_in(path, files.read(path, 1)), "@" .. path))
  end
end

function bugs.plant_in_policies(conf)
  if chosen and is_in_policies() then
    local path = chosen[1]
    conf:write("policies/" .. path, planted_in(path, native.embedded("policies")[path]))
  end
end

return bugs
