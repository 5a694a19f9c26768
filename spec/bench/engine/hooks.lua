-- What a user's hooks cost, beside the standard workload.
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local spread = require("spec.bench.spread")

local VARIANTS = {
  {
    name = "an allow that reads the user",
    script = [[
      return { allow = function(app, ask) return app.user ~= "guest" or ask.memory < 4096 end }
    ]],
  },
  {
    name = "a score that prefers the node that the ask leaves fullest",
    script = [[
      return { score = function(node, ask) return ask.memory - node.free.memory end }
    ]],
  },
  {
    name = "fair share",
    settings = { ["heddle.fair-share.enabled"] = true },
  },
  {
    name = "an accepts that refuses each application 90% of nodes, and 5,000 asks all",
    held = 5000,
    script = [[
      local draws = {}
      return { accepts = function(node, ask)
        draws[node] = draws[node] or math.random()
        return draws[node] * (1000 + ask.app.number) % 1 < 0.1 and ask.app.name ~= "held"
      end }
    ]],
  },
  {
    name = "an accepts that refuses everybody the same 90%, and an allow that holds 5,000 asks",
    held = 5000,
    blocked = 0,
    fullness = 0.095,
    script = [[
      return {
        accepts = function(node) return node.host:sub(-1) == "0" end,
        allow = function(app) return app.name ~= "held" end,
      }
    ]],
  },
}

local standard = measure.workload()
for _, scale in ipairs(VARIANTS) do
  local variant = measure.workload(scale)
  local costs, rates = measure.beside(standard, variant)
  print(
    ("%s:\n  %s placements a second, at %s%% of the cost"):format(
      scale.name,
      spread(rates),
      spread(costs)
    )
  )
  variant.cluster:close()
end
