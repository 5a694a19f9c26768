-- Bugs to plant in the manager, to show that the simulation would catch them.
local files = require("heddle.util.files")

local bugs = {}

-- Each has a module, a piece of its text, and what to put in its place.
bugs.KNOWN = {
  ["start-before-storing"] = { "runs", "  store.wait()\n", "" },
  ["acknowledge-before-storing"] = {
    "store",
    "function store.settle()\n  return wait(false)",
    "function store.settle()",
  },
  ["abort-an-unanswered-start"] = { "runs", "code == C.ANSWER_NONE", "problem" },
  ["forget-drains"] = { "operations", "      nodes.save(node)\n", "" },
}

local chosen

function bugs.choose(name)
  chosen = assert(bugs.KNOWN[name], "there is no bug called " .. name)
end

function bugs.plant()
  if not chosen then
    return
  end
  local module, right, wrong = unpack(chosen)
  local path = ("lua/heddle/manager/%s.lua"):format(module)
  local source = files.read(path, 1)
  local first, last = source:find(right, 1, true)
  assert(first, "the bug no longer fits " .. path)
  package.preload["heddle.manager." .. module] =
    assert(load(source:sub(1, first - 1) .. wrong .. source:sub(last + 1), "@" .. path))
end

return bugs
