-- What `make install` and `make deb` give, used with the checkout out of sight.
local process = require("spec.support.process")
local uv = require("luv")

local JOURNEY = [[
mount -t tmpfs none "$CHECKOUT" && cd "$HOME"
mkdir -p conf/policies && export HEDDLE_CONF_DIR="$HOME/conf"
ip link set lo up
heddle up -D heddle.state-dir=state -D heddle.agent.share-account=true 2>log &
trap 'kill $!; wait' EXIT
until grep -q "is registered" log; do kill -0 $!; sleep 0.05; done

heddle run -- echo "the job ran"
echo 'return { admit = function() return false, "closed for stocktaking" end }' >conf/policies/mine.lua
heddle reload
heddle run -- true 2>&1 || true
cd "$PREFIX/share/doc/heddle/examples"
heddle sim --conf studio rush_hour.lua
]]

local function run(argv, options)
  local result = process.start(argv, options):wait(120)
  assert(result.status == 0, result:output())
  return result:output()
end

describe("an installed Heddle", function()
  local home, prefix

  local function journey(installed)
    local output = run({ "unshare", "--mount", "--net", "sh", "-ec", JOURNEY }, {
      env = {
        CHECKOUT = uv.cwd(),
        HOME = assert(uv.fs_mkdtemp(home.path .. "/home-XXXXXX")),
        PATH = installed .. "/bin:/usr/bin:/usr/sbin",
        PREFIX = installed,
      },
    })
    assert.matches("the job ran.*closed for stocktaking.*jobs +20\nrefused +0\n", output)
  end

  setup(function()
    home = process.directory()
    prefix = home.path .. "/prefix"
    run({ "cmake", "--install", "build", "--prefix", prefix })
  end)

  teardown(function()
    home:remove()
  end)

  it("runs a job, a policy of the user's own and the simulator", function()
    journey(prefix)
  end)

  it("has units that systemd accepts", function()
    local units = prefix .. "/lib/systemd/system/heddle-"
    local verify =
      { "systemd-analyze", "verify", units .. "manager.service", units .. "agent.service" }
    assert.equal("", run(verify, { env = { MANPATH = prefix .. "/share/man" } }))
  end)

  it("has a man page", function()
    local man = process.run({ "man", "--warnings", "-M", prefix .. "/share/man", "heddle" })
    assert.equal("", man.stderr)
    assert.matches("heddle service flex", man.stdout)
  end)

  it("completes commands and their options in Bash", function()
    local function complete(line)
      local script = [[. "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _heddle; echo "${COMPREPLY[@]}"]]
      return run({
        "bash",
        "-c",
        script,
        prefix .. "/share/bash-completion/completions/heddle",
        line,
      })
    end
    assert.equal("rollback\n", complete("heddle rol"))
    assert.equal("drain\n", complete("heddle node dr"))
    assert.equal("--queue\n", complete("heddle run --qu"))
  end)

  it("comes as a package that names what it needs", function()
    run({ "cpack", "-B", home.path }, { cwd = "build" })
    local package = run({ "sh", "-c", 'ls "$0"/*.deb', home.path }):match("%S+")
    assert.matches("libjansson4.*libuv1", run({ "dpkg-deb", "--field", package, "Depends" }))
    run({ "dpkg-deb", "--extract", package, home.path .. "/root" })
    local conf = home.path .. "/root/etc/heddle"
    assert.matches("and 0 warnings", run({ process.HEDDLE, "check", "--conf", conf }))
    journey(home.path .. "/root/usr")
  end)
end)
