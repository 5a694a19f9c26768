--- How a job's tasks are launched: its command, variables and files, from the request to the
--- launch context.
local base64 = require("heddle.util.base64")
local C = require("heddle.native").C
local credentials = require("heddle.hadoop.credentials")
local enclosures = require("heddle.util.enclosures")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

--- It is stored as it is.
---@class heddle.Launch
---@field argv string[]
---@field environment? {name: string, value: string}[]
---@field files? heddle.JobFile[]
---@field credentials? string
---@field disks? integer
---@field size? table<string, number>
---@field chdir? string
---@field output? string # A path, in which %j is the application's id and %t the task's number.

---@class heddle.JobFile
---@field name string # In the task's directory.
---@field scheme "file"|"hdfs"|"webhdfs"
---@field host? string
---@field port? integer
---@field path string
---@field size integer
---@field timestamp integer
---@field archive? boolean
---@field content? string # In a request, as base64.

local launches = {}

local MAX_COMMAND_KB, MAX_ENVIRONMENT_KB, MAX_FILES, MAX_PATH = 1024, 128, 1000, 4096

local SCHEMES = { file = true, hdfs = true, webhdfs = true }

---@param definitions string[]
---@return table[] variables
---@return integer? disks
local function read_environment(definitions)
  local variables, disks = {}, nil
  if #table.concat(definitions) > MAX_ENVIRONMENT_KB * 1024 then
    refusal.raise("a job's variables may have at most %d KB", MAX_ENVIRONMENT_KB)
  end
  for index, definition in ipairs(definitions) do
    local name, value = definition:match("^([%a_][%w_]*)=(.*)$")
    if not name then
      local complaint = "'%s' is not the name of a variable: use letters, digits and _"
      refusal.raise(complaint, text.excerpt(definition:match("^[^=]*")))
    elseif name == "HEDDLE_DISKS" then
      disks = value:lower() == "all" and C.MAX_DISKS or tonumber(value:match("^[1-9]%d*$") or "")
      refusal.check(disks, "HEDDLE_DISKS must be a positive number, or all")
    end
    variables[index] = { name = name, value = value }
  end
  return variables, disks and math.min(disks, C.MAX_DISKS)
end

---@param value any
---@return boolean
local function is_path(value)
  return type(value) == "string" and value ~= "" and #value <= MAX_PATH and not value:find("%z")
end

---@param value any
---@param most number
---@return boolean
local function is_count(value, most)
  return type(value) == "number" and value % 1 == 0 and value >= 0 and value <= most
end

---@param given any
---@return heddle.JobFile
function launches.read_file(given)
  local is_whole = type(given) == "table"
    and SCHEMES[given.scheme]
    and is_path(given.name)
    and is_path(given.path)
    and is_path(given.host or "none")
    and is_count(given.port or 0, 65535)
    and is_count(given.size, 2 ^ 53)
    and is_count(given.timestamp, 2 ^ 53)
  local content = is_whole and type(given.content) == "string" and base64.decode(given.content)
  if not is_whole or not given.path:find("^/") or (given.content and not content) then
    refusal.raise("a file needs a name, a scheme, an absolute path, a size and a timestamp")
  elseif given.name:find("/") or given.name == "." or given.name == ".." then
    refusal.raise("a file's name may not be a path, as '%s' is", text.excerpt(given.name))
  end
  local file = { archive = given.archive == true, content = content or nil }
  for field in ("name scheme host port path size timestamp"):gmatch("%S+") do
    file[field] = given[field]
  end
  return file
end

---@param listed table
---@param count integer
---@return heddle.JobFile[]
local function read_files(listed, count)
  local files, names, enclosed = {}, {}, 0
  if #listed > MAX_FILES then
    refusal.raise("a job may have at most %d files and archives", MAX_FILES)
  end
  for index, given in ipairs(listed) do
    local file = launches.read_file(given)
    if names[file.name] then
      refusal.raise("two files are called %s; rename one with PATH#NAME", text.excerpt(file.name))
    end
    files[index], names[file.name], enclosed = file, true, enclosed + #(file.content or "")
  end
  if enclosed > enclosures.limit(count) then
    refusal.raise(
      "a job of %d tasks may carry at most %d bytes of files",
      count,
      enclosures.limit(count)
    )
  end
  return files
end

--- WebHDFS gives a token for the web. Hadoop's own code looks for one by its NameNode's RPC address.
---@param encoded string
---@param files? heddle.JobFile[]
---@return string
local function read_token(encoded, files)
  local token = #encoded <= MAX_PATH and credentials.decode(base64.from_url(encoded) or "")
  token = refusal.check(token, "hdfs_token is not a delegation token")
  for _, file in ipairs(files or {}) do
    if file.scheme == "hdfs" then
      token.service = file.port and ("%s:%d"):format(file.host, file.port)
        or "ha-hdfs:" .. (file.host or "")
    end
  end
  return credentials.add(nil, token)
end

---@param launch heddle.Launch
local function check_paths(launch)
  for _, field in ipairs({ "chdir", "output" }) do
    if launch[field] and not (is_path(launch[field]) and launch[field]:find("^/")) then
      refusal.raise("%s must be an absolute path of at most %d bytes", field, MAX_PATH)
    end
  end
  for mark in (launch.output or ""):gmatch("%%.?") do
    if not mark:find("^%%[jt%%]") then
      refusal.raise("output has '%s', but knows only %%j, %%t and %%%%", mark)
    end
  end
end

---@param request table
---@return heddle.Launch
function launches.read(request)
  if #request.argv == 0 or request.argv[1] == "" then
    refusal.raise("a job needs a command")
  elseif #table.concat(request.argv, " ") > MAX_COMMAND_KB * 1024 then
    refusal.raise("a command may have at most %d KB", MAX_COMMAND_KB)
  end
  local launch = { argv = request.argv, files = read_files(request.files or {}, request.count) }
  launch.environment, launch.disks = read_environment(request.environment or {})
  launch.credentials = request.hdfs_token and read_token(request.hdfs_token, launch.files)
  launch.chdir, launch.output = request.chdir, request.output
  check_paths(launch)
  return launch
end

---@param first any[]
---@param second any[]
---@return any[]
local function joined(first, second)
  return table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
end

--- A launch whose command is run by another.
---@param launch heddle.Launch
---@param wrapper string[]
---@param environment? {name: string, value: string}[] # These win over its own.
---@return heddle.Launch
function launches.wrapped(launch, wrapper, environment)
  local changed = {
    argv = joined(wrapper, launch.argv),
    environment = joined(launch.environment or {}, environment or {}),
  }
  return setmetatable(changed, { __index = launch })
end

--- The task itself enters its directory and opens its output, so that only its user's rights count.
---@param launch heddle.Launch
---@param task {app: string, index: integer, is_first_try: boolean, is_alone: boolean}
---@return heddle.Launch
function launches.with_paths(launch, task)
  local lines = { 'export HEDDLE_WORK="$PWD"' }
  if launch.chdir then
    local enter = 'cd %s 2>/dev/null || { printf "heddle: cannot enter %%s\\n" %s >&2; exit 126; }'
    local word = text.shell_words({ launch.chdir })
    table.insert(lines, enter:format(word, word))
  end
  if launch.output then
    local path = launch.output:gsub("%%(.)", { j = task.app, t = task.index, ["%"] = "%" })
    local is_its_own = task.is_alone or launch.output:gsub("%%%%", ""):find("%%t")
    local redirection = is_its_own and task.is_first_try and ">" or ">>"
    table.insert(lines, ("exec %s%s 2>&1"):format(redirection, text.shell_words({ path })))
  end
  table.insert(lines, 'exec "$@"')
  local script = (launch.chdir or launch.output) and table.concat(lines, "\n")
  return script and launches.wrapped(launch, { "/bin/sh", "-c", script, "heddle" }) or launch
end

--- A stock NodeManager passes a command through two shells and substitutes words in it, as it does
--- in variables. So it gets both as octal escapes, which mean nothing to any of them.
---@param launch heddle.Launch
---@return string
local function command_for_nodemanager(launch)
  local lines = {}
  for index, variable in ipairs(launch.environment or {}) do
    lines[index] = ("export %s=%s"):format(variable.name, text.shell_words({ variable.value }))
  end
  table.insert(lines, "exec " .. text.shell_words(launch.argv))
  local escaped = table.concat(lines, "\n"):gsub("[^%w ]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  local command = "printf '%s' >.heddle-task && exec /bin/sh .heddle-task"
  return command:format(escaped) .. " 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"
end

---@param file heddle.JobFile
---@param on_agent boolean
---@return string
local function local_resource(file, on_agent)
  local resource = {
    url = { scheme = file.scheme, host = file.host, port = file.port, path = file.path },
    size = file.size,
    timestamp = file.timestamp,
    type = file.archive and "ARCHIVE" or "FILE",
    content = on_agent and file.content or nil,
  }
  return protobuf.encode("named_resource", { name = file.name, resource = resource })
end

---@param launch heddle.Launch
---@param variables {name: string, value: string}[] # The task's own.
---@param on_agent boolean
---@return table # A LaunchContext.
function launches.context(launch, variables, on_agent)
  local given = on_agent and launch.environment or {}
  local context = {
    argv = on_agent and launch.argv or nil,
    command = not on_agent and { command_for_nodemanager(launch) } or nil,
    environment = table.move(given, 1, #given, #variables + 1, variables),
    credentials = launch.credentials,
    local_resources = {},
  }
  for index, file in ipairs(launch.files or {}) do
    context.local_resources[index] = local_resource(file, on_agent)
  end
  return context
end

return launches
