--- A service's places on the shared file system and in ZooKeeper. They follow from its user and its
--- name alone, so nothing that a user writes can point `destroy` at anybody else's.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

---@class heddle.ServiceStorage
---@field private under_way integer
---@field private manager heddle.Manager
---@field private scheduler heddle.HostScheduler
local Storage = {}
Storage.__index = Storage

local VERSION = 1
local MOST_AT_ONCE, MAX_DEPTH = 64, 16
local ZOOKEEPER_KEYS =
  { "hadoop.zk.address", "hadoop.registry.zk.quorum", "yarn.resourcemanager.zk-address" }

---@param manager heddle.Manager
---@return heddle.ServiceStorage
function Storage.new(manager)
  return setmetatable({ manager = manager, scheduler = manager.scheduler, under_way = 0 }, Storage)
end

---@alias heddle.ServiceName {user: string, name: string}

---@return string # The URL of the file system's root, with no slash at its end.
function Storage:file_system()
  local url = self.scheduler:setting("fs.defaultFS") or "file:"
  if not url:find("^hdfs://") and not url:find("^file:") then
    refusal.raise("services need fs.defaultFS to be an hdfs:// URL, or unset; it is %s", url)
  end
  return url:match("^hdfs://[^/]*") or ("file://%s/services"):format(self.manager.state_directory)
end

---@return string?
function Storage:warning()
  if self.manager.election and not self:file_system():find("^hdfs") then
    return "fs.defaultFS is not HDFS, so the service's folder is on this manager's disk, where "
      .. "a standby will not find it"
  end
end

---@param user string
---@return string
local function folder_of(user)
  return ("/user/%s/.heddle/services"):format(user)
end

---@param service heddle.ServiceName
---@return string
function Storage.path(service)
  return folder_of(service.user) .. "/" .. service.name
end

---@param method string # Of the blocking calls.
---@return string? answer
---@return string? why
---@return heddle.CallOutcome?
function Storage:await(method, ...)
  if self.under_way >= MOST_AT_ONCE then
    refusal.raise_as(
      "unavailable",
      "%d calls to HDFS or ZooKeeper are waiting already",
      MOST_AT_ONCE
    )
  end
  local calls = self.manager.calls
  self.under_way = self.under_way + 1
  local answer, why, outcome = calls[method](calls, ...)
  self.under_way = self.under_way - 1
  return answer, why, outcome
end

--- Returns nil if the path is absent.
---@param operation string
---@param user string
---@param path string
---@param content? string
---@return string?
function Storage:perform(operation, user, path, content)
  local url = self:file_system()
  local answer, why, outcome = self:await("use_files", operation, {
    namenodes = url:find("^hdfs") and webhdfs.address(self.scheduler.config) or nil,
    directory = url:sub(#"file://" + 1),
    user = user,
    path = path,
    content = content,
    patience_ms = self.scheduler:setting("heddle.service.hdfs-patience-ms"),
  })
  if outcome == "failed" then
    refusal.raise_as(
      "unavailable",
      "%s is unavailable, so services cannot be changed now: %s",
      url,
      why
    )
  elseif outcome == "refused" or (outcome == "none" and content) then
    refusal.raise("%s%s: %s", url, path, why)
  end
  return answer
end

--- Why its folder cannot be reached, if it cannot.
---@param service heddle.ServiceName
---@return string?
function Storage:failure(service)
  local works, problem = refusal.catch(self.perform, self, "LIST", service.user, self.path(service))
  return not works and problem.message:gsub(", so services cannot be changed now", "") or nil
end

---@param service heddle.ServiceName
---@param file string
---@param content string
function Storage:write(service, file, content)
  self:perform("WRITE", service.user, self.path(service) .. "/" .. file, content)
end

---@param service heddle.ServiceName
---@param file string
---@param document table
function Storage:write_document(service, file, document)
  document.version = VERSION
  self:write(service, file, json.encode_bytes(document, true) .. "\n")
end

--- Its user can edit it, so it is no more to be trusted than a request.
---@param service heddle.ServiceName
---@param file string
---@return table?
function Storage:read_document(service, file)
  local path = self.path(service) .. "/" .. file
  local content = self:perform("READ", service.user, path)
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
function Storage:names(user)
  local names = {}
  for name in (self:perform("LIST", user, folder_of(user)) or ""):gmatch("[^/]+") do
    names[#names + 1] = specs.is_name(name) and name or nil
  end
  table.sort(names)
  return names
end

---@param service heddle.ServiceName
---@param folder string # Within its data.
---@return string[]
function Storage:list_data(service, folder)
  return text.split(
    self:perform("LIST", service.user, self.path(service) .. "/data/" .. folder) or "",
    "/"
  )
end

--- In HDFS, the folder that is made on the way is closed to others too.
---@param service heddle.ServiceName
function Storage:make_data_directory(service)
  self:perform("MAKE_OWN", service.user, self.path(service) .. "/data")
end

---@param service heddle.ServiceName
function Storage:remove(service)
  self:perform("REMOVE", service.user, self.path(service))
end

---@return string?
function Storage:quorum()
  for _, key in ipairs(ZOOKEEPER_KEYS) do
    local quorum = self.scheduler:setting(key)
    if quorum then
      return (quorum:gsub("%s", ""))
    end
  end
end

---@param service heddle.ServiceName
---@return string
function Storage.znode(service)
  return ("/services/heddle/users/%s/%s"):format(service.user, service.name)
end

---@param fields {path: string, removes: boolean?, login: string?, holding: string?, quorum: string?}
function Storage:change_znode(fields)
  fields.quorum =
    refusal.check(self:quorum(), "this service needs ZooKeeper: set hadoop.zk.address")
  local answer, why = self:await("use_zookeeper", fields)
  if not answer then
    refusal.raise_as("unavailable", "%s", why)
  end
end

return Storage
