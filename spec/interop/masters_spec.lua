local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")

describe("an application written with Hadoop's libraries, on Heddle's agent", function()
  local cluster

  local function submit(kind, command)
    return hadoop.run(cluster, "spec/interop/Submitter.java", { kind, command })
  end

  setup(function()
    cluster = live.cluster()
    hadoop.configure(cluster)
  end)

  teardown(function()
    cluster:stop()
  end)

  it("may be its own master, and gets its container in the reply to its ask", function()
    local output = submit("unmanaged", "echo $GREETING >'<LOG_DIR>'/stdout; exit 5")
    assert.matches("another container: .*is not handled by this NodeManager", output)
    assert.matches("container exited with 5", output)
    assert.matches("SUCCEEDED after 1 attempts: all done", output)
    assert.equal(
      "hello from localhost\n",
      cluster:heddle({ "logs", output:match("application_[%d_]+") })
    )
  end)

  it("has its master launched with a token, and once more if that fails", function()
    local output =
      submit("managed", "grep -q YARN_AM_RM_TOKEN container_tokens && echo token; exit 9")
    assert.matches("FAILED after 2 attempts: .*exitCode: 9", output)
    local logs = cluster:json({ "logs", output:match("application_[%d_]+") })
    assert.same({ 2, "token\n", "token\n" }, { #logs, logs[1].stdout, logs[2].stdout })
  end)
end)
