-- The structures in which the manager keeps a great many applications.
local Fifo = require("heddle.util.fifo")
local PagedTable = require("heddle.util.paged_table")
local Record = require("heddle.scheduler.apps.record")
local buffer = require("string.buffer")

local JOBS = Record.class(require("heddle.drivers.job"), 1700000000000)

local function row(number)
  return {
    number = number,
    name = "job " .. number,
    type = "HEDDLE",
    user = "ann",
    groups = { "staff", "science" },
    tags = { "nightly" },
    queue = "root.default",
    priority = 0,
    master_kind = 2,
    key = ("%032x"):format(number),
    submitter_uid = 1000,
    state = "ACCEPTED",
    final_status = "UNDEFINED",
    diagnostics = "",
    attempt = 1,
    submitted = 1700000000000,
    memory_seconds = 0,
    vcore_seconds = 0,
    task_count = 100000,
  }
end

describe("a record", function()
  it("gives back the row that it was made from, with what has changed since", function()
    local record, other, expected = Record.new(JOBS, row(1)), Record.new(JOBS, row(2)), row(1)
    assert.same(expected, Record.row(record))

    for name, value in pairs({ state = "RUNNING", priority = 3, queue = "root.b", submitted = 5 }) do
      record[name], expected[name] = value, value
    end
    assert.same(expected, Record.row(record))
    assert.same(row(2), Record.row(other))

    record.state, record.priority = "ACCEPTED", 0
    assert.same({ "ACCEPTED", 0 }, { record.state, record.priority })
  end)

  it("takes under 500 bytes while it waits", function()
    local kept, count = {}, 5000
    collectgarbage()
    local before = collectgarbage("count")
    for number = 1, count do
      kept[number] = Record.new(JOBS, row(number), buffer.encode({ argv = { "sleep", number } }))
    end
    collectgarbage()
    assert.is_true((collectgarbage("count") - before) * 1024 / count < 500)
    assert.same({ "sleep", count }, kept[count].launch.argv)
  end)
end)

describe("a paged table", function()
  it("lists its values in order, however far apart", function()
    local paged = PagedTable.new()
    for _, number in ipairs({ 2 ^ 30, 1024, 7, 1023, 5000 }) do
      paged:set(number, number)
    end
    paged:set(5000, nil)
    assert.same({ 7, 1023, 1024, 2 ^ 30 }, paged:values())
    assert.is_nil(paged:get(5000))
  end)

  it("keeps a queue in order across its pages", function()
    local queue = Fifo.new()
    for number = 1, 3000 do
      queue:push(number)
    end
    for number = 1, 3000 do
      assert.equal(number, queue:pop())
    end
    assert.is_nil(queue:first())
  end)
end)
