--- A container's start, as a shell script that writes its files and then becomes its process. It
--- may hold secrets, so it travels as the container's credentials: an agent and a stock NodeManager
--- both put those in a private file, and in no log or list of processes.
local credentials = require("heddle.hadoop.credentials")
local launches = require("heddle.drivers.launch_context")
local text = require("heddle.util.text")

local script = {}

--- An archive usually has one folder at its top.
local FIND_HOME = [[
HEDDLE_HOME="$PWD/app"
set -- "$HEDDLE_HOME"/*
if [ $# = 1 ] && [ -d "$1" ] && [ "${1##*/}" != bin ] && [ "${1##*/}" != lib ]; then HEDDLE_HOME=$1; fi]]

local PROLOGUE = [[
set -e
rm -f .heddle-start container_tokens
unset HADOOP_TOKEN_FILE_LOCATION
export HEDDLE_WORK="$PWD" HEDDLE_LOGS="${LOG_DIRS%%,*}"]]

--- See provider/tokens.lua for the marks around a variable.
---@param words string[]
---@return string
local function quoted(words)
  return (text.shell_words(words):gsub("\1([%w_]+)\2", "'\"$%1\"'"))
end

---@param start heddle.Start
---@param spec heddle.ServiceSpec
---@param variables table<string, string>
---@return string
local function compose(start, spec, variables)
  local lines = {
    PROLOGUE,
    spec.image and FIND_HOME or "HEDDLE_HOME=" .. quoted({ spec.home or "." }),
    "export HEDDLE_HOME",
  }
  local function add(format, ...)
    table.insert(lines, format:format(...))
  end
  for _, layer in ipairs({ variables, start.env }) do
    for _, name in ipairs(text.sorted_keys(layer)) do
      add("export %s=%s", name, quoted({ layer[name] }))
    end
  end
  add('HEDDLE_JAVA="${JAVA_HOME:+$JAVA_HOME/bin/}java"')
  add("mask=$(umask) && umask 077")
  for _, path in ipairs(text.sorted_keys(start.files)) do
    add(
      "mkdir -p %s && printf %%s %s >%s",
      quoted({ path:match("^(.*)/") or "." }),
      quoted({ start.files[path] }),
      quoted({ path })
    )
  end
  add('umask "$mask"')
  if start.otherwise then
    add("[ -x %s ] || exec %s", quoted({ tostring(start.command[1]) }), quoted(start.otherwise))
  end
  add("exec %s\n", quoted(start.command))
  return table.concat(lines, "\n")
end

---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param start heddle.Start
---@param spec heddle.ServiceSpec
---@return table? # A LaunchContext; nil if the container has ended.
function script.context(instance, member, start, spec)
  local variables = {
    HADOOP_USER_NAME = instance.user,
    HEDDLE_SERVICE = instance.name,
    HEDDLE_MEMBER = member.name,
  }
  local source = compose(start, spec, variables)
  local unwrap = ("umask 077 && tail -c %d container_tokens >.heddle-start && umask 022 && exec /bin/sh .heddle-start"):format(
    #source
  )
  local run, own = member.run, { argv = { "/bin/sh", "-c", unwrap }, files = { spec.image } }
  ---@cast run heddle.Run
  local launch = instance.manager.launcher:with_additions(run, own)
  if not launch or member.run ~= run then
    return nil
  end
  local context = launches.context(launch, {}, not run.url)
  context.credentials = credentials.with_secret("heddle-start", source)
  context.grace_ms = not run.url and math.ceil(member.terms.stop_seconds * 1000) or nil
  return context
end

return script
