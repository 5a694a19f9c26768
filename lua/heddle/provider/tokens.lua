--- The ${TOKENS} in a service's options: Slider's, YARN's, and ${PORT.name}. Any other stays as it
--- is, since Hadoop's files and shell commands have variables of their own.
local text = require("heddle.util.text")

local tokens = {}

local MAX_DEPTH, MAX_BYTES = 8, 2 ^ 20

--- Stands for a variable of the container's, whose value only its node knows. No input has these
--- two bytes, and services/script.lua turns them into shell.
---@param name string
---@return string
local function variable(name)
  return "\1" .. name .. "\2"
end

---@param name string
---@param role {aliases: string[]?}
---@return table<string, boolean>
local function names_of(name, role)
  local names = { [name:upper()] = true }
  for _, alias in ipairs(role.aliases or {}) do
    names[alias:upper()] = true
  end
  return names
end

--- The ports that each of a role's containers is given: its provider's, and those that its options
--- ask for. One that Slider's token asks for is named after its option.
---@param name string
---@param role heddle.Role
---@param options table<string, string>
---@return string[]
---@return table<string, integer> preferred
function tokens.ports_of(name, role, options)
  local ports, preferred, seen, own = {}, {}, {}, names_of(name, role)
  local function add(port)
    ports[#ports + 1], seen[port] = not seen[port] and port or nil, true
  end
  for _, port in ipairs(role.ports or {}) do
    add(port)
  end
  for _, key in ipairs(text.sorted_keys(options)) do
    for port in options[key]:gmatch("%${PORT%.([%w_-]+)}") do
      add(port)
    end
    if own[(options[key]:match("%${([%w_-]+)%.ALLOCATED_PORT}") or ""):upper()] then
      add(key)
      preferred[key] = tonumber(options[key]:match("{DEFAULT_(%d%d?%d?%d?%d?)}") or "")
    end
  end
  return ports, preferred
end

---@param service heddle.Service
---@param name string
---@return heddle.Member[]?
---@return string? role
local function members_of(service, name)
  for role_name, role in pairs(service.roles) do
    if names_of(role_name, role)[name:upper()] then
      local found = {}
      for _, member in ipairs(service.members) do
        found[#found + 1] = member.role == role_name and member or nil
      end
      return found, role_name
    end
  end
end

---@param service heddle.Service
---@param task? heddle.Task
---@return table<string, any>
local function plain_values(service, task)
  local file_system, own = service.hadoop["fs.defaultFS"], task or {}
  return {
    USER = service.user,
    USER_NAME = service.user,
    CLUSTER_NAME = service.name,
    SERVICE_NAME = service.name,
    NN_URI = file_system,
    CLUSTER_FS_URI = file_system,
    NN_HOST = file_system:match("//([^:/]*)"),
    ZK_HOST = service.zookeeper,
    CLUSTER_ZK_QUORUM = service.zookeeper,
    DEFAULT_DATA_DIR = service.data,
    SERVICE_HDFS_DIR = service.data,
    DEFAULT_ZK_PATH = service.zookeeper_root,
    SERVICE_ZK_PATH = service.zookeeper_root,
    COMPONENT_NAME = own.role,
    COMPONENT_ID = own.index,
    COMPONENT_INSTANCE_NAME = own.name,
    THIS_HOST = own.host,
    AGENT_WORK_ROOT = own.work,
    AGENT_LOG_ROOT = own.logs,
    APP_HOME = own.home,
    JAVA_HOME = task and variable("JAVA_HOME"),
    CONTAINER_ID = task and variable("CONTAINER_ID"),
  }
end

--- ${ROLE_HOST}, ${ROLE_ENDPOINTS} and ${ROLE.ALLOCATED_PORT}.
---@param service heddle.Service
---@param task? heddle.Task
---@param token string
---@param key string
---@return any
local function about_role(service, task, token, key)
  local name, what = token:match("^(.+)%.(ALLOCATED_PORT)$")
  if not name then
    name, what = token:match("^(.+)_(%u+)$")
  end
  local members, role = members_of(service, name or "")
  if not members then
    return nil
  elseif what == "ALLOCATED_PORT" then
    local holder = task and task.role == role and task or members[1]
    return holder and holder.ports[key] or 0
  end
  local parts, first_port = {}, service.roles[role].ports[1]
  for index, member in ipairs(members) do
    parts[index] = what == "HOST" and member.host
      or ("%s:%s"):format(member.host, member.ports[first_port] or 0)
  end
  return (what == "HOST" or what == "ENDPOINTS") and table.concat(parts, ",") or nil
end

---@param options table<string, string>
---@param service heddle.Service
---@param task? heddle.Task
---@return table<string, string>
local function expanded(options, service, task)
  local values, result = plain_values(service, task), {}
  local function expand(key, depth)
    assert(depth <= MAX_DEPTH, key .. " refers to itself")
    local value = options[key]
      :gsub("}{PER_CONTAINER}", "}")
      :gsub("}{DEFAULT_%d+}", "}")
      :gsub("}{PER_CONTAINER}", "}")
    value = value:gsub("<LOG_DIR>", "${AGENT_LOG_ROOT}"):gsub("%${([^{}]+)}", function(token)
      local other = token:gsub("^@//site/([^/]+)/", "site.%1.")
      assert(
        token ~= "DOMAIN",
        key .. ": ${DOMAIN} is not supported, since Heddle has no DNS registry; use ${ROLE_HOST}"
      )
      return values[token]
        or task and task.ports[token:match("^PORT%.(.*)")]
        or other:find("^site%.") and options[other] and (result[other] or expand(other, depth + 1))
        or about_role(service, task, token, key)
    end)
    assert(#value <= MAX_BYTES, key .. " grows beyond 1 MB")
    result[key] = value
    return value
  end
  for key in pairs(options) do
    expand(key, 1)
  end
  return result
end

--- Completes what the manager has sent, for a provider to read.
---@param service heddle.Service
---@param task? heddle.Task
function tokens.prepare(service, task)
  if task then
    task.work, task.logs = variable("HEDDLE_WORK"), variable("HEDDLE_LOGS")
    task.home, task.java = variable("HEDDLE_HOME"), variable("HEDDLE_JAVA")
    task.options = expanded(task.options, service, task)
  end
  service.options = expanded(service.options, service)
end

return tokens
