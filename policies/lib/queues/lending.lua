--- Lends the idle room of labels that are not exclusive to asks that have no label. As in YARN, the
--- label's capacities do not limit a borrower, and preemption may take the room back.
--- The core names only asks that fit, so full nodes cost nothing however many wait.
local Model = require("lib.queues.model")
local amounts = require("lib.queues.amounts")

--- For each label, in one tick.
local MOST_ASKS, MOST_CONTAINERS = 200, 1000

local STEPS_PER_CONTAINER = 10
local NOTHING = amounts.zero()

---@class queues.Borrower
---@field ask heddle.Ask
---@field size heddle.Resources
---@field wanted integer
---@field lent integer
---@field served number
---@field number integer

--- Those of the least served queues come first.
---@param model queues.Model
---@param asks heddle.Ask[]
---@return queues.Borrower[]
local function borrowers_among(model, asks)
  local borrowers = {}
  for position, ask in ipairs(asks) do
    local entry = model:entry(ask.app, "")
    if entry.active and not entry.share.closed then
      table.insert(borrowers, {
        ask = ask,
        size = ask.resources,
        wanted = ask.count,
        lent = 0,
        served = Model.served(entry.share),
        number = entry.number + position / (MOST_ASKS + 1),
      })
    end
  end
  table.sort(borrowers, function(a, b)
    return a.served < b.served or (a.served == b.served and a.number < b.number)
  end)
  return borrowers
end

--- A container at a time. Each is offered one, since a sum cannot say who will find a node.
---@param borrowers queues.Borrower[]
---@param free heddle.Resources
---@return integer containers
local function deal(borrowers, free)
  local dealt = 0
  repeat
    local before = dealt
    for _, borrower in ipairs(borrowers) do
      local fits = borrower.lent == 0 or not amounts.excess(NOTHING, borrower.size, free)
      if fits and borrower.lent < borrower.wanted and dealt < MOST_CONTAINERS then
        borrower.lent, dealt = borrower.lent + 1, dealt + 1
        amounts.add(free, borrower.size, -1)
      end
    end
  until dealt == before
  return dealt
end

--- For `tick`, within `heddle.part`.
---@param model queues.Model
return function(model)
  for index = 2, #model.partitions do
    local label = model.partitions[index].label
    local asks, free = heddle.borrowers(label, MOST_ASKS)
    local borrowers = borrowers_among(model, asks)
    local dealt = deal(borrowers, free)
    for _, borrower in ipairs(borrowers) do
      borrower.ask:borrow(label, borrower.lent)
    end
    heddle.yield((dealt + #asks + 1) * STEPS_PER_CONTAINER)
  end
end
