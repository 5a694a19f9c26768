--- What commands print.
local json = require("heddle.util.json")
local tabulate = require("heddle.util.tabulate")
local text = require("heddle.util.text")

local output = {}

--- Prints `value` as JSON if that was asked for, and otherwise what `describe` makes of it.
---@param options table
---@param value any
---@param describe fun(value: any): string
function output.report(options, value, describe)
  print(options.json and json.encode(value, true) or describe(value))
end

--- Makes a `describe` for a list.
---@param headings string[]
---@param row_of fun(item: any): any[]
---@return fun(items: any[]): string
function output.table(headings, row_of)
  return function(items)
    local rows = {}
    for index, item in ipairs(items) do
      rows[index] = row_of(item)
    end
    return tabulate(headings, rows)
  end
end

--- A headline, with any further lines indented beneath it.
---@param lines string[]
---@return string
function output.indented(lines)
  return (table.concat(lines, "\n"):gsub("[^\n]+", text.printable):gsub("\n", "\n  "))
end

--- A remark on standard error.
---@param format string
function output.remark(format, ...)
  io.stdout:flush()
  io.stderr:write(output.indented({ format:format(...) }), "\n")
end

---@param warnings string[]
function output.warnings(warnings)
  for _, warning in ipairs(warnings) do
    output.remark("warning: %s", warning)
  end
end

return output
