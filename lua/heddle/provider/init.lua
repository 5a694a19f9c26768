--- Inside the providers' sandbox: loading policies/providers/*.lua, calling them, and checking what
--- they return.
local add_require = require("heddle.util.modules")
local json = require("heddle.util.json")
local message = require("heddle.util.message")
local sandbox_globals = require("heddle.util.sandbox_globals")
local text = require("heddle.util.text")
local tokens = require("heddle.provider.tokens")
local utf8 = require("heddle.util.utf8")

local ENTRIES = text.split(
  "roles secrets zookeeper needs_data launch judge publish identity_folder other_znodes",
  " "
)
local ROLE_FIELDS =
  text.split("instances memory vcores aliases after restart ports ready live health", " ")
local MAX_MB = 4

local methods, by_name, warnings = {}, {}, {}

local library = {
  split = text.split,
  json = function(value)
    return json.encode(value, true)
  end,
  warn = function(warning)
    table.insert(warnings, tostring(warning))
  end,
}

local ADVICE = {
  os = "providers have no clock or environment; take what you need from an option",
  io = "providers have no files; take text from an option, or from --appconf",
  print = "use heddle.warn",
  state = "providers keep nothing between calls",
  cluster = "providers see only the service that they are given",
}

---@param file string
---@param value any
---@param names string[]
---@param what string
local function check_table(file, value, names, what)
  local ok, problem = pcall(text.check_options, value, names, what)
  assert(ok, ("%s: %s"):format(file, problem))
end

--- A copy with nothing but text in it.
---@param values any
---@param what string
---@return table
local function texts(values, what)
  local copy, size = {}, 0
  assert(type(values or {}) == "table", what .. " must be a table")
  for key, value in pairs(values or {}) do
    assert(
      type(value) == "string" or type(value) == "number",
      ("%s: %s is a %s"):format(what, key, type(value))
    )
    copy[key], size = tostring(value), size + #tostring(value)
  end
  assert(size <= MAX_MB * 2 ^ 20, ("%s has more than %d MB"):format(what, MAX_MB))
  return copy
end

--- XML that declares no encoding is UTF-8, and one bad byte makes a parser refuse all of it.
---@param path string
---@param content string
---@return string
local function readable(path, content)
  local must_be_utf8 = path:find("%.xml$") and not content:find("^<%?xml[^>]*encoding")
  local repaired = must_be_utf8 and utf8.repair(content) or content
  if repaired ~= content then
    library.warn(path .. " has bytes that are not UTF-8, which are replaced")
  end
  return repaired
end

---@param files any
---@param what string
---@return table<string, string>
local function checked_files(files, what)
  files = texts(files, what)
  for path, content in pairs(files) do
    local is_within = tostring(path):find("^[%w_][%w_./-]*$")
      and not ("/%s/"):format(path):find("/%.*/")
    assert(is_within, ("%s: '%s' is not a path within a directory"):format(what, path))
    files[path] = readable(tostring(path), content)
  end
  return files
end

---@param name string
---@return heddle.Provider
---@return string file
local function find(name)
  assert(
    by_name[name],
    ("there is no provider '%s'; %s"):format(name, text.suggest(name, text.sorted_keys(by_name)))
  )
  return by_name[name], ("providers/%s.lua"):format(name)
end

---@param modules table
---@return boolean
function methods.load(modules)
  for _, module in ipairs(text.sorted_keys(modules)) do
    local name, file = module:match("^providers%.([^.]+)$"), modules[module].file
    if name then
      local provider = add_require(sandbox_globals({ heddle = library }, ADVICE), modules)(module)
      check_table(file, provider, ENTRIES, "a provider")
      assert(
        provider.roles and type(provider.launch) == "function",
        file .. ": a provider needs roles and launch"
      )
      by_name[name:lower()] = provider
    end
  end
  return true
end

---@param request {provider: string, components: string[]}
---@return table
function methods.outline(request)
  local provider, file = find(request.provider)
  local given, roles = provider.roles, {}
  for name, role in
    pairs(type(given) == "function" and given(request.components) or given --[[@as table]])
  do
    check_table(file, role, ROLE_FIELDS, "the role " .. name)
    roles[name] = {
      instances = tonumber(role.instances),
      memory = tonumber(role.memory),
      vcores = tonumber(role.vcores),
      restart = role.restart and tostring(role.restart),
    }
    for _, field in ipairs({ "aliases", "after", "ports", "ready", "live", "health" }) do
      roles[name][field] = role[field]
        and texts(role[field], ("%s: %s's %s"):format(file, name, field))
    end
  end
  assert(next(roles), file .. ": it has no roles")
  return {
    roles = roles,
    secrets = texts(provider.secrets, file .. ": secrets"),
    zookeeper = provider.zookeeper == true,
    needs_data = provider.needs_data == true or nil,
    identity_folder = provider.other_znodes and tostring(provider.identity_folder or ""),
  }
end

---@param task heddle.Task
---@return heddle.Start
function methods.launch(task)
  local provider, file = find(task.service.provider)
  tokens.prepare(task.service, task)
  local given = provider.launch(task)
  check_table(file, given, { "command", "otherwise", "env", "files" }, "launch's result")
  local start = {
    command = texts(given.command, file .. ": command"),
    otherwise = given.otherwise and texts(given.otherwise, file .. ": otherwise"),
    env = texts(given.env, file .. ": env"),
    files = checked_files(given.files, file .. ": files"),
  }
  start.env.JAVA_HOME = task.options.java_home or start.env.JAVA_HOME
  for key, value in pairs(task.options) do
    start.env[key:match("^env%.(.*)") or ""] = value
  end
  start.env[""] = nil
  for name in pairs(start.env) do
    assert(
      tostring(name):find("^[%a_][%w_]*$"),
      ("'%s' is not the name of a variable"):format(name)
    )
  end
  assert(start.command[1], file .. ": launch must give a command")
  return start
end

---@param request {provider: string, role: string, reply: string}
---@return {reason: string?}
function methods.judge(request)
  local judge = find(request.provider).judge
  local reason = judge and judge(request.role, request.reply)
  return { reason = reason and tostring(reason) or nil }
end

---@param service heddle.Service
---@return table<string, string>
function methods.publish(service)
  local provider, file = find(service.provider)
  local exports = {}
  tokens.prepare(service)
  local files = checked_files(provider.publish and provider.publish(service), file .. ": publish")
  for key, value in pairs(service.options) do
    if text.starts_with(key, "export.") then
      exports[key:sub(#"export." + 1)] = value
    end
  end
  files["exports.json"] = next(exports) and library.json(exports) .. "\n" or nil
  return files
end

---@param request {service: heddle.Service, names: string[]}
---@return heddle.Znode[]
function methods.other_znodes(request)
  local provider, file = find(request.service.provider)
  local znodes = {}
  tokens.prepare(request.service)
  for index, znode in ipairs(provider.other_znodes(request.service, request.names)) do
    check_table(file, znode, { "path", "login", "holding" }, "a znode")
    znodes[index] = texts(znode, file .. ": a znode")
  end
  return znodes
end

for name, method in pairs(methods) do
  methods[name] = function(argument)
    warnings = {}
    local ok, result = pcall(method, argument)
    if not ok then
      return {
        problem = type(result) == "string" and result:gsub("^lua/heddle/[^:]*:%d+: ", "")
          or "a provider failed",
      }
    end
    return { result = result, warnings = warnings }
  end
end

return { serve = message.server(methods) }
