-- Defers a job that has --param max_carbon=200 while the grid's carbon price is higher, but for no
-- more than a day. Run from cron: heddle data set carbon FILE, where FILE has { "price": 310 }
local policy = {}

local LONGEST_DELAY = 24 * 3600

function policy.allow(app)
  local most, price = tonumber(app.params.max_carbon), heddle.data("carbon", {}).price
  local may_wait = app.containers == 0 and heddle.now() - app.submitted < LONGEST_DELAY
  if most and price and price > most and may_wait then
    return false, ("the carbon price is %g, and it waits for %g"):format(price, most)
  end
end

return policy
