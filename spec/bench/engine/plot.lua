-- Draws cost against scale: a panel for each series, with a logarithmic axis of counts.

local WIDTH, HEIGHT = 210, 230 -- Of a panel.
local LEFT, RIGHT, TOP, BOTTOM = 48, 180, 40, 190
local HIGHEST_COST, COST_STEP = 200, 50

local FRAME = [[
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11">
<rect width="100%%" height="100%%" fill="white"/>
<text x="8" y="18" font-size="13">The cost of a placement, as a share of the standard workload's: median and range</text>
%s
</svg>
]]

local function y_of(cost)
  return BOTTOM - cost / HIGHEST_COST * (BOTTOM - TOP)
end

local function label(x, y, anchor, words)
  return ('<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>'):format(x, y, anchor, words)
end

local function line(points, colour)
  local shape = '<polyline points="%s" fill="none" stroke="%s" stroke-width="1.5"/>'
  return shape:format(("%.0f "):rep(#points):format(unpack(points)), colour)
end

local function panel(series)
  local counts, medians = series.counts, {}
  local parts = { label((LEFT + RIGHT) / 2, BOTTOM + 32, "middle", series.title) }
  for cost = 0, HIGHEST_COST, COST_STEP do
    table.insert(parts, line({ LEFT, y_of(cost), RIGHT, y_of(cost) }, "#ddd"))
    table.insert(parts, label(LEFT - 6, y_of(cost) + 4, "end", cost .. "%"))
  end
  for index, costs in ipairs(series.costs) do
    local along = math.log(counts[index] / counts[1]) / math.log(counts[#counts] / counts[1])
    local x = LEFT + along * (RIGHT - LEFT)
    table.sort(costs)
    table.insert(parts, label(x, BOTTOM + 16, "middle", counts[index]))
    table.insert(parts, line({ x, y_of(costs[1]), x, y_of(costs[#costs]) }, "#1f5fa8"))
    table.move({ x, y_of(costs[math.ceil(#costs / 2)]) }, 1, 2, #medians + 1, medians)
  end
  table.insert(parts, line(medians, "#1f5fa8"))
  return table.concat(parts, "\n")
end

return function(all_series)
  local panels = {}
  for index, series in ipairs(all_series) do
    local placed = '<g transform="translate(%d)">\n%s\n</g>'
    panels[index] = placed:format((index - 1) * WIDTH, panel(series))
  end
  return FRAME:format(#panels * WIDTH, HEIGHT, table.concat(panels, "\n"))
end
