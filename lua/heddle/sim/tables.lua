--- Lays the summaries of one or two runs out as tables, side by side, for the terminal and for HTML.
local tables = {}

local UNITS = { { 86400, "d" }, { 3600, "h" }, { 60, "m" } }

---@param seconds? number
---@return string?
function tables.duration(seconds)
  for _, unit in ipairs(seconds and UNITS or {}) do
    if seconds >= unit[1] * 2 then
      return ("%.1f%s"):format(seconds / unit[1], unit[2])
    end
  end
  return seconds and ("%.1fs"):format(seconds)
end

---@param pattern string
---@return fun(value: number?): string?
local function as(pattern)
  return function(value)
    return value and pattern:format(value)
  end
end

local MEASURES = {
  { "jobs", "jobs", as("%d"), grouped = true },
  { "refused", "refused", as("%d") },
  { "killed", "killed", as("%d") },
  { "stuck", "never finished", as("%d") },
  { "lost", "containers run again", as("%d") },
  { "span", "all done after", tables.duration },
  { "utilisation", "utilisation", as("%.1f%%"), grouped = true },
  { "mean_wait", "mean wait", tables.duration, grouped = true },
  { "p95_wait", "95% wait under", tables.duration, grouped = true },
  { "longest_wait", "longest wait", tables.duration },
  { "slowdown", "slowdown", as("%.2f"), grouped = true },
  { "queue_fairness", "fairness to queues", as("%.2f") },
  { "user_fairness", "fairness to users", as("%.2f") },
  { "warm_seconds", "nodes' time above max (simulated)", tables.duration, of_heat = true },
  { "critical_seconds", "nodes' time above critical (simulated)", tables.duration, of_heat = true },
  { "peak_temperature", "highest temperature (simulated)", as("%.0f °C"), of_heat = true },
}

---@param runs table[]
---@return {headings: string[], rows: any[][]}
local function overall(runs)
  local headings, rows = { "in all" }, {}
  for _, measure in ipairs(MEASURES) do
    local row = { measure[2] }
    for column, run in ipairs(runs) do
      headings[column + 1], row[column + 1] = run.name, measure[3](run[measure[1]])
    end
    rows[#rows + 1] = (runs[1].peak_temperature or not measure.of_heat) and row or nil
  end
  return { headings = headings, rows = rows }
end

--- With two runs, each cell has both values: "first | second".
---@param runs table[]
---@param group string # "queues" or "users".
---@param most number
---@return {headings: string[], rows: any[][], more: integer}
local function by_group(runs, group, most)
  local names, found, headings, rows = {}, {}, { group }, {}
  for number, run in ipairs(runs) do
    for _, row in ipairs(run[group]) do
      names[#names + 1] = not found[row.name] and row.name or nil
      found[row.name] = found[row.name] or {}
      found[row.name][number] = row
    end
  end
  for index = 1, math.min(#names, most) do
    rows[index] = { names[index] }
  end
  for _, measure in ipairs(MEASURES) do
    headings[#headings + 1] = measure.grouped and measure[2] or nil
    for _, row in ipairs(measure.grouped and rows or {}) do
      local values = {}
      for number in ipairs(runs) do
        values[number] = measure[3]((found[row[1]][number] or {})[measure[1]]) or "-"
      end
      row[#headings] = table.concat(values, " | ")
    end
  end
  return { headings = headings, rows = rows, more = #names - #rows }
end

---@param runs table[]
---@param most_rows number
---@return table[]
function tables.of(runs, most_rows)
  return { overall(runs), by_group(runs, "queues", most_rows), by_group(runs, "users", most_rows) }
end

--- These go before any figure, which is otherwise taken for the work of the scripts that were given.
---@param runs table[]
---@return string[]
function tables.failures(runs)
  local failures = {}
  for _, run in ipairs(runs) do
    failures[#failures + 1] = run.failure and ("%s FAILED: %s"):format(run.name, run.failure)
  end
  return failures
end

--- Without the failure, which has been shown.
---@param run table
---@return string[]
function tables.remarks(run)
  local remarks = {}
  for _, remark in ipairs(run.remarks) do
    remarks[#remarks + 1] = remark ~= run.failure and remark or nil
  end
  return remarks
end

return tables
