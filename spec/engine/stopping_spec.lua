-- The simulator issues no tokens, so these specs move containers on as the manager would.
local native = require("heddle.native")
local virtual = require("spec.support.virtual")

local C = native.C

describe("a stopping container", function()
  local cluster, node

  local function mark_all(mark)
    local container = node.containers
    while container ~= nil do
      mark(container)
      container = container.next
    end
  end

  local function start(slots)
    local nodes = { count = 1, memory = 1024 * slots, vcores = slots }
    cluster = virtual.cluster({ nodes = nodes })
    node = cluster.engine.nodes
  end

  after_each(virtual.close_all)

  it("does not exist in the simulator", function()
    start(2)
    virtual.busy(cluster, {}, 2):release(2)
    assert.equal(0, node.stopping_count)
  end)

  it("keeps its disk, which others may be given too, until it is gone", function()
    start(1)
    local path = "/data/1"
    local disk = { path = native.cast("char *", path), state = C.DISK_GOOD }
    C.engine_set_disks(node, native.new("struct disk[1]", { disk }), 1)
    local app = virtual.busy(cluster, {}, 1)
    local id = app.facts.running[1].id
    mark_all(C.engine_mark_running)
    C.engine_end_container(cluster.engine, node.containers, C.EXIT_PREEMPTED, "")

    assert.same({ id }, cluster.scheduler.facts.node.wrap(node).stopping)
    assert.equal(1, tonumber(node.stopping[0].disks))
    assert.same({ 0, 1 }, { node.disks[0].containers, node.disks[0].stopping })
    assert.equal(path, virtual.busy(cluster, {}, 1).facts.running[1].disk)
    cluster:check_books()

    C.engine_review_stopping(cluster.engine, node, nil, 0)
    assert.same({ 0, 0 }, { node.stopping_count, node.disks[0].stopping })
  end)

  it("is kept beyond a node's limit only if the node has reported it", function()
    local most = C.MAX_STOPPING_PER_NODE
    start(most + 10)
    local unreported = virtual.busy(cluster, {}, most + 5)
    mark_all(C.engine_mark_acquired)
    unreported:release(most + 5)
    assert.equal(most, node.stopping_count)

    local reported = virtual.busy(cluster, {}, 3)
    mark_all(C.engine_mark_running)
    reported:release(3)
    assert.equal(most + 3, node.stopping_count)

    C.engine_remove_node(cluster.engine, node, "LOST")
    assert.equal(0, tonumber(cluster.engine.stopping_count))
  end)

  it("is counted by the check of the books", function()
    start(1)
    local app = virtual.busy(cluster, {}, 1)
    mark_all(C.engine_mark_running)
    app:release()
    node.stopping_count = 0
    assert.matches("miscounts its stopping containers", cluster.scheduler:audit())
    node.stopping_count = 1
  end)
end)
