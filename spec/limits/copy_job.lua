-- Fills a stopped manager's store with copies of its first job, as 100 users' own.
-- Usage: heddle lua spec/limits/copy_job.lua STATE_DIRECTORY COUNT
local Store = require("heddle.daemon.store")

local COUNT, BATCH = tonumber(arg[2]), 20000

local store = Store.open(arg[1])
local rows = store:read()
local job, launch = rows:take("app/1"), rows:take("app/1/launch")
store:put("issued", COUNT)
for number = 2, COUNT do
  job.number, job.user, job.key = number, "user" .. number % 100, ("%032x"):format(number)
  launch.argv[2] = "part-" .. number
  store:put("app/" .. number, job)
  store:put("app/" .. number .. "/launch", launch)
  if number % BATCH == 0 or number == COUNT then
    store:flush_now()
  end
end
store:close()
