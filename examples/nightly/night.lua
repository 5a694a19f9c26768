--- The same night in the simulator: ad hoc work fills the cluster at midnight, and the pipeline
--- still starts at two.
---     heddle sim --conf examples/nightly examples/nightly/night.lua
return {
  nodes = { count = 10, memory = 10240, vcores = 10 },
  reservations = {
    { name = "nightly", user = "etl", queue = "etl", at = "2h", seconds = "90m", count = 60 },
  },
  jobs = {
    { user = "ann", queue = "adhoc", tasks = { { count = 200, seconds = "3h" } } },
    {
      at = "1h",
      user = "etl",
      reservation = "nightly",
      gang = true,
      tasks = {
        { stage = 1, count = 60, seconds = "20m" },
        { stage = 2, count = 60, seconds = "45m" },
        { stage = 3, count = 20, seconds = "15m" },
      },
    },
  },
}
