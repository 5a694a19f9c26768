local flood = require("spec.support.flood")
local pretend = require("spec.limits.pretend")
local trial = require("spec.limits.trial")

local MB = trial.MB

local cluster

-- Returns why a reload is refused while these files are there, and puts back what was.
local function refusal_with(changed, originals)
  for name, content in pairs(changed) do
    cluster.conf:write(name, content)
  end
  local complaint = trial.refused("reload")
  for name in pairs(changed) do
    if originals[name] then
      cluster.conf:write(name, originals[name])
    else
      os.remove(cluster.conf.path .. "/" .. name)
    end
  end
  return complaint
end

local function padded(source, size)
  return source .. (" "):rep(size - #source)
end

local function property(name, value)
  return ("<property><name>%s</name><value>%s</value></property>"):format(name, value)
end

local function include(name)
  return ('<xi:include href="%s"/>'):format(name)
end

local function xml(body)
  return '<configuration xmlns:xi="http://www.w3.org/2001/XInclude">' .. body .. "</configuration>"
end

describe("the limit on", function()
  after_each(trial.finish)

  it("XML: sizes", function()
    local comments = ("<!--%s-->\n"):format(("c"):rep(1016)):rep(32 * 1024 - 1)
    local files = { ["padded.xml"] = padded(xml(comments), 32 * MB) }
    local includes = { include("padded.xml") }
    for index = 10, 25 do
      local name = ("part%d.xml"):format(index)
      files[name] = xml(property("k" .. index, ("v"):rep(4 * MB - 3)))
      table.insert(includes, include(name))
    end
    files["core-site.xml"] = xml(table.concat(includes))
    cluster = trial.start({ files = files })
    trial.survive(function()
      local larger = { ["padded.xml"] = files["padded.xml"] .. " " }
      assert.matches("32 MB", refusal_with(larger, files))
      local more = { ["padded.xml"] = xml(property("k", "")) }
      assert.matches("more than 64 MB", refusal_with(more, files))
    end)
  end)

  it("XML: includes and variables", function()
    local files, parts = { ["empty.xml"] = xml("") }, { include("level1.xml") }
    for level = 1, 15 do
      files[("level%d.xml"):format(level)] =
        xml(level < 15 and include(("level%d.xml"):format(level + 1)) or "")
    end
    parts[2] = include("empty.xml"):rep(1000 - 16)
    parts[3] = property("mb", ("v"):rep(MB)) .. property("four", ("${mb}"):rep(4))
    parts[4] = property("one", "1") .. property("many", ("${one}"):rep(19))
    files["core-site.xml"] = xml(table.concat(parts))
    cluster = trial.start({ files = files })
    local function with(name, body)
      return refusal_with({ [name] = xml(body) }, files)
    end
    trial.survive(function()
      assert.matches("more than 16 deep", with("level15.xml", include("empty.xml")))
      assert.matches(
        "more than 1000 files",
        with("core-site.xml", parts[2] .. include("empty.xml"):rep(16))
      )
      assert.matches("beyond 4 MB", with("level15.xml", property("more", "${four}v")))
      assert.matches("20 or more", with("level15.xml", property("more", "${many}")))
    end)
  end)

  it("trusted networks", function()
    local networks = trial.list(257, function(index)
      return pretend.host(index) .. "/32"
    end)
    local key = "heddle.trusted-networks"
    cluster = trial.start({ site = { [key] = table.concat(networks, ",", 1, 256) } })
    trial.survive(function()
      local too_many = ("-D%s=%s"):format(key, table.concat(networks, ","))
      assert.matches("at most 256 networks", cluster:refused({ "manager", too_many }))
    end)
  end)

  it("scripts and data: their number", function()
    local files = {}
    for index = 1, 1000 do
      files[("policies/p%d.lua"):format(index)] = "return { tick = function() end }"
    end
    local deepest = "data/" .. ("d/"):rep(8)
    for index = 1, 1000 - 8 do
      files[("%sd%d.json"):format(deepest, index)] = "{}"
    end
    cluster = trial.start({ files = files })
    trial.survive(function()
      assert.matches("at most 1000 files", refusal_with({ ["policies/q.lua"] = "" }, files))
      assert.matches("at most 1000 files", refusal_with({ ["data/e.json"] = "{}" }, files))
      assert(trial.call("run", flood.job()))
    end)
    os.remove(("%s/%sd1.json"):format(cluster.conf.path, deepest))
    os.remove(("%s/%sd2.json"):format(cluster.conf.path, deepest))
    assert.matches("8 folders deep", refusal_with({ [deepest .. "d/e.json"] = "{}" }, files))
  end)

  it("scripts and data: their size", function()
    local files = {}
    for index = 1, 8 do
      local source = ("local text = %q\nreturn {}"):format(index .. ("s"):rep(MB - 100))
      files[("policies/p%d.lua"):format(index)] = padded(source, MB)
    end
    for index = 1, 15 do
      files[("data/d%d.json"):format(index)] =
        padded(('"%s"'):format(index .. ("d"):rep(8 * MB - 4)), 8 * MB)
    end
    cluster = trial.start({ files = files })
    local function larger(name)
      return refusal_with({ [name] = files[name] .. " " }, files)
    end
    trial.survive(function()
      assert.matches("1 MB", larger("policies/p1.lua"))
      assert.matches("8 MB", larger("data/d1.json"))
      assert.matches("at most 128 MB in all", refusal_with({ ["data/e.json"] = "1" }, files))
      assert(trial.call("run", flood.job()))
    end)
  end)

  it("heddle.state", function()
    local script = [[
      local state = heddle.state
      local policy = {}
      function policy.admit(app)
        if app.name == "fill" then
          state.users, state.nested = {}, {}
          for index = 1, 150000 do
            state.users[("user-%012d"):format(index)] = index + 0.5
          end
          local inner = state.nested
          for _ = 3, 32 do
            inner.inner = {}
            inner = inner.inner
          end
          state.padding = ("p"):rep(4 * 2 ^ 20 - 150000 * 27 - 1024)
        elseif app.name == "overfill" then
          state.padding = state.padding .. ("p"):rep(1024)
        elseif state.users["user-000000150000"] ~= 150000.5 then
          return false, "the state is lost"
        end
        return true
      end
      return policy
    ]]
    cluster = trial.start({ files = { ["policies/keeper.lua"] = script } })
    assert(trial.call("run", flood.job({ name = "fill" })))
    trial.survive(function()
      assert(trial.call("run", flood.job()))
      assert.is_nil(cluster.manager:output():match("[^\n]*keeper.lua:[^\n]*"))
    end)
    assert(trial.call("run", flood.job({ name = "overfill" })))
    cluster.manager:wait_for("heddle.state was not saved: it is larger than 4 MB")
  end)

  it("the FairScheduler's queues", function()
    local declared = trial.list(19998, function(index)
      return ('<queue name="q%d"><weight>%d</weight><maxResources>1%%</maxResources></queue>'):format(
        index,
        index % 7 + 1
      )
    end)
    local function file(more)
      return {
        ["fair-scheduler.xml"] = "<allocations>"
          .. table.concat(declared)
          .. more
          .. "</allocations>",
      }
    end
    cluster = trial.start({
      site = { ["yarn.resourcemanager.scheduler.class"] = "FairScheduler" },
      files = file(""),
    })
    assert.equal("root.last", assert(trial.call("run", flood.job({ queue = "last" }))).queue)
    trial.survive(function()
      assert.matches(
        "at most 20000 queues",
        refusal_with(file("<pool name='a'/><pool name='b'/>"), file(""))
      )
      assert.matches("at most 20000 queues", trial.refused("run", flood.job({ queue = "more" })))
      assert.equal(20000, #assert(trial.call("queues")))
    end)
  end)

  it("queues", function()
    local queues, count = {}, 1
    local function divide(parent, children)
      queues[parent .. ".queues"] = table.concat(children, ",")
      for _, child in ipairs(children) do
        queues[("%s.%s.capacity"):format(parent, child)], count = "1w", count + 1
      end
    end
    local function names(how_many)
      return trial.list(how_many, function(index)
        return "q" .. index
      end)
    end
    divide("root", names(101))
    local deepest = "root.q101"
    for _ = 2, 32 do
      divide(deepest, { "d" })
      deepest = deepest .. ".d"
    end
    for index = 1, 100 do
      divide("root.q" .. index, names(math.min(1000, 100000 - count)))
    end
    queues[deepest .. ".maximum-applications"], queues[deepest .. ".user-limit-factor"] = 10, -1
    cluster = trial.start({ queues = queues })
    local function refusal_of(key, value, child)
      local before = queues[key]
      queues[key], queues[child .. ".capacity"] = value, "1w"
      cluster:set_queues(queues)
      local complaint = trial.refused("reload")
      queues[key], queues[child .. ".capacity"] = before, nil
      cluster:set_queues(queues)
      return complaint
    end
    assert.equal(100000, count)
    trial.survive(function()
      local wider = queues["root.queues"] .. ",more"
      assert.matches("at most 100000 queues", refusal_of("root.queues", wider, "root.more"))
      assert.matches("32 deep", refusal_of(deepest .. ".queues", "d", deepest .. ".d"))
      assert.equal(deepest, assert(trial.call("run", flood.job({ queue = deepest }))).queue)
    end)
  end)
end)
