local files = require("heddle.util.files")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")

-- As `yarn app -status` prints one.
local function reported_yarnfile()
  return {
    name = "nap",
    id = "application_1700000000000_0004",
    uri = "/app/v1/services/nap",
    state = "STABLE",
    lifetime = -1,
    launch_time = 1700000000000,
    number_of_running_containers = 1,
    kerberos_principal = json.object({}),
    quicklinks = { home = "http://example.com/" },
    components = {
      {
        name = "bed",
        state = "STABLE",
        number_of_containers = 2,
        launch_command = "sleep 9",
        run_privileged_container = false,
        resource = { cpus = 1, memory = "256", additional = json.object({}) },
        quicklinks = { "home" },
        decommissioned_instances = { "bed-7" },
        containers = { { id = "container_1700000000000_0004_01_000002", state = "READY" } },
      },
    },
  }
end

describe("services that are only defined", function()
  local cluster

  local function build(name, document)
    local path = cluster.conf:write("Yarnfile", json.encode(document))
    return cluster:try({ "service", "build", name, "--json", "--file", path })
  end

  before_each(function()
    cluster = live.cluster({ agents = 0 })
  end)

  after_each(function()
    cluster:stop()
  end)

  it("may come from YARN's report of an earlier run, but not ask what cannot be done", function()
    local document = reported_yarnfile()
    local report = json.decode(build("nap", document).stdout)
    assert.same({ "FROZEN", 2 }, { report.error or report.state, #(report.members or {}) })
    document.components[1].run_privileged_container = true
    assert.matches(
      "bed: run_privileged_container is not supported",
      build("other", document).stderr
    )
  end)

  it("are listed without whatever else is in their folder", function()
    assert.equal(0, build("nap", reported_yarnfile()).status)
    local folder = ("%s/state/services/user/%s/.heddle/services/"):format(
      cluster.conf.path,
      process.USER
    )
    files.write(folder .. "notes.txt", "")
    files.make_directory(folder .. ".Trash")
    files.make_directory(folder .. "restored")
    local names = {}
    for index, service in ipairs(cluster:json({ "service", "list" })) do
      names[index] = service.name
    end
    assert.same({ "nap", "restored" }, names)
  end)
end)
