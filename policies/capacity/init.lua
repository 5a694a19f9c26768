--- YARN's capacity scheduler, with its queues read from capacity-scheduler.xml.
--- capacity/declare.lua takes them from a Lua table instead.
if require("shipped.settings").scheduler() ~= "capacity" then
  return {}
end
return require("capacity.policy")(require("capacity.source").from_settings())
