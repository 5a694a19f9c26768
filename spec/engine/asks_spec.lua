local virtual = require("spec.support.virtual")

describe("an application's asks", function()
  after_each(virtual.close_all)

  it("are found by priority and id, and keep their order, be they few or many", function()
    local cluster = virtual.cluster({ nodes = { { count = 1, memory = 1024 } } })
    cluster:submit():ask({ memory = 1024 })
    local app, scheduler = cluster:submit(), cluster.scheduler
    local function set(index, count)
      local size = scheduler:vector({ memory = 1024, vcores = 1 })
      local id, priority = math.floor(index / 2), index % 2
      scheduler.writer:request(
        app.object,
        { id = id, priority = priority, size = size, count = count }
      )
    end

    for _, most in ipairs({ 3, 30, 3 }) do
      local expected, counts = {}, {}
      for index = 1, most do
        set(index, 1)
      end
      for index = 1, most do
        set(index, index % 3 == 0 and 0 or index + 1)
        expected[#expected + 1] = index % 3 ~= 0 and index + 1 or nil
      end
      for index, ask in ipairs(app.facts.asks) do
        counts[index] = ask.count
      end
      assert.same(expected, counts)
      for index = 1, most do
        set(index, 0)
      end
      assert.equal(0, #app.facts.asks)
    end
  end)
end)
