--- Rows as aligned columns.
local text = require("heddle.util.text")

local MAX_CELL = 100

---@param value any
---@return string
local function cell(value)
  if value == nil then
    return "-"
  elseif type(value) == "number" then
    return value % 1 == 0 and ("%.0f"):format(value) or (("%.2f"):format(value):gsub("%.?0+$", ""))
  end
  local shown = text.printable(tostring(value))
  return #shown > MAX_CELL and shown:sub(1, MAX_CELL):gsub("[\192-\255][\128-\191]*$", "") .. "..."
    or shown
end

--- In characters, not bytes.
---@param shown string
---@return integer
local function width_of(shown)
  return select(2, shown:gsub("[^\128-\191]", ""))
end

--- Columns of numbers are aligned to the right.
---@param headings string[]
---@param rows any[][]
---@return string
return function(headings, rows)
  local lines = {}
  for index = 1, #rows + 1 do
    lines[index] = {}
  end
  for column, heading in ipairs(headings) do
    local cells, width, numeric = { heading }, #heading, #rows > 0
    for index, row in ipairs(rows) do
      cells[index + 1] = cell(row[column])
      width = math.max(width, width_of(cells[index + 1]))
      numeric = numeric and (type(row[column]) == "number" or row[column] == nil)
    end
    for index, shown in ipairs(cells) do
      local padding = (" "):rep(width - width_of(shown))
      lines[index][column] = numeric and padding .. shown or shown .. padding
    end
  end
  for index, line in ipairs(lines) do
    lines[index] = table.concat(line, "  "):match("^(.*%S)") or ""
  end
  return table.concat(lines, "\n")
end
