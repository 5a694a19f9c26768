-- The standard workload under the fair policy, beside the same under the capacity policy.
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local spread = require("spec.bench.spread")

local standard = measure.workload()
for _, scale in ipairs({
  { name = "its policy fair", fair = "fair" },
  { name = "drf", fair = "drf" },
  { name = "drf, and ten times the queues", fair = "drf", queues = 10000 },
}) do
  local variant = measure.workload(scale)
  local costs, rates = measure.beside(standard, variant)
  local line =
    "the FairScheduler with %s:\n  %s placements a second, at %s%% of the cost; a reload pauses for at most %.0f ms"
  print(line:format(scale.name, spread(rates), spread(costs), (measure.reload_ms(variant))))
  variant.cluster:close()
end
