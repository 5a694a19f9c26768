--- Work that needs no GPU goes to GPU nodes only when the others are full.
--- Work that needs one fits nowhere else, so the penalty costs it nothing.
---@type heddle.Policy
local policy = {}

function policy.weigh(node)
  if (node.total["yarn.io/gpu"] or 0) > 0 then
    return 100
  end
end

return policy
