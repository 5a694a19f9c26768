--- The states of applications, their attempts and nodes, and the events that lead from one to
--- another. core/engine has those of containers, and of a node's health.
local states = {}

---@alias heddle.AppEvent "accept"|"launch"|"start"|"retry"|"unregister"|"finish"|"fail"|"kill"
---@alias heddle.NodeEvent "drain"|"resume"|"exclude"|"include"

--- `launch` gives an ApplicationMaster its container, and `start` is its registration or the first
--- container of a job. An application is FINISHING from when its master unregisters until that exits.
--- A master registers again after the manager restarts, which is why `start` may repeat.
states.application = {
  NEW = { accept = "ACCEPTED", fail = "FAILED" },
  ACCEPTED = {
    launch = "ACCEPTED",
    start = "RUNNING",
    retry = "ACCEPTED",
    finish = "FINISHED",
    fail = "FAILED",
    kill = "KILLED",
  },
  RUNNING = {
    start = "RUNNING",
    retry = "ACCEPTED",
    unregister = "FINISHING",
    finish = "FINISHED",
    fail = "FAILED",
    kill = "KILLED",
  },
  FINISHING = { start = "FINISHING", finish = "FINISHED", fail = "FAILED", kill = "FINISHED" },
  FINISHED = {},
  FAILED = {},
  KILLED = {},
}

--- Of an application's current attempt, which takes the same events. After `retry` it is the next one.
states.attempt = {
  SCHEDULED = {
    accept = "SCHEDULED",
    launch = "LAUNCHED",
    start = "RUNNING",
    retry = "SCHEDULED",
    finish = "FINISHED",
    fail = "FAILED",
    kill = "KILLED",
  },
  LAUNCHED = { start = "RUNNING", retry = "SCHEDULED", fail = "FAILED", kill = "KILLED" },
  RUNNING = {
    start = "RUNNING",
    retry = "SCHEDULED",
    unregister = "FINISHING",
    finish = "FINISHED",
    fail = "FAILED",
    kill = "KILLED",
  },
  FINISHING = states.application.FINISHING,
  FINISHED = {},
  FAILED = {},
  KILLED = {},
}

--- What operators have said of a node: by `heddle drain`, and by the include and exclude lists. Each
--- has to be taken back before the node is given containers again.
states.node = {
  IN_SERVICE = { drain = "DRAINED", exclude = "DECOMMISSIONING" },
  DRAINED = { resume = "IN_SERVICE", exclude = "DRAINED_AND_DECOMMISSIONING" },
  DECOMMISSIONING = { drain = "DRAINED_AND_DECOMMISSIONING", include = "IN_SERVICE" },
  DRAINED_AND_DECOMMISSIONING = { resume = "DECOMMISSIONING", include = "DRAINED" },
}

--- An event that the table does not allow is a fault of Heddle's.
---@param kind "application"|"attempt"
---@param state string
---@param event heddle.AppEvent
---@return string
function states.after(kind, state, event)
  return states[kind][state][event]
    or error(("an %s that is %s cannot take the event '%s'"):format(kind, state, event), 2)
end

local PUBLISHED = { NEW = "ACCEPTED", FINISHING = "FINISHED" }

--- An application's state as clients and the store have it.
---@param state string
---@return string
function states.published(state)
  return PUBLISHED[state] or state
end

return states
