-- Headless Chromium, driven through WebDriver.
local base64 = require("heddle.util.base64")
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local process = require("spec.support.process")

local Browser = {}
Browser.__index = Browser

Browser.TAB, Browser.ENTER = "\238\128\132", "\238\128\135"

function Browser:start(argv, options)
  return process.start(
    table.move(argv, 1, #argv, #self.entrance + 1, { unpack(self.entrance) }),
    options
  )
end

function Browser:call(method, path, body)
  local argv =
    { "curl", "-sS", "--noproxy", "*", "-X", method, "--data-binary", "@-", self.url .. path }
  local result = self:start(argv, { input = json.encode(json.object(body or {})) }):wait(90)
  local value = assert(json.decode(result.stdout), result.stderr).value
  assert(type(value) ~= "table" or not value.error, result.stdout)
  return value
end

-- Given one of spec/support/machines.lua, it runs there.
function Browser.open(machine)
  local port = process.free_port()
  local self =
    setmetatable({ url = "http://127.0.0.1:" .. port, home = process.directory() }, Browser)
  self.entrance = machine and machine:entrance() or {}
  self.driver = self:start(
    { "chromedriver", "--port=" .. port },
    { env = { HOME = self.home.path } }
  )
  self.driver:wait_for("started successfully")
  local arguments = { "--headless", "--no-sandbox", "--no-proxy-server", "--disable-dev-shm-usage" }
  local wanted = {
    acceptInsecureCerts = true,
    ["goog:chromeOptions"] = { args = arguments },
    ["goog:loggingPrefs"] = { browser = "SEVERE" },
  }
  local session = self:call("POST", "/session", { capabilities = { alwaysMatch = wanted } })
  self.url = self.url .. "/session/" .. session.sessionId
  return self
end

function Browser:close()
  self:call("DELETE", "")
  self.driver:signal("sigterm"):wait()
  self.home:remove()
end

function Browser:go(url)
  self:call("POST", "/url", { url = url })
end

-- The value of a JavaScript expression, or what its promise comes to.
function Browser:eval(expression)
  return self:call("POST", "/execute/sync", { script = "return " .. expression, args = {} })
end

function Browser:text()
  return (self:eval("document.body.innerText"):gsub("\194\160", " "):gsub("%s+", " "))
end

-- Waits until the page has these very words, whatever space is between them.
function Browser:wait_for(words, seconds)
  local shown
  process.wait_until(function()
    shown = self:text()
    return shown:find(words, 1, true)
  end, function()
    return ("%s in:\n%s"):format(words, shown:sub(1, 4000))
  end, seconds)
end

function Browser:press(keys)
  local actions = {}
  for key in keys:gmatch("[^\128-\191][\128-\191]*") do
    table.insert(actions, { type = "keyDown", value = key })
    table.insert(actions, { type = "keyUp", value = key })
  end
  self:call("POST", "/actions", { actions = { { type = "key", id = "keys", actions = actions } } })
end

-- Presses Tab until the focus is on something that starts with these words.
function Browser:tab_to(words)
  for _ = 1, 100 do
    self:press(Browser.TAB)
    if self:eval("document.activeElement.innerText"):sub(1, #words) == words then
      return
    end
  end
  error("Tab never reaches " .. words)
end

function Browser:emulate(width, height, scheme)
  local function devtools(command, parameters)
    self:call("POST", "/goog/cdp/execute", { cmd = "Emulation." .. command, params = parameters })
  end
  devtools(
    "setDeviceMetricsOverride",
    { width = width, height = height, deviceScaleFactor = 1, mobile = false }
  )
  devtools("setEmulatedMedia", { features = { { name = "prefers-color-scheme", value = scheme } } })
end

-- What scripts have thrown and what the browser has blocked, since the last call.
function Browser:complaints()
  local messages = {}
  for _, entry in ipairs(self:call("POST", "/se/log", { type = "browser" })) do
    messages[#messages + 1] = entry.source ~= "network" and entry.message or nil
  end
  return messages
end

-- Does nothing unless $SCREENSHOTS names a directory.
function Browser:screenshot(name)
  local directory = os.getenv("SCREENSHOTS")
  if directory then
    files.write(
      ("%s/%s.png"):format(directory, name),
      base64.decode(self:call("GET", "/screenshot"))
    )
  end
end

return Browser
