--- A monthly budget of gigabyte-hours for each team. data/budgets.json gives them by group:
---     { "search": 5000, "ads": 12000 }
--- A container is paid for when it ends.
---@type heddle.Policy
local policy = {}

local BUDGETS = heddle.data("budgets")
local state = heddle.state

---@param app heddle.App
---@return string?
local function team_of(app)
  for _, group in ipairs(app.groups) do
    if BUDGETS[group] then
      return group
    end
  end
end

function policy.tick()
  local month = heddle.date().month
  if state.month ~= month then
    state.month, state.spent = month, {}
  end
end
policy.tick(heddle.now())

function policy.finished(container)
  local team = team_of(container.app)
  if team then
    local hours = (heddle.now() - container.started) / 3600
    state.spent[team] = (state.spent[team] or 0) + container.memory / 1024 * hours
    heddle.gauge(team, state.spent[team])
  end
end

function policy.allow(app)
  local team = team_of(app)
  if team and (state.spent[team] or 0) >= BUDGETS[team] then
    return false, ("%s has spent this month's %d GB-hours"):format(team, BUDGETS[team])
  end
end

policy.admit = policy.allow --[[@as fun(app: heddle.App): boolean?, string?]]

return policy
