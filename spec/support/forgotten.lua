-- Finds the asks that wait although they fit on a node and are within every limit. It goes by the
-- engine's nodes and containers and by the limits that queues report, never by what `why` says.
-- Wherever a limit may hold an ask, it lets that ask wait.
local ffi = require("ffi")
local native = require("heddle.native")

local C = native.C

-- Queues do not report their users' limits on running applications, so only this user may have one.
local LIMITED_USER, FEWEST_OF_LIMITED_USER = "cy", 2

local Search = {}
Search.__index = Search

local function add(sums, key, size, times)
  sums[key] = sums[key] or {}
  for name, amount in pairs(size) do
    sums[key][name] = (sums[key][name] or 0) + amount * (times or 1)
  end
  return sums[key]
end

local function ancestors(path)
  local paths = {}
  while path do
    paths[#paths + 1], path = path, path:match("^(.*)%.")
  end
  return paths
end

-- On a label, a reservation's applications count in its plan's default leaf.
local function leaf_of(app, label)
  local plan = label ~= "" and app.reservation and app.queue:match("^(.*)%.")
  return plan and ("%s.%s-default"):format(plan, plan:match("[^.]*$")) or app.queue
end

-- How many of the ask's containers the node has room for now.
function Search:room_on(node, ask)
  if not node.open or (node.held_for ~= nil and node.held_for ~= ask) then
    return 0
  end
  local count, claim, claimed = math.huge, node.claims, {}
  while claim ~= nil do
    add(claimed, 1, self.facts:resources(claim.ask.shape.size), claim.ask == ask and 0 or 1)
    claim = claim.node_next
  end
  for index, name in ipairs(self.facts.resource_names) do
    local need = ask.shape.need.of[index - 1]
    local free = math.floor(tonumber(node.total.of[index - 1]) * node.share)
      - tonumber(node.used.of[index - 1])
    if node.devices ~= nil and name == "yarn.io/gpu" then -- A process may outlast its container.
      free = math.min(free, #self.facts.node.fields.idle_devices(node))
    end
    free = free - (claimed[1] and claimed[1][name] or 0)
    count = need > 0 and math.min(count, math.floor(math.max(free, 0) / need)) or count
  end
  return count > 0 and C.engine_would_go(self.engine, ask, node) and count or 0
end

-- Whether it fits in its own partition, and whether it could borrow.
function Search:fits(ask)
  local own, borrowed = 0, 0
  local may_borrow = ask.usage.partition.number == 0 and not (ask.gang or ask.master)
  for _, node in ipairs(self.nodes) do
    if node.partition == ask.usage.partition then
      own = own + self:room_on(node, ask)
    elseif node.partition.shared and may_borrow then
      borrowed = borrowed + self:room_on(node, ask)
    end
  end
  return own >= (ask.gang and ask.count or 1), borrowed > 0
end

function Search:read_books()
  self.shares, self.used = {}, {}
  for _, queue in ipairs(self.policies:ask("describe", { user = "", groups = {} })) do
    self.shares[queue.path] = queue
    for label, share in pairs(queue.partitions or {}) do
      self.shares[queue.path .. label] = share
    end
  end
  for _, object in ipairs(self.facts.container.all()) do
    local container = self.facts.container.wrap(object)
    local label = container.node.label
    local leaf = leaf_of(container.app, label)
    add(self.used, leaf .. label .. " " .. container.app.user, container.resources)
    for _, path in ipairs(ancestors(leaf)) do
      add(self.used, path .. label, container.resources)
    end
  end
end

local function size_of(ask)
  return add({}, 1, ask.resources, ask.gang and ask.count or 1)
end

function Search:counts(name)
  return name == "memory" or not self.engine.settings.memory_only
end

-- The queues whose maximum the ask would exceed, each with the resource.
function Search:exceeded(ask)
  local found = {}
  for _, path in ipairs(ancestors(leaf_of(ask.app, ask.label))) do
    local share, used = self.shares[path .. ask.label], self.used[path .. ask.label] or {}
    for name, amount in pairs(share.maximum_resources and size_of(ask) or {}) do
      local is_over = (used[name] or 0) + amount > share.maximum_resources[name]
      if is_over and amount > 0 and self:counts(name) then
        found[#found + 1] = { key = path .. ask.label, resource = name }
      end
    end
  end
  return found
end

-- What is left of a maximum is kept for an ask that it holds, which may be another's.
function Search:is_within_maxima(ask)
  local is_above, size = {}, ask.resources
  for _, path in ipairs(ancestors(leaf_of(ask.app, ask.label))) do
    is_above[path .. ask.label] = true
  end
  for _, other in ipairs(self.asks) do
    for _, excess in ipairs(self:exceeded(other)) do
      if is_above[excess.key] and size[excess.resource] > 0 then
        return false
      end
    end
  end
  return true
end

function Search:dominant_share(amounts, label)
  local total, most = self.facts:resources(C.engine_find_partition(self.engine, label).total), 0
  for name, amount in pairs(amounts) do
    most = self:counts(name) and total[name] > 0 and math.max(most, amount / total[name]) or most
  end
  return most
end

-- A gang that would take its user past their limit holds up that user's other asks too.
function Search:is_within_user_limit(ask, user)
  local leaf, label = leaf_of(ask.app, ask.label), ask.label
  local used, limit = self.used[leaf .. label .. " " .. user.name] or {}, user.limit
  local details = self.shares[leaf .. label].details
  local ceiling = self:dominant_share(details.guarantee, label) * details.factor * user.weight
  for _, other in ipairs(self.asks) do
    local is_rival = other.gang and other.label == label and other.app.user == user.name
    if is_rival and leaf_of(other.app, label) == leaf then
      local after = { size_of(other) }
      local is_over = self:dominant_share(add(after, 1, used), label) > ceiling - 1e-9
      if is_over and details.factor ~= -1 and ceiling > 0 then
        return false
      end
    end
  end
  return self:dominant_share(used, label) < self:dominant_share(limit, label) - 1e-9
end

function Search:user_of(app, label)
  for _, user in ipairs(self.shares[leaf_of(app, label) .. label].details.users or {}) do
    if user.name == app.user then
      return user
    end
  end
end

-- Whether a limit on running applications may hold one that has nothing yet.
function Search:may_wait_to_run(app)
  local others = -1
  for _, other in ipairs(app.user == LIMITED_USER and self.facts:apps() or {}) do
    others = others + (other.user == app.user and 1 or 0)
  end
  local is_limited = others >= FEWEST_OF_LIMITED_USER
  for _, path in ipairs(ancestors(app.queue)) do
    local queue = self.shares[path] or {}
    is_limited = is_limited or (queue.max_running and queue.running >= queue.max_running)
  end
  return is_limited and app.containers == 0 and self.shares[app.queue].details.inactive > 0
end

function Search:is_forgotten(ask, fits, could_borrow)
  local app, label = ask.app, ask.label
  local user, share = self:user_of(app, label), self.shares[leaf_of(app, label) .. label]
  local may_be_inactive = app.master and (user or share.details).inactive > 0
    or self:may_wait_to_run(app)
  if may_be_inactive or (app.reservation and label == "" and share.maximum == 0) then
    return false
  end
  return could_borrow
    or fits and self:is_within_maxima(ask) and (not user or self:is_within_user_limit(ask, user))
end

-- The engine takes up these asks, and lending, only at a tick or after a delay. So too a claim that
-- was ready while a limit held its ask, or while no scheduler was active.
local function waits_for_time(ask)
  local states = { C.ASK_DISALLOWED, C.ASK_UNACCEPTED, C.ASK_GANG, C.ASK_BLACKLISTED }
  for _, state in ipairs(states) do
    if ask.state == state then
      return true
    end
  end
  return ask.preferences ~= nil
    or ask.master
    or ask.ready_claims > 0
    or ask.usage.partition.holds_ready
end

-- Returns a sentence for each such ask, by its id. `is_excused(app)` is for those that a script may
-- hold. Unless the cluster `has_rested` for a tick or two, only what is due at once counts.
return function(cluster, is_excused, has_rested)
  local facts = cluster.facts
  local search = setmetatable({
    engine = cluster.engine,
    facts = facts,
    policies = cluster.policies,
    nodes = facts.node.all(),
    asks = {},
  }, Search)
  for _, object in ipairs(facts.ask.all()) do
    search.asks[#search.asks + 1] = object.count > 0 and facts.ask.wrap(object) or nil
  end
  local forgotten = {}
  for _, ask in ipairs(search.asks) do
    local object, fits, could_borrow = facts.ask.resolve(ask), false, false
    if not is_excused(ask.app) and (has_rested or not waits_for_time(object)) then
      fits, could_borrow = search:fits(object)
      could_borrow = could_borrow and has_rested
    end
    if (fits or could_borrow) and not search.shares then
      search:read_books()
    end
    if (fits or could_borrow) and search:is_forgotten(ask, fits, could_borrow) then
      local where = could_borrow and "a shared label" or ffi.string(object.usage.partition.name)
      forgotten[ask.id] = ("%s is forgotten, though it fits on '%s'"):format(ask.id, where)
    end
  end
  return forgotten
end
