--- Chooses each container's disk, from those of its node that are sound and have room.
--- heddle.disks.choice names the way: fewest, weighted or random.
---@type heddle.Policy
local policy = {}

--- Even a disk that is busy all the time keeps a small chance.
local LEAST_IDLENESS = 0.05

---@param disk heddle.Disk
---@return number
local function appeal(disk)
  return (disk.free + 1) * math.max(1 - disk.load, LEAST_IDLENESS)
end

--- Draws by free space and idleness, among the disks that have at most so many containers.
---@param disks heddle.Disk[]
---@param most_containers number
---@return heddle.Disk
local function draw(disks, most_containers)
  local total, drawn = 0, disks[1]
  for _, disk in ipairs(disks) do
    local weight = disk.containers <= most_containers and appeal(disk) or 0
    total = total + weight
    if math.random() * total < weight then
      drawn = disk
    end
  end
  return drawn
end

local CHOICES = {}

---@param disks heddle.Disk[]
---@return heddle.Disk
function CHOICES.fewest(disks)
  local fewest = math.huge
  for _, disk in ipairs(disks) do
    fewest = math.min(fewest, disk.containers)
  end
  return draw(disks, fewest)
end

---@param disks heddle.Disk[]
---@return heddle.Disk
function CHOICES.weighted(disks)
  return draw(disks, math.huge)
end

---@param disks heddle.Disk[]
---@return heddle.Disk
function CHOICES.random(disks)
  return disks[math.random(#disks)]
end

local setting, origin = heddle.setting("heddle.disks.choice")
local choose = CHOICES[(setting or ""):lower():match("^%s*(%S.-)%s*$") or "fewest"]
if not choose then
  local complaint = "%s: heddle.disks.choice must be fewest, weighted or random, not '%s'"
  error(complaint:format(origin, setting), 0)
end

function policy.disk(_, disks)
  return choose(disks)
end

return policy
