local live = require("spec.support.live")
local rpc = require("spec.support.hadoop_rpc")
local protobuf = require("heddle.hadoop.protobuf")
local socket = require("spec.support.socket")
local text = require("heddle.util.text")

describe("calls that wait for the store together", function()
  local cluster

  setup(function()
    cluster = live.cluster({ agents = 0 })
  end)

  teardown(function()
    socket.close_all()
    cluster:stop()
  end)

  for method, reply_type in pairs({
    getNewReservation = "named_reservation",
    getNewApplication = "new_application_reply",
  }) do
    it("each get an id of their own from " .. method, function()
      local client, numbers = rpc.connect(cluster.ports.address, rpc.CLIENTS), {}
      client.socket:send(client:compose(method):rep(200))
      for _ = 1, 200 do
        numbers[protobuf.decode(reply_type, assert(client:receive())).id.number] = true
      end
      assert.equal(200, #text.sorted_keys(numbers))
    end)
  end
end)
