--- A service's places on the shared file system and in ZooKeeper. They follow from its user and its
--- name alone, so nothing that a user writes can point `destroy` at anybody else's.
local fibers = require("heddle.daemon.fibers")
local json = require("heddle.util.json")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

local C = native.C

local storage = {}

local VERSION = 1
local MOST_AT_ONCE, MAX_DEPTH = 64, 16
local ZOOKEEPER_KEYS =
  { "hadoop.zk.address", "hadoop.registry.zk.quorum", "yarn.resourcemanager.zk-address" }

local under_way = 0

---@alias heddle.ServiceName {user: string, name: string}

---@return string # The URL of the file system's root, with no slash at its end.
function storage.file_system()
  local url = keys.read(server.config, "fs.defaultFS") or "file:"
  if not url:find("^hdfs://") and not url:find("^file:") then
    refusal.raise("services need fs.defaultFS to be an hdfs:// URL, or unset; it is %s", url)
  end
  return url:match("^hdfs://[^/]*") or ("file://%s/services"):format(server.state_directory)
end

---@param user string
---@return string
local function folder_of(user)
  return ("/user/%s/.heddle/services"):format(user)
end

---@param service heddle.ServiceName
---@return string
function storage.path(service)
  return folder_of(service.user) .. "/" .. service.name
end

---@param start fun(ticket: integer)
---@return integer code
---@return string text
local function await(start)
  if under_way >= MOST_AT_ONCE then
    refusal.raise_as(
      "unavailable",
      "%d calls to HDFS or ZooKeeper are waiting already",
      MOST_AT_ONCE
    )
  end
  under_way = under_way + 1
  local code, answer = fibers.await(start)
  under_way = under_way - 1
  return code, answer
end

--- Returns nil if the path is absent.
---@param operation integer
---@param user string
---@param path string
---@param content? string
---@return string?
local function perform(operation, user, path, content)
  local url = storage.file_system()
  local fields = webhdfs.secured(server.config, {
    operation = operation,
    namenodes = url:find("^hdfs") and webhdfs.address(server.config) or nil,
    directory = url:sub(#"file://" + 1),
    user = user,
    path = path,
    content = content,
    size = #(content or ""),
    patience_ms = keys.read(server.config, "heddle.service.hdfs-patience-ms"),
  })
  local code, answer = await(function(ticket)
    C.manager_use_files(server.manager, native.new("struct file_request", fields), ticket)
  end)
  if code == C.ANSWER_FAILED then
    refusal.raise_as(
      "unavailable",
      "%s is unavailable, so services cannot be changed now: %s",
      url,
      answer
    )
  elseif code == C.ANSWER_REFUSED or (code == C.ANSWER_NONE and content) then
    refusal.raise("%s%s: %s", url, path, answer)
  end
  return code == C.ANSWER_GIVEN and answer or nil
end

---@param service heddle.ServiceName
---@param file string
---@param content string
function storage.write(service, file, content)
  perform(C.OPERATION_WRITE, service.user, storage.path(service) .. "/" .. file, content)
end

---@param service heddle.ServiceName
---@param file string
---@param document table
function storage.write_document(service, file, document)
  document.version = VERSION
  storage.write(service, file, json.encode_bytes(document, true) .. "\n")
end

--- Its user can edit it, so it is no more to be trusted than a request.
---@param service heddle.ServiceName
---@param file string
---@return table?
function storage.read_document(service, file)
  local path = storage.path(service) .. "/" .. file
  local content = perform(C.OPERATION_READ, service.user, path)
  if not content then
    return nil
  end
  local markup, depth = json.measure(content)
  if not markup or markup > 2 ^ 20 or depth > MAX_DEPTH then
    refusal.raise("%s: it has comments, or is too deep or too intricate", path)
  end
  local document, problem = json.decode(content)
  if type(document) ~= "table" then
    refusal.raise("%s: %s", path, problem or "it is not a JSON object")
  elseif document.version ~= VERSION then
    refusal.raise(
      "%s: its version is %s, and this Heddle reads %d",
      path,
      document.version,
      VERSION
    )
  end
  return document
end

--- A user may put anything in the folder. What could not be a service's name is not one.
---@param user string
---@return string[]
function storage.names(user)
  local names = {}
  for name in (perform(C.OPERATION_LIST, user, folder_of(user)) or ""):gmatch("[^/]+") do
    names[#names + 1] = specs.is_name(name) and name or nil
  end
  table.sort(names)
  return names
end

---@param service heddle.ServiceName
---@param folder string # Within its data.
---@return string[]
function storage.list_data(service, folder)
  return text.split(
    perform(C.OPERATION_LIST, service.user, storage.path(service) .. "/data/" .. folder) or "",
    "/"
  )
end

--- In HDFS, the folder that is made on the way is closed to others too.
---@param service heddle.ServiceName
function storage.make_data_directory(service)
  perform(C.OPERATION_MAKE_OWN, service.user, storage.path(service) .. "/data")
end

---@param service heddle.ServiceName
function storage.remove(service)
  perform(C.OPERATION_REMOVE, service.user, storage.path(service))
end

---@return string?
function storage.quorum()
  for _, key in ipairs(ZOOKEEPER_KEYS) do
    local quorum = keys.read(server.config, key)
    if quorum then
      return (quorum:gsub("%s", ""))
    end
  end
end

---@param service heddle.ServiceName
---@return string
function storage.znode(service)
  return ("/services/heddle/users/%s/%s"):format(service.user, service.name)
end

---@param fields {path: string, removes: boolean?, login: string?, holding: string?, quorum: string?}
function storage.change_znode(fields)
  fields.quorum =
    refusal.check(storage.quorum(), "this service needs ZooKeeper: set hadoop.zk.address")
  local code, answer = await(function(ticket)
    C.manager_use_zookeeper(server.manager, native.new("struct znode_request", fields), ticket)
  end)
  if code ~= C.ANSWER_GIVEN then
    refusal.raise_as("unavailable", "%s", answer)
  end
end

return storage
