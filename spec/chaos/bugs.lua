-- Bugs to plant in the manager, to show that the simulation would catch them.
local files = require("heddle.util.files")
local native = require("heddle.native")

local bugs = {}

-- Each has a module of the manager or a shipped policy's file, a piece of its text, and what to put in its place.
bugs.KNOWN = {
  ["start-before-storing"] = { "nodes/node_client", "  store.wait()\n", "" },
  ["acknowledge-before-storing"] = {
    "store",
    "function store.settle()\n  return wait(false)",
    "function store.settle()",
  },
  ["abort-an-unanswered-start"] = { "nodes/node_client", "code == C.ANSWER_NONE", "problem" },
  ["forget-drains"] = { "operations", "      nodes.save(node, drains)\n", "" },
  ["maximum-forgets-its-label"] = { "capacity/order.lua", "room, leaf.label) --", "room) --" },
  ["leave-users-parked"] = { "capacity/order.lua", "  users.review(leaf)\n", "" },
}

local chosen

function bugs.choose(name)
  chosen = assert(bugs.KNOWN[name], "there is no bug called " .. name)
end

local function planted_in(path, source)
  local _, right, wrong = unpack(chosen)
  local first, last = source:find(right, 1, true)
  assert(first, "the bug no longer fits " .. path)
  return source:sub(1, first - 1) .. wrong .. source:sub(last + 1)
end

local function is_in_policies()
  return chosen[1]:find("%.lua$") ~= nil
end

function bugs.plant()
  if chosen and not is_in_policies() then
    local path = ("lua/heddle/daemon/%s.lua"):format(chosen[1])
    package.preload["heddle.daemon." .. chosen[1]:gsub("/", ".")] =
      assert(load(planted_in(path, files.read(path, 1)), "@" .. path))
  end
end

function bugs.plant_in_policies(conf)
  if chosen and is_in_policies() then
    local path = chosen[1]
    conf:write("policies/" .. path, planted_in(path, native.embedded("policies")[path]))
  end
end

return bugs
