--- From a Kerberos principal to a user's name, by the rules of hadoop.security.auth_to_local.
--- A rule is DEFAULT, or RULE:[COUNT:FORMAT](PATTERN)s/FROM/TO/g/L, where all after the brackets
--- may be left out.
local ffi = require("ffi")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local C = native.C

---@class heddle.NamingRule
---@field count? integer # Of the principal's parts. DEFAULT has none.
---@field format string # $0 is the realm, and $1 and $2 are the parts.
---@field filter? any
---@field from? any
---@field to string
---@field replaces_all boolean
---@field lowers boolean

local principals = {}

local RULES, MAX_RULES = "hadoop.security.auth_to_local", 10000

---@return string?
function principals.default_realm()
  local realm = C.kerberos_default_realm()
  return realm ~= nil and native.take(realm) or nil
end

--- Returns nothing if it is malformed.
---@param principal string
---@return string? name
---@return string? host
---@return string? realm
function principals.split(principal)
  local parts, realm = principal:match("^([^@]+)@([^/@]+)$")
  local name, host = (parts or principal):match("^([^/@]+)/([^/@]+)$")
  name = name or (parts or principal):match("^[^/@]+$")
  return name, host, name and realm
end

---@param expression? string
---@param is_whole boolean
---@return any
local function compile(expression, is_whole)
  return expression
    and ffi.gc(native.check(C.pattern_create(expression, is_whole, native.err)), C.pattern_destroy)
end

---@param source string
---@return heddle.NamingRule[]
local function parse(source)
  local rules, at = {}, 1
  ---@return any, any, any # The captures, or true if there are none.
  local function take(pattern)
    local found = { source:find("^" .. pattern, at) }
    at = found[1] and found[2] + 1 or at
    return found[1] and (found[3] or true), found[4], found[5]
  end
  while not take("%s*$") do
    local rule = {}
    if not take("%s*DEFAULT") then
      local count, format = take("%s*RULE:%[(%d+):([^%]]*)%]")
      if not count then
        refusal.raise("this is not a rule: %s", source:match("^%s*([^\n]*)", at))
      end
      rule.filter = compile(take("%(([^)]*)%)"), true)
      local from, to, all = take("s/([^/]*)/([^/]*)/(g?)")
      rule.count, rule.format = tonumber(count), format
      rule.from, rule.to, rule.replaces_all = compile(from, false), to, all == "g"
    end
    rule.lowers = take("/?(L?)") == "L"
    refusal.check(#rules < MAX_RULES, ("there may be at most %d rules"):format(MAX_RULES))
    table.insert(rules, rule)
  end
  return rules
end

--- Returns nil if the rule is not for this principal.
---@param rule heddle.NamingRule
---@param parts string[] # With the realm at 0.
---@param default_realm? string
---@return string?
local function apply(rule, parts, default_realm)
  if not rule.count then
    return parts[0] == default_realm and parts[1] or nil
  elseif rule.count ~= #parts then
    return nil
  end
  local name = rule.format:gsub("%$(%d*)", function(index)
    return refusal.check(parts[tonumber(index)], ("a rule's format has no $%s"):format(index))
  end)
  if rule.filter and not C.pattern_matches(rule.filter, name) then
    return nil
  elseif not rule.from then
    return name
  end
  local replaced = C.pattern_replace(rule.from, name, rule.to, rule.replaces_all)
  return native.take(
    refusal.check(replaced ~= nil and replaced, "a rule cannot put in " .. rule.to)
  )
end

--- Returns a function that gives a principal's user, or refuses.
---@param config heddle.Config
---@return fun(principal: string): string
function principals.namer(config)
  local ok, rules = refusal.catch(parse, keys.read(config, RULES))
  if not ok then
    config:refuse(RULES, "cannot be read: %s", rules.message)
  end
  local default_realm = principals.default_realm()
  local is_strict = keys.read(config, RULES .. ".mechanism") == "hadoop"
  return function(principal)
    local name, host, realm = principals.split(principal)
    if name and not host and not realm then
      return name
    end
    for _, rule in ipairs(realm and rules or {}) do
      local user = apply(rule, { [0] = realm, name, host }, default_realm)
      if user and (user == "" or is_strict and user:find("[/@]")) then
        refusal.raise_as("denied", "Non-simple name %s after a rule of %s", user, RULES)
      elseif user then
        return rule.lowers and user:lower() or user
      end
    end
    if is_strict then
      refusal.raise_as("denied", "No rules applied to %s: see %s", text.printable(principal), RULES)
    end
    return principal
  end
end

return principals
