--- The files and archives of `heddle run`, from PATH#NAME to what the manager is told.
local access = require("heddle.config.access")
local aggregation = require("heddle.config.aggregation")
local base64 = require("heddle.util.base64")
local daemon_settings = require("heddle.config.daemon_settings")
local enclosures = require("heddle.util.enclosures")
local files = require("heddle.util.files")
local ha = require("heddle.config.ha")
local json = require("heddle.util.json")
local kerberos = require("heddle.config.kerberos")
local native = require("heddle.native")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

local C = native.C

local job_files = {}

local OTHERS_READ, OTHERS_ENTER = 4, 1

---@param path string # Absolute.
---@param right integer
---@return boolean
local function is_public(path, right)
  local parent = path:match("^(.+)/")
  return bit.band(C.file_status(path).mode, right) ~= 0
    and (not parent or is_public(parent, OTHERS_ENTER))
end

--- Root, acting as somebody else, must not lend them its right to read everything.
---@param path string
---@return boolean
local function may_enclose(path)
  local user = os.getenv("HADOOP_USER_NAME") or ""
  return C.geteuid() ~= 0 or user == "" or user == "root" or is_public(path, OTHERS_READ)
end

---@param path string
---@return heddle.JobFile
local function on_this_machine(path)
  local absolute, status = files.absolute(path), C.file_status(path)
  if status.type ~= C.FILE_REGULAR then
    local cause = status.type == C.FILE_DIRECTORY and "a directory; pack it, and use --archive"
    refusal.raise("%s: %s", path, cause or "there is no such file, or it cannot be reached")
  end
  local size, timestamp = tonumber(status.size), tonumber(status.modified_ms)
  return { name = "", scheme = "file", path = absolute, size = size, timestamp = timestamp }
end

---@param config heddle.Config
---@param file heddle.JobFile
---@return string
local function namenodes_of(config, file)
  return webhdfs.address(config, file.host, file.scheme == "webhdfs" and file.port or nil)
end

---@param config heddle.Config
---@param fields table # Of a struct file_request.
---@param wanted string # What the answer should have.
---@param subject string # For a complaint.
---@return table
local function ask_hdfs(config, fields, wanted, subject)
  fields.user = fields.user or (os.getenv("HADOOP_PROXY_USER") or ""):match(".+")
  local reply =
    C.hdfs_ask(native.new("struct file_request", webhdfs.secured(config, fields)), native.err)
  if reply == nil then
    refusal.raise("%s: %s", subject, native.failure())
  end
  local answer = json.decode(native.take(reply))
  local found = type(answer) == "table" and answer[wanted]
  return refusal.check(
    type(found) == "table" and found,
    subject .. ": it is not WebHDFS that answers"
  )
end

--- Every task gets the file as it is now, or fails.
---@param client heddle.Client
---@param config heddle.Config
---@param url string
---@return heddle.JobFile
local function in_hdfs(client, config, url)
  local scheme, host, port, path = url:match("^(%a+)://([%w._-]*):?(%d*)(/.*)$")
  if scheme ~= "hdfs" and scheme ~= "webhdfs" then
    refusal.raise("%s: a file is a path, or a file://, hdfs:// or webhdfs:// URL", url)
  end
  local file = { name = "", scheme = scheme, host = host, port = tonumber(port), path = path }
  if host == "" then
    file.host, file.port = webhdfs.default_server(config)
    refusal.check(file.host and scheme == "hdfs", url .. ": name the NameNode, or set fs.defaultFS")
  end
  local fields = {
    operation = C.OPERATION_DESCRIBE,
    namenodes = namenodes_of(config, file),
    path = path,
    user = not access.uses_kerberos(config) and client:call("acls").user or nil,
  }
  local status = ask_hdfs(config, fields, "FileStatus", url)
  refusal.check(status.type == "FILE", url .. ": a directory; pack it, and use --archive")
  file.size, file.timestamp = status.length, status.modificationTime
  return file
end

--- Returns how many bytes it took of the room.
---@param file heddle.JobFile
---@param room integer
---@return integer
local function enclose(file, room)
  if file.size > room or not may_enclose(file.path) then
    local cause = file.size > room and "too large to be sent along" or "private"
    output.remark(
      "heddle: %s is %s, so each node will read its own, as the job's user",
      file.path,
      cause
    )
    return 0
  end
  local handle = refusal.check(io.open(file.path, "rb"))
  file.content = base64.encode(handle:read("*a"))
  handle:close()
  return file.size
end

--- Finds a path or a URL.
---@param client heddle.Client
---@param config heddle.Config
---@param place string
---@return heddle.JobFile
function job_files.locate(client, config, place)
  local path = not place:find("^%a+://") and place or place:match("^file://(/.*)")
  return path and on_this_machine(path) or in_hdfs(client, config, place)
end

--- A task starts in an empty directory, so a program that is named by a relative path is sent along,
--- unless the job brings it already, or goes to a directory that may have it.
---@param options table # Its `argv` and `file` are changed.
function job_files.add_program(options)
  local program = options.argv[1]
  if options.chdir or program:find("^/") or not program:find("/") then
    return
  end
  local top = program:gsub("^%./+", ""):match("^[^/]*")
  for _, kind in ipairs({ "file", "archive" }) do
    for _, word in ipairs(options[kind]) do
      if top == word:match("#([^#]+)$") or top == text.last_part(word, "/") then
        return
      end
    end
  end
  if C.file_status(program).type ~= C.FILE_REGULAR then
    local advice = "%s is not a file here, and a task starts in an empty directory. Send it with --file, "
      .. "or name the directory that has it on the nodes with --chdir"
    refusal.raise(advice, program)
  end
  table.insert(options.file, program)
  options.argv[1] = "./" .. text.last_part(program, "/")
end

---@param client heddle.Client
---@param config heddle.Config
---@param options table
---@return heddle.JobFile[]?
function job_files.of(client, config, options)
  local listed, room = {}, enclosures.limit(math.max(options.count, 1))
  for _, kind in ipairs({ "file", "archive" }) do
    for _, word in ipairs(options[kind]) do
      local place, name = word:match("^(.+)#([^#]+)$")
      if not place or files.exists(word) then
        place, name = word, nil
      end
      local file = job_files.locate(client, config, place)
      file.name, file.archive = name or text.last_part(place, "/"), kind == "archive"
      room = room - (not place:find("^%a+://") and enclose(file, room) or 0)
      table.insert(listed, file)
    end
  end
  return listed[1] and listed or nil
end

---@param config heddle.Config
---@param namenodes string
---@return string
local function get_token(config, namenodes)
  -- Only the renewer's short name counts, which all managers share.
  local host = daemon_settings.manager_host(config, ha.addresses(config, "clients")[1].id)
  local fields = {
    operation = C.OPERATION_GET_TOKEN,
    namenodes = namenodes,
    path = "/",
    content = kerberos.principal(config, "yarn.resourcemanager.principal", host),
  }
  return ask_hdfs(config, fields, "Token", "cannot get a delegation token").urlString
end

--- Under Kerberos, nodes fetch files and aggregate logs with a delegation token of the user's, which
--- the manager renews.
---@param config heddle.Config
---@param listed? heddle.JobFile[]
---@return string?
function job_files.token(config, listed)
  if not access.uses_kerberos(config) then
    return nil
  end
  for _, file in ipairs(listed or {}) do
    if file.scheme ~= "file" then
      return get_token(config, namenodes_of(config, file))
    end
  end
  local logs = aggregation.read(config)
  if logs then
    local has_token, token = refusal.catch(get_token, config, logs.namenode)
    if not has_token then
      output.remark("heddle: its logs will not be aggregated: %s", token.message)
    end
    return has_token and token or nil
  end
end

return job_files
