local Browser = require("spec.interop.browser")
local live = require("spec.support.live")
local machines = require("spec.support.machines")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local showcase = require("spec.interop.showcase")

local PROMTOOL = "build/prometheus/usr/bin/promtool"

describe("an operator", function()
  local cluster, browser

  setup(function()
    cluster, browser = showcase.start(), Browser.open()
  end)

  teardown(function()
    browser:close()
    cluster:stop()
  end)

  local function open(view, words)
    browser:go(cluster.console .. "#/" .. view)
    browser:wait_for(words)
  end

  describe("at the console", function()
    before_each(function()
      browser:emulate(1280, 800, "light")
    end)

    after_each(function()
      assert.same({}, browser:complaints())
    end)

    it("sees the queue tree, with each user's limit", function()
      open("queues", "user rosa 48 GB")
      assert.matches("etl%-default .* reservation_.* services", browser:text())
      assert.matches("services 2 GB 173 GB 288 GB", browser:text())
      assert.matches("user sam 3%d%d GB 3%d%d GB", browser:text())
    end)

    it("sees the nodes by rack, with their heat and disks in words too", function()
      open("nodes", "/c 6 nodes")
      assert.matches("93 °C .-%d+%% usable", browser:text())
      assert.matches("57 °C .-1 bad disk", browser:text())
      open("node?id=" .. cluster.agents[4].id, "Disks")
      assert.matches("racks/broken ", browser:text())
    end)

    it("sees why an application waits, and its log", function()
      open("app?id=" .. cluster.frames, "rendering gets six containers during the day shift")
      browser:wait_for("</b> is under way")
    end)

    it("sees each reservation where it lies in time", function()
      open("plan", "at most 336 GB of")
      local block = "document.querySelectorAll('.block')[1].style"
      assert.near(100 * (2.4 + 6) / 26.4, browser:eval(("parseFloat(%s.left)"):format(block)), 0.5)
      assert.near(100 * 4 / 26.4, browser:eval(("parseFloat(%s.width)"):format(block)), 0.1)
      open("plan?hours=168", "Week")
      process.wait_until(function()
        return browser:eval("document.querySelectorAll('.block').length") == 3 + 7
      end)
    end)

    it("sees services, with their roles and endpoints", function()
      open("services", "web: 2 of 2 ready")
      assert.matches("127%.0%.0%.%d+:2%d%d%d%d cache", browser:text())
    end)

    it("sees each generation's source, errors and time in hooks", function()
      open("policies", "Generation 2, in force")
      assert.matches("1 error in .*day_shift.lua", browser:text())
      assert.matches("day_shift allow [%d.]+ [^ ]*s ", browser:text())
      assert.matches("function policy.allow(app)", browser:text(), 1, true)
      open("policies?generation=1", "It was read from")
      assert.not_matches("day_shift", browser:text())
    end)

    it("sees names as text", function()
      for _, view in ipairs({ "apps", "plan" }) do
        open(view, showcase.MARKUP)
        assert.equal(0, browser:eval("document.querySelectorAll('main img').length"))
      end
    end)

    it("gets from the tabs to a log by keyboard", function()
      open("queues", "user rosa")
      browser:eval("document.querySelector('.brand').focus()")
      browser:tab_to("Applications")
      browser:press(Browser.ENTER)
      browser:wait_for("Waiting, and why")
      browser:press("/smoke")
      process.wait_until(function()
        return not browser:text():find("frames")
      end)
      browser:tab_to("smoke")
      browser:press(Browser.ENTER)
      browser:wait_for("is under way")
    end)

    it("can read every view in a narrow window, and in the dark", function()
      local views = {
        queues = "user rosa",
        nodes = "/c 6 nodes",
        apps = "smoke",
        ["app?id=" .. cluster.frames] = "under way",
        ["node?id=" .. cluster.agents[17].id] = "Sensors",
        plan = "nightly",
        services = "shop",
        policies = "All of its modules",
      }
      local backgrounds = {}
      for view, words in pairs(views) do
        open(view, words)
        for _, look in ipairs({
          { 1280, 800, "light" },
          { 1280, 800, "dark" },
          { 360, 800, "light" },
        }) do
          browser:emulate(unpack(look))
          browser:screenshot(("%s-%d-%s"):format(view:match("%a+"), look[1], look[3]))
          assert.is_true(browser:eval("document.documentElement.scrollWidth") <= look[1], view)
          backgrounds[look[3]] = browser:eval("getComputedStyle(document.body).backgroundColor")
        end
      end
      assert.not_equal(backgrounds.light, backgrounds.dark)
    end)

    it("sees changes as they come, and keeps their place", function()
      open("apps", "frames")
      browser:tab_to("frames")
      cluster:detach({ "--queue", "services", "--name", "newcomer", "--", "true" })
      browser:wait_for("newcomer")
      assert.equal("frames", browser:eval("document.activeElement.innerText"))
    end)

    it("changes nothing from it, and fetches nothing from elsewhere", function()
      local kill = "fetch('heddle/v1/rollback', { method: 'POST' }).then((reply) => reply.status)"
      assert.equal(403, browser:eval(kill))
      local origins =
        "performance.getEntriesByType('resource').map((each) => new URL(each.name).origin)"
      assert.same(
        { cluster.console:sub(1, -2) },
        browser:eval(("[...new Set(%s)]"):format(origins))
      )
    end)
  end)

  it("scrapes metrics that promtool accepts", function()
    local text = assert(secure.curl(cluster, "/metrics"):match("^(.*) 200$"))
    local checked = process.run({ PROMTOOL, "check", "metrics" }, { input = text })
    assert.equal("", checked:output())
    assert.equal(0, checked.status)
    assert.matches('heddle_node_temperature_celsius{node="127.0.0.27:%d+",rack="/c"} 93\n', text)
    assert.matches('heddle_disks{state="good"} 18\n', text)
    assert.matches('heddle_script_metric{script="day_shift",name="odd%%20.-"} 42\n', text)
  end)

  it("is told when the manager is away, and sees it come back", function()
    open("queues", "user rosa")
    cluster.manager:crash()
    browser:wait_for("The manager does not answer")
    cluster:start_manager()
    open("policies", "It was reloaded by")
    assert.not_matches("does not answer", browser:text())
  end)
end)

describe("somebody on another machine", function()
  if not machines.ARE_POSSIBLE then
    pending("needs root, and network namespaces")
    return
  end

  it("signs in to the console with a token, and only over HTTPS", function()
    local first, second = machines.pair("10.99.0.1", "10.99.0.2")
    local cluster = live.configure({ site = { ["heddle.cluster-key-file"] = "cluster.key" } })
    local plain = "10.99.0.1:" .. cluster.ports["webapp.address"]
    cluster.site["yarn.resourcemanager.webapp.address"] = plain
    secure.write_secret(cluster, "cluster.key", ("0123456789abcdef"):rep(4))
    secure.add_https(cluster, "10.99.0.1")
    local here, browser = first:view(cluster), Browser.open(second)
    finally(function()
      browser:close()
      cluster:stop()
      first:remove()
      second:remove()
    end)
    here:start_manager()

    browser:go("http://" .. plain)
    browser:wait_for("open the console over HTTPS")
    browser:go("https://" .. cluster.https_address)
    browser:wait_for("A token, from")
    browser:eval("document.getElementById('token').focus()")
    browser:press(here:heddle({ "token", "create" }):match("%S+") .. Browser.ENTER)
    browser:wait_for("default")
    assert.not_matches("A token, from", browser:text())
  end)
end)
