-- Types docs/tutorial.md into one shell. In its expected output, "..." stands for anything.
local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

local function shows(output, expected)
  for line in expected:gmatch("[^\n]+") do
    if not output:find((line:gsub("%p", "%%%0"):gsub("%%%.%%%.%%%.", ".*"))) then
      return false
    end
  end
  return true
end

-- Looking changes nothing, so a reader would look again until the cluster has caught up.
local function only_looks(command)
  return command:find("^heddle %a+ list")
    or command:find("^heddle why")
    or command:find("^heddle repl")
end

describe("the tutorial", function()
  it("does what it says", function()
    local home, ports = process.directory(), live.configure({})
    home:write("conf/yarn-site.xml", files.read(ports.conf.path .. "/yarn-site.xml", 1))
    local path = process.HEDDLE:match("^(.*)/") .. ":" .. os.getenv("PATH")
    local shell = process.start(
      { "bash" },
      { cwd = home.path, interactive = true, env = { PATH = path } }
    )
    finally(function()
      shell:type("kill $(jobs -p); wait; exit\n")
      shell:wait()
      home:remove()
      ports:stop()
    end)

    local function run(command)
      shell.stdout, shell.stderr = "", ""
      shell:type(command .. "\necho status=$?\n")
      return shell:wait_for("status=(%d+)\n") == "0"
    end

    local steps = 0
    for prose, language, block in files.read("docs/tutorial.md", 1):gmatch("(.-)```(%a+)\n(.-)```") do
      if language == "lua" then
        home:write(prose:match("Save this as `(.-)`"), block)
      end
      for command, expected in
        (language == "console" and block:gsub("%f[^\n%z]%$ ", "\1") or ""):gmatch(
          "\1(.-)\n([^\1]*)"
        )
      do
        process.wait_until(function()
          local good = run(command) and shows(shell.stdout, expected)
          assert(good or only_looks(command), command .. "\n" .. shell:output())
          return good
        end, function()
          return command .. "\n" .. shell:output()
        end)
        steps = steps + 1
      end
    end
    assert.equal(16, steps)
  end)
end)
