-- Words several measurements of one thing: their median, and their range.

local function rounded(value)
  return (value >= 100 and "%.0f" or "%.3g"):format(value)
end

return function(values)
  table.sort(values)
  local median = values[math.ceil(#values / 2)]
  if #values < 2 then
    return median and rounded(median)
  end
  return ("%s (%s to %s)"):format(rounded(median), rounded(values[1]), rounded(values[#values]))
end
