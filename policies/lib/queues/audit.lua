--- Compares a model's books with the core's, for a scheduler's `audit` hook.
local amounts = require("lib.queues.amounts")

---@alias queues.Holding {used: heddle.Resources, containers: integer, pending: integer}

--- What the core says that an application holds and wants, by label.
---@param app heddle.App
---@return table<string, queues.Holding>
local function holdings_of(app)
  local holdings = {}
  local function on(label)
    holdings[label] = holdings[label] or { used = amounts.zero(), containers = 0, pending = 0 }
    return holdings[label]
  end
  for _, container in ipairs(app.running) do
    local holding = on(container.node.label)
    amounts.add(holding.used, container.resources, 1)
    holding.containers = holding.containers + 1
  end
  for _, ask in ipairs(app.asks) do
    on(ask.label).pending = on(ask.label).pending + ask.count
  end
  return holdings
end

--- Adds what the application holds to the sums of its user and its shares.
---@param entry? queues.Entry # Its first.
---@param holdings table<string, queues.Holding>
---@param sums table<table, heddle.Resources>
---@return boolean # Whether its entries agree with the core.
local function count_app(entry, holdings, sums)
  local is_known = entry ~= nil
  while entry do
    local share = entry.share
    local holding = holdings[share.label] or { used = amounts.zero(), containers = 0, pending = 0 }
    holdings[share.label] = nil
    if entry.containers ~= holding.containers or entry.pending ~= (holding.pending > 0) then
      return false
    end
    ---@type any # The user, and then each share above them.
    local holder = entry.user
    while holder do
      sums[holder] = sums[holder] or amounts.zero()
      amounts.add(sums[holder], holding.used, 1)
      holder = holder.share or holder.parent
    end
    entry = entry.sibling
  end
  for _, holding in pairs(holdings) do
    is_known = is_known and holding.containers + holding.pending == 0
  end
  return is_known
end

---@param holder queues.Share|queues.User
---@param sum? heddle.Resources
---@return boolean
local function holds(holder, sum)
  for _, name in ipairs(heddle.resources) do
    if holder.used[name] ~= (sum and sum[name] or 0) then
      return false
    end
  end
  return true
end

---@param share queues.Share
---@param sums table<table, heddle.Resources>
---@return boolean
local function is_right(share, sums)
  local waiting = 0
  for _, entry in ipairs(share.entries or {}) do
    waiting = waiting + (entry.pending and 1 or 0)
    if not holds(entry.user, sums[entry.user]) then
      return false
    end
  end
  return holds(share, sums[share]) and waiting == (share.waiting or 0)
end

---@param model queues.Model
---@return boolean
---@return string? discrepancy
return function(model)
  local sums, apps = {}, {}
  for _, app in ipairs(cluster.apps) do
    local first = model.entries[app]
    if not count_app(first, holdings_of(app), sums) then
      return false, app.id .. " is not as the core has it"
    end
    local queue = first.queue
    repeat
      apps[queue], queue = (apps[queue] or 0) + 1, queue.parent
    until not queue
  end
  for _, queue in ipairs(model:queues()) do
    local is_sum = queue.apps == (apps[queue] or 0)
    for _, share in pairs(queue.shares) do
      is_sum = is_sum and is_right(share, sums)
    end
    if not is_sum then
      return false, queue.path .. " holds other than the sum of its applications"
    end
  end
  return true
end
