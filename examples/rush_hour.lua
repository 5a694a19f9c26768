--- A scenario for the simulator: rendering fills the studio's cluster, simulations arrive, and a
--- node is lost.
---     heddle sim --conf examples/studio examples/rush_hour.lua --html report.html
local jobs = {
  { user = "rosa", queue = "render", tasks = { { count = 2000, memory = 2048, seconds = "4m" } } },
}
for minute = 10, 100, 5 do
  local tasks = { { count = math.random(10, 40), memory = 4096, seconds = math.random(60, 400) } }
  table.insert(jobs, { at = minute * 60, user = "sam", queue = "simulate", tasks = tasks })
end

return {
  nodes = { count = 10, memory = 16384, vcores = 8 },
  jobs = jobs,
  events = {
    {
      at = "1h",
      run = function(cluster)
        cluster:lose_node("node3")
      end,
    },
  },
}
