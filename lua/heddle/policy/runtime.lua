--- What the parts of one policy VM share. Loading fills it in; the VM never loads twice.

---@class heddle.Script
---@field index integer
---@field name string
---@field file string
---@field policy heddle.Scheduler
---@field state table
---@field uses_state? boolean
---@field metrics table<string, number>
---@field disabled boolean
---@field observing boolean
---@field covers? table<string, boolean> # By queue path; nil if it covers all.
---@field ignores_asks? boolean # Its `accepts` takes only the node, and covers every queue.
---@field objections table<string, integer> # By hook.
---@field watches table<string, any> # A struct stopwatch for each hook.
---@field errors integer
---@field last_error? string
---@field logged table<string|integer, boolean>

---@class heddle.Runtime
---@field shared any # The struct script_policy.
---@field facts heddle.Facts
---@field scheduler heddle.Script # The one that defines `next`.
---@field scripts heddle.Script[]
---@field by_hook table<string, heddle.Script[]>
---@field ranks table<heddle.App, number>
---@field actions heddle.Action[]
---@field propose fun(action: heddle.Action)
---@field reservations table<string, string> # By id, serialized, so that no script can change one.
---@field warnings? string[] # Collected until the VM takes over.
---@field call_ms integer # The time limit of one call.
---@field partition_numbers table<string, integer> # By label.
---@field may_act boolean
---@field quiet boolean # A question is being answered, so that nothing should be counted.
---@field silent boolean # Nothing goes to the log.
local runtime = {
  scripts = {},
  by_hook = {},
  ranks = {},
  partition_numbers = {},
  actions = {},
  reservations = {},
  warnings = {},
  may_act = false,
  quiet = false,
  silent = false,
}

return runtime
