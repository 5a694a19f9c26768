--- YARN's FairScheduler, with its queues read from fair-scheduler.xml. Start reading at policy.lua.
if require("shipped.settings").scheduler() ~= "fair" then
  return {}
end
return require("fair.policy")(require("fair.allocations").read((heddle.allocations())))
