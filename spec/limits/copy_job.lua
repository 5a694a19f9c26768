-- Fills a stopped manager's store with copies of its first job, as 100 users' own.
-- Usage: heddle lua spec/limits/copy_job.lua STATE_DIRECTORY COUNT
local native = require("heddle.native")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local COUNT, BATCH = tonumber(arg[2]), 20000

local rows = store.open(arg[1])
local job, launch = store.take(rows, "app/1"), store.take(rows, "app/1/launch")
store.put("issued", COUNT)
for number = 2, COUNT do
  job.number, job.user, job.key = number, "user" .. number % 100, ("%032x"):format(number)
  launch.argv[2] = "part-" .. number
  store.put("app/" .. number, job)
  store.put("app/" .. number .. "/launch", launch)
  if number % BATCH == 0 or number == COUNT then
    native.check(native.C.journal_store_now(server.journal, native.err))
  end
end
native.C.journal_close(server.journal)
