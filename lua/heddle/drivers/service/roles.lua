--- A spec, made definite: its provider's roles, with the user's options applied to them.
local refusal = require("heddle.util.refusal")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")
local tokens = require("heddle.provider.tokens")

--- It is stored as it is.
---@class heddle.Definition
---@field spec heddle.ServiceSpec
---@field revision integer
---@field roles table<string, heddle.Terms>
---@field order string[] # Each role comes after those that it needs.
---@field secrets string[]
---@field zookeeper boolean
---@field needs_data? boolean
---@field previous? heddle.ServiceSpec # From before the upgrade that made it.
---@field window number # Seconds for which a failure counts.
---@field lifetime? number

---@alias heddle.Probe {port: string, path: string?, send: string?, is_judged: boolean?}

--- All that the reconciler needs to know of a role. Times are seconds.
---@class heddle.Terms
---@field instances integer
---@field aliases string[]
---@field size table<string, number>
---@field label string
---@field after string[]
---@field restart "always"|"on_failure"|"never"|"once"
---@field ports string[]
---@field preferred_ports table<string, integer>
---@field ready? heddle.Probe
---@field live? heddle.Probe
---@field health? heddle.Probe
---@field healthy_seconds? number
---@field settle number
---@field ready_timeout number
---@field live_interval number
---@field live_failures integer
---@field stop_seconds number
---@field backoff number
---@field strict boolean
---@field anywhere boolean
---@field fixed boolean # It may not be flexed.
---@field avoid string[]
---@field avoid_scope "host"|"rack"
---@field escalate number
---@field failure_limit integer
---@field node_failure_limit integer

local roles = {}

roles.MAX_MEMBERS = 2000

local MAX_PORTS = 32
local STRICT, ANYWHERE, ANTI_AFFINITY, FIXED = 1, 2, 4, 16
local RESTARTS = { always = true, on_failure = true, never = true, once = true }
local WINDOW_UNITS = { days = 86400, hours = 3600, minutes = 60, seconds = 1 }

--- Makes a reader of numbers, whose complaints name the role.
---@param options table<string, string>
---@param where string
---@return fun(key: string, default: number, least: number?, most: number?): number
local function number_reader(options, where)
  return function(key, default, least, most)
    local value = not options[key] and default or tonumber(options[key])
    least, most = least or 0, most or (2 ^ 31)
    if not (value and value >= least and value <= most) then
      refusal.raise(
        "%s: %s must be a number from %d to %d, not '%s'",
        where,
        key,
        least,
        most,
        text.excerpt(tostring(options[key]))
      )
    end
    return value --[[@as number]]
  end
end

---@param scheduler heddle.HostScheduler
---@param options table<string, string>
---@param role heddle.Role
---@param name string
---@return table<string, number>
local function size_of(scheduler, options, role, name)
  local largest, size = scheduler:largest_container(), {}
  for resource, default in pairs({ memory = role.memory or 256, vcores = role.vcores or 1 }) do
    local key = "yarn." .. resource
    size[resource] = options[key] == "max" and largest[resource]
      or number_reader(options, name)(key, default, 1)
  end
  return scheduler:amounts(scheduler:normalize(scheduler:vector(size)))
end

---@param options table<string, string>
---@param kind string
---@param default? table
---@param terms heddle.Terms
---@return table?
local function probe_of(options, kind, default, terms)
  local port, path = options[kind .. ".port"], options[kind .. ".path"]
  if port == "none" or not (port or default) then
    return nil
  end
  local probe = {
    port = tostring(port or (default or {}).port),
    path = path or not port and (default or {}).path or nil,
    send = not port and (default or {}).send or nil,
  }
  probe.port = probe.port:match("^%${PORT%.(.*)}$") or probe.port
  local is_known = (" %s ")
    :format(table.concat(terms.ports, " "))
    :find((" %s "):format(probe.port), 1, true)
  refusal.check(
    is_known or probe.port:find("^%d%d?%d?%d?%d?$"),
    ("%s.port is '%s', which is neither a number nor a port that the role has"):format(
      kind,
      probe.port
    )
  )
  refusal.check(
    not probe.path or probe.path:find("^/%g*$"),
    kind .. ".path must start with /, and have no spaces"
  )
  return probe
end

---@param scheduler heddle.HostScheduler
---@param name string
---@param role heddle.Role
---@param options table<string, string>
---@return heddle.Terms
local function terms_of(scheduler, name, role, options)
  local number = number_reader(options, name)
  local policy = number("yarn.component.placement.policy", 0)
  ---@type any
  local terms = {
    instances = role.restart == "once" and 1
      or math.floor(number(specs.INSTANCES, role.instances or 1, 0, roles.MAX_MEMBERS)),
    aliases = role.aliases or {},
    size = size_of(scheduler, options, role, name),
    label = scheduler.labels:check(options["yarn.label.expression"]),
    after = options.after and text.split(options.after, ",") or role.after or {},
    restart = role.restart == "once" and "once"
      or (options.restart or role.restart or "always"):lower(),
    settle = number("ready.seconds", 1),
    ready_timeout = number("ready.timeout", 600, 1),
    healthy_seconds = number("healthy.seconds", 10),
    live_interval = number("live.interval", 5, 0.1),
    live_failures = number("live.failures", 3, 1),
    stop_seconds = number(
      "stop.seconds",
      number("site.global.app_container.release_timeout_secs", 30, 0, 600),
      0,
      600
    ),
    backoff = number("backoff.seconds", 1),
    strict = bit.band(policy, STRICT) ~= 0,
    anywhere = bit.band(policy, ANYWHERE) ~= 0,
    fixed = bit.band(policy, FIXED) ~= 0 or role.restart == "once",
    avoid = text.split(options.avoid or bit.band(policy, ANTI_AFFINITY) ~= 0 and name or "", ","),
    avoid_scope = options["avoid.scope"] == "rack" and "rack" or "host",
    escalate = number("yarn.placement.escalate.seconds", 30),
    failure_limit = number("yarn.container.failure.threshold", 5, -1),
    node_failure_limit = number("yarn.node.failure.threshold", 3, -1),
  }
  refusal.check(
    RESTARTS[terms.restart],
    name .. ": restart must be always, on_failure, never or once"
  )
  terms.ports, terms.preferred_ports = tokens.ports_of(name, role, options)
  refusal.check(
    #terms.ports <= MAX_PORTS,
    ("%s: a role has at most %d ports"):format(name, MAX_PORTS)
  )
  terms.ready = probe_of(options, "ready", role.ready, terms)
  terms.live = probe_of(options, "live", role.live or terms.ready, terms)
  terms.health = probe_of(options, "health", role.health, terms)
  if terms.health then -- The provider knows only the replies to its own probe.
    terms.health.is_judged = not (options["health.port"] or options["health.path"])
  end
  return terms
end

--- A role's own name, given that or another of its names in any case.
---@param known table<string, {aliases: string[]?}>
---@param name string
---@return string
function roles.resolve(known, name)
  for _, own in ipairs(known[name] and { name } or text.sorted_keys(known)) do
    for _, alias in ipairs({ own, unpack(known[own].aliases or {}) }) do
      if alias:lower() == name:lower() then
        return own
      end
    end
  end
  refusal.raise(
    "there is no role '%s'; %s",
    text.excerpt(name),
    text.suggest(name, text.sorted_keys(known))
  )
  return name
end

--- Puts every component under its role's own name, and lays the overrides on top. A component that
--- the provider lacks may stay, if it has no instances.
---@param spec heddle.ServiceSpec
---@param overrides heddle.Settings
---@param known table<string, heddle.Role>
local function merge_components(spec, overrides, known)
  local layers = { spec.resources.components, spec.template.components, overrides.components }
  local function is_unwanted(name)
    local counts = overrides.components[name] or layers[1][name] or { [specs.INSTANCES] = "0" }
    return (counts[specs.INSTANCES] or (layers[1][name] or {})[specs.INSTANCES]) == "0"
  end
  spec.resources.components, spec.template.components = {}, {}
  for _, layer in ipairs(layers) do
    for _, name in ipairs(text.sorted_keys(layer)) do
      local is_known, role = refusal.catch(roles.resolve, known, name)
      if not is_known and not is_unwanted(name) then
        refusal.raise(
          "%s: %s. To leave it out, add --component %s 0",
          spec.provider,
          role.message,
          name
        )
      end
      for key, value in pairs(is_known and layer[name] or {}) do
        specs.set(spec, role, key, value)
      end
      spec.resources.components[is_known and role or name] = is_known
          and (spec.resources.components[role] or {})
        or nil
    end
  end
end

---@param all table<string, heddle.Terms>
---@return string[]
local function in_order(all)
  local order, placed = {}, {}
  local function place(name)
    refusal.check(placed[name] ~= false, ("the role %s would wait for itself"):format(name))
    if placed[name] == nil then
      placed[name] = false
      for _, earlier in ipairs(all[name].after) do
        place(earlier)
      end
      placed[name], order[#order + 1] = true, name
    end
  end
  for _, terms in pairs(all) do
    for _, names in ipairs({ terms.after, terms.avoid }) do
      for index, name in ipairs(names) do
        names[index] = roles.resolve(all, name)
      end
    end
  end
  for _, name in ipairs(text.sorted_keys(all)) do
    place(name)
  end
  return order
end

---@param options table<string, string>
---@return number
local function window_of(options)
  local seconds = 0
  for unit, length in pairs(WINDOW_UNITS) do
    seconds = seconds
      + number_reader(options, "the service")("yarn.container.failure.window." .. unit, 0)
        * length
  end
  return seconds > 0 and seconds or 6 * WINDOW_UNITS.hours
end

--- Slider's package brings Python scripts. A provider of the same name takes their place.
---@param providers heddle.ServiceProviders
---@param spec heddle.ServiceSpec
---@param warnings string[]
local function choose_provider(providers, spec, warnings)
  local package = spec.template.global["application.def"]
  local named = package and (package:match("package/(%w+)/") or ""):lower()
  if package and not spec.provider and not providers:exists(named) then
    local complaint = "application.def names the Slider package %s, whose Python command scripts Heddle does not run. "
      .. "Name a --provider; with 'command', give each role a command option"
    refusal.raise(complaint, package)
  end
  spec.provider = spec.provider or named or "command"
  if package then
    table.insert(
      warnings,
      ("application.def is not used: the provider %s takes the place of its scripts"):format(
        spec.provider
      )
    )
  end
end

---@param manager heddle.Manager
---@param spec heddle.ServiceSpec # It is changed.
---@param overrides heddle.Settings
---@return heddle.Definition # Without its revision.
---@return string[] warnings
function roles.define(manager, spec, overrides)
  local warnings, all, members = {}, {}, 0
  for key, value in pairs(overrides.global) do
    specs.set(spec, nil, key, value)
  end
  choose_provider(manager.services.providers, spec, warnings)
  local outline = manager.services.providers:outline(spec, overrides)
  merge_components(spec, overrides, outline.roles)
  for name, role in pairs(outline.roles) do
    local options = specs.options(spec, specs.check_name(name, "a role's name"))
    -- A count for all components is for those that the user has listed.
    options[specs.INSTANCES] = (spec.resources.components[name] or not role.instances)
        and options[specs.INSTANCES]
      or nil
    all[name] = terms_of(manager.scheduler, name, role, options)
    members = members + all[name].instances
    if options["yarn.container.health.threshold.percent"] then
      table.insert(
        warnings,
        name .. ": yarn.container.health.threshold.percent is not supported, and does nothing"
      )
    end
  end
  refusal.check(
    members <= roles.MAX_MEMBERS,
    ("a service has at most %d containers"):format(roles.MAX_MEMBERS)
  )
  local options = specs.options(spec)
  local lifetime = number_reader(options, "the service")("lifetime", 0, -1)
  return {
    spec = spec,
    revision = 0,
    roles = all,
    order = in_order(all),
    secrets = outline.secrets,
    zookeeper = outline.zookeeper,
    needs_data = outline.needs_data,
    window = window_of(options),
    lifetime = lifetime > 0 and lifetime or nil,
  },
    warnings
end

return roles
