--- Every key that the core reads, with its type and default. The capacity policy knows its own.
--- docs/configuration.md says what they mean.
local text = require("heddle.util.text")

local keys = {}

local LARGEST = 2 ^ 31 - 1

---@class heddle.Key
---@field type "text"|"boolean"|"integer"|"number"
---@field default any
---@field low? number
---@field high? number
---@field choices? string[]

---@param default? string
---@return heddle.Key
local function word(default)
  return { type = "text", default = default }
end

--- The first is the default.
---@param ... string
---@return heddle.Key
local function choice(...)
  return { type = "text", default = ..., choices = { ... } }
end

---@param default? boolean
---@return heddle.Key
local function boolean(default)
  return { type = "boolean", default = default }
end

---@param default? integer
---@param low integer
---@param high? integer
---@return heddle.Key
local function integer(default, low, high)
  return { type = "integer", default = default, low = low, high = high or LARGEST }
end

---@param default? number
---@param low number
---@param high number
---@return heddle.Key
local function number(default, low, high)
  return { type = "number", default = default, low = low, high = high }
end

---@type table<string, heddle.Key>
keys.KNOWN = {
  ["dfs.http.policy"] = word("HTTP_ONLY"),
  ["dfs.namenode.http-address"] = word(),
  ["dfs.namenode.https-address"] = word(),
  ["fs.defaultFS"] = word(),
  ["hadoop.http.staticuser.user"] = word("dr.who"),
  ["hadoop.registry.zk.quorum"] = word(),
  ["hadoop.zk.address"] = word(),
  ["yarn.resourcemanager.zk-address"] = word(),
  ["hadoop.http.authentication.kerberos.keytab"] = word(),
  ["hadoop.rpc.protection"] = word("authentication"),
  ["hadoop.security.auth_to_local"] = word("DEFAULT"),
  ["hadoop.security.auth_to_local.mechanism"] = choice("hadoop", "mit"),
  ["hadoop.security.authentication"] = choice("simple", "kerberos"),
  ["hadoop.security.authorization"] = boolean(false),
  ["hadoop.security.groups.cache.secs"] = integer(300, 0),
  ["hadoop.user.group.static.mapping.overrides"] = word(),
  ["mapreduce.shuffle.port"] = integer(13562, 0, 65535),
  ["net.topology.node.switch.mapping.impl"] = word(),
  ["net.topology.script.file.name"] = word(),
  ["net.topology.table.file.name"] = word(),

  ["yarn.acl.enable"] = boolean(),
  ["yarn.admin.acl"] = word(),
  ["yarn.am.liveness-monitor.expiry-interval-ms"] = integer(600000, 1),
  ["yarn.cluster.max-application-priority"] = integer(0, 0),
  ["yarn.http.policy"] = word("HTTP_ONLY"),
  ["yarn.nm.liveness-monitor.expiry-interval-ms"] = integer(600000, 1),
  ["yarn.log-aggregation-enable"] = boolean(false),
  ["yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs"] = integer(86400, 1),
  ["yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs"] = integer(86400, 1),
  ["yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs"] = integer(86400, 1),
  ["yarn.resourcemanager.nodes.exclude-path"] = word(),
  ["yarn.resourcemanager.nodes.include-path"] = word(),
  ["yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs"] = integer(3600, -1),
  ["yarn.node-labels.enabled"] = boolean(false),
  ["yarn.resource-types"] = word(),

  ["yarn.resourcemanager.delegation.token.max-lifetime"] = integer(604800000, 1, 2 ^ 50),
  ["yarn.resourcemanager.delegation.token.renew-interval"] = integer(86400000, 1, 2 ^ 50),
  ["yarn.resourcemanager.keytab"] = word("/etc/krb5.keytab"),
  ["yarn.resourcemanager.principal"] = word(),
  ["yarn.resourcemanager.webapp.spnego-keytab-file"] = word(),
  ["yarn.resourcemanager.webapp.spnego-principal"] = word(),
  ["yarn.nodemanager.keytab"] = word("/etc/krb5.keytab"),
  ["yarn.nodemanager.principal"] = word(),

  ["yarn.resourcemanager.hostname"] = word(),
  ["yarn.resourcemanager.bind-host"] = word(),
  ["yarn.resourcemanager.address"] = word("${yarn.resourcemanager.hostname}:8032"),
  ["yarn.resourcemanager.admin.address"] = word("${yarn.resourcemanager.hostname}:8033"),
  ["yarn.resourcemanager.resource-tracker.address"] = word("${yarn.resourcemanager.hostname}:8031"),
  ["yarn.resourcemanager.scheduler.address"] = word("${yarn.resourcemanager.hostname}:8030"),
  ["yarn.resourcemanager.webapp.address"] = word("${yarn.resourcemanager.hostname}:8088"),
  ["yarn.resourcemanager.webapp.https.address"] = word("${yarn.resourcemanager.hostname}:8090"),
  ["yarn.resourcemanager.connect.max-wait.ms"] = integer(900000, -1, 2 ^ 63),
  ["yarn.resourcemanager.am.max-attempts"] = integer(2, 1),
  ["yarn.resourcemanager.am-scheduling.node-blacklisting-enabled"] = boolean(true),
  ["yarn.resourcemanager.am-scheduling.node-blacklisting-disable-threshold"] = number(0.2, 0, 1),
  ["yarn.resourcemanager.max-completed-applications"] = integer(1000, 0),
  ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = integer(1000, 1),
  ["yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"] = integer(600000, 1),
  ["yarn.resourcemanager.scheduler.class"] = word("CapacityScheduler"),

  ["yarn.scheduler.minimum-allocation-mb"] = integer(1024, 1),
  ["yarn.scheduler.minimum-allocation-vcores"] = integer(1, 1),
  ["yarn.scheduler.maximum-allocation-mb"] = integer(8192, 1),
  ["yarn.scheduler.maximum-allocation-vcores"] = integer(4, 1),
  ["yarn.scheduler.capacity.node-locality-delay"] = integer(40, -1),
  ["yarn.scheduler.capacity.rack-locality-additional-delay"] = integer(-1, -1),
  ["yarn.scheduler.capacity.resource-calculator"] = word("DefaultResourceCalculator"),

  ["yarn.nodemanager.hostname"] = word(),
  ["yarn.nodemanager.bind-host"] = word(),
  ["yarn.nodemanager.address"] = word("${yarn.nodemanager.hostname}:0"),
  ["yarn.nodemanager.admin-env"] = word(),
  ["yarn.nodemanager.disk-health-checker.enable"] = boolean(true),
  ["yarn.nodemanager.disk-health-checker.interval-ms"] = integer(2000, 1),
  ["yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage"] = number(
    nil,
    0,
    100
  ),
  ["yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb"] = integer(0, 0),
  ["yarn.nodemanager.disk-health-checker.min-healthy-disks"] = number(0.25, 0, 1),
  ["yarn.nodemanager.env-whitelist"] = word(
    "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,HADOOP_YARN_HOME,HADOOP_MAPRED_HOME,HADOOP_HOME,PATH,LANG,TZ"
  ),
  ["yarn.nodemanager.health-checker.interval-ms"] = integer(600000, 0),
  ["yarn.nodemanager.health-checker.scripts"] = word("script"),
  ["yarn.nodemanager.health-checker.timeout-ms"] = integer(1200000, 0),
  ["yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage"] = boolean(false),
  ["yarn.nodemanager.local-dirs"] = word(),
  ["yarn.nodemanager.localizer.cache.target-size-mb"] = integer(10240, 0),
  ["yarn.nodemanager.log-dirs"] = word(),
  ["yarn.nodemanager.log.retain-seconds"] = integer(10800, 0),
  ["yarn.nodemanager.pmem-check-enabled"] = boolean(true),
  ["yarn.nodemanager.resource.cpu-vcores"] = integer(-1, -1),
  ["yarn.nodemanager.resource.memory-mb"] = integer(-1, -1),
  ["yarn.nodemanager.sleep-delay-before-sigkill.ms"] = integer(250, 0),

  ["heddle.agent.allow-root"] = boolean(false),
  ["heddle.agent.cgroups"] = word("own"),
  ["heddle.agent.disk-timeout-ms"] = integer(10000, 100),
  ["heddle.agent.fencing"] = choice("unreachable", "unanswered", "off"),
  ["heddle.agent.fetch-limit-mb"] = integer(20480, 1),
  ["heddle.agent.manager-user"] = word(),
  ["heddle.agent.max-processes"] = integer(10000, 0, 4194304),
  ["heddle.agent.sensor-command"] = word(),
  ["heddle.agent.sensor-interval-ms"] = integer(1000, 100),
  ["heddle.agent.sensors"] = word(),
  ["heddle.agent.share-account"] = boolean(false),
  ["heddle.agent.sysfs-root"] = word("/sys"),
  ["heddle.cluster-key-file"] = word(),
  ["heddle.disks.choice"] = word("fewest"),
  ["heddle.http.host-names"] = word(),
  ["heddle.https.ca-file"] = word(),
  ["heddle.https.certificate-file"] = word(),
  ["heddle.https.key-file"] = word(),
  ["heddle.limits.finished-applications-mb"] = integer(128, 1),
  ["heddle.limits.requests-per-second"] = integer(5000, 10),
  ["heddle.limits.total-submissions-mb"] = integer(2048, 1),
  ["heddle.limits.user-submissions-mb"] = integer(256, 1),
  ["heddle.limits.user-task-history-mb"] = integer(512, 1),
  ["heddle.log.format"] = choice("text", "journal", "json"),
  ["heddle.placement.held-nodes-share"] = number(0.1, 0, 1),
  ["heddle.placement.hold-patience-ms"] = integer(600000, 1000),
  ["heddle.placement.packing-factor"] = number(10, -1000, 1000),
  ["heddle.policy.call-limit-ms"] = integer(500, 50, 60000),
  ["heddle.policy.memory-limit-mb"] = integer(256, 16, 65536),
  ["heddle.policy.watch"] = boolean(false),
  ["heddle.repl.group"] = word(),
  ["heddle.state-dir"] = word(),
  ["heddle.thermal.critical"] = number(nil, 1, 125),
  ["heddle.thermal.load-weight"] = number(0, 0, 100),
  ["heddle.thermal.rack-weight"] = number(0, 0, 100),
  ["heddle.thermal.shed"] = boolean(false),
  ["heddle.thermal.warm"] = number(nil, 1, 125),
  ["heddle.trusted-networks"] = word(),
  ["heddle.service.first-port"] = integer(20000, 1024, 65535),
  ["heddle.service.last-port"] = integer(29999, 1024, 65535),
  ["heddle.service.hdfs-patience-ms"] = integer(5000, 0, 60000),
  ["heddle.yarn-exact"] = boolean(false),
}

-- The shipped scripts read the rest, and have their defaults.
local PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."
local RESERVATIONS = "yarn.resourcemanager.reservation-system."
for name, key in pairs({
  ["yarn.resourcemanager.scheduler.monitor.enable"] = boolean(),
  [PREEMPTION .. "observe_only"] = boolean(),
  [PREEMPTION .. "monitoring_interval"] = integer(nil, 1),
  [PREEMPTION .. "max_wait_before_kill"] = integer(nil, 0),
  [PREEMPTION .. "total_preemption_per_round"] = number(nil, 0, 1),
  [PREEMPTION .. "max_ignored_over_capacity"] = number(nil, 0, 1000),
  [PREEMPTION .. "natural_termination_factor"] = number(nil, 0, 1),
  [PREEMPTION .. "preemption-to-balance-queue-after-satisfied.enabled"] = boolean(),
  [PREEMPTION .. "preemption-to-balance-queue-after-satisfied.max-wait-before-kill"] = integer(
    nil,
    0
  ),
  [PREEMPTION .. "intra-queue-preemption.enabled"] = boolean(),
  [PREEMPTION .. "intra-queue-preemption.minimum-threshold"] = number(nil, 0, 1),
  [PREEMPTION .. "intra-queue-preemption.max-allowable-limit"] = number(nil, 0, 1),
  [PREEMPTION .. "intra-queue-preemption.preemption-order-policy"] = word(),
  [RESERVATIONS .. "enable"] = boolean(),
  [RESERVATIONS .. "favor-early-allocation"] = boolean(),
  [RESERVATIONS .. "max-periodicity"] = integer(nil, 1000, 366 * 86400000),
  [RESERVATIONS .. "planfollower.time-step"] = integer(nil, 1),
  ["yarn.acl.reservation-enable"] = boolean(),
}) do
  keys.KNOWN[name] = key
end

--- The value of a known key, of its type. Space around it is dropped, and a blank is unset.
---@param config heddle.Config
---@param name string
---@return any
function keys.read(config, name)
  local key = keys.KNOWN[name]
  local value = text.trim(config:get(name, key.type == "text" and key.default or nil) or "")
  if value == "" then
    return key.default
  elseif key.choices then
    if text.nearest(value, key.choices) ~= value:lower() then
      config:refuse(name, "cannot be '%s'; %s", value, text.suggest(value, key.choices))
    end
    return value:lower()
  elseif key.type == "text" then
    return value
  elseif key.type == "boolean" then
    local truth = ({ ["true"] = true, ["false"] = false })[value:lower()]
    if truth == nil then
      config:refuse(name, "must be true or false, not '%s'", value)
    end
    return truth
  end
  return keys.number(config, name, value, key)
end

---@param config heddle.Config
---@param name string
---@param value string
---@param key heddle.Key
---@return number
function keys.number(config, name, value, key)
  local as_in_java = key.type == "number" and value:match("^([%d.]+)[fFdD]$")
  local parsed = tonumber(as_in_java or value) or math.huge
  if
    not (parsed >= key.low and parsed <= key.high and (key.type == "number" or parsed % 1 == 0))
  then
    local what = key.type == "integer" and "a whole number" or "a number"
    config:refuse(name, "must be %s from %d to %d, not '%s'", what, key.low, key.high, value)
  end
  return parsed
end

--- A count that a key of a custom resource holds.
---@param config heddle.Config
---@param name string
---@param default integer
---@return integer
function keys.amount(config, name, default)
  local value = text.trim(config:get(name) or "")
  return value == "" and default or keys.number(config, name, value, integer(0, 0))
end

--- Keys here are for the manager, so one that is not known is not honoured. Other keys may well be
--- meant for HDFS, MapReduce or a stock NodeManager.
local OURS =
  { "^yarn%.resourcemanager%.", "^yarn%.scheduler%.", "^yarn%.node%-labels%.", "^heddle%." }

--- Keys that somebody else checks: the capacity policy, resource types, Hadoop's clients, and users'
--- own scripts.
local ELSEWHERE = {
  "^yarn%.scheduler%.capacity%.",
  "^yarn%.resource%-types%.",
  "^yarn%.resourcemanager%.connect%.retry%-interval%.ms$",
  "^heddle%.script%.",
}

---@param name string
---@param patterns string[]
---@return boolean
local function matches_any(name, patterns)
  for _, pattern in ipairs(patterns) do
    if name:find(pattern) then
      return true
    end
  end
  return false
end

--- Hadoop has thousands of keys, and some differ from ours as a slip would. But they differ by whole
--- words: one more, such as a manager's id, or another abbreviation, such as vmem for pmem.
---@param name string
---@param known string
---@return boolean
local function is_another_key(name, known)
  local words, known_words =
    text.split(name:gsub("[_-]", "."), "."), text.split(known:gsub("[_-]", "."), ".")
  local matched = 0
  for index, each in ipairs(words) do
    local other = known_words[matched + 1] or ""
    local is_abbreviation = #each <= 4 and index < #words
    if
      each ~= other
      and is_abbreviation
      and each:lower() ~= other:lower()
      and each:sub(2) == other:sub(2)
    then
      return true
    end
    matched = matched + (each == other and 1 or 0)
  end
  return matched == #known_words and #words > matched
end

--- What was probably meant, if the key is misspelt.
---@param name string
---@param names string[]
---@return string?
local function correct(name, names)
  local nearest = text.nearest(name, names)
  if nearest and (text.starts_with(name, "heddle.") or not is_another_key(name, nearest)) then
    return nearest
  end
  local prefix, rest = name:match("^([^.]*%.[^.]*%.[^.]*)(.*)$")
  local right_prefix = prefix and text.nearest(prefix, { "yarn.scheduler.capacity" })
  return right_prefix and right_prefix .. rest
end

--- Checks every known key, and warns of those that would be ignored.
---@param config heddle.Config
function keys.check(config)
  local names = text.sorted_keys(keys.KNOWN)
  for _, name in ipairs(text.sorted_keys(config.values)) do
    if keys.KNOWN[name] then
      keys.read(config, name)
    elseif not matches_any(name, ELSEWHERE) then
      local spelling = correct(name, names)
      if spelling then
        config:warn(name, "is not a setting; did you mean %s?", spelling)
      elseif matches_any(name, OURS) and text.trim(config.values[name]) ~= "false" then
        config:warn(name, "is not supported, and does nothing")
      end
    end
  end
end

return keys
