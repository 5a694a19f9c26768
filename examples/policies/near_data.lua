-- Prefers the hosts that have a job's data: heddle run --param dataset=imagenet ...
-- heddle data set datasets FILE says where each is: { "imagenet": ["gpu1", "gpu7"] }
local policy = {}

local function hosts_with_data(ask)
  return heddle.data("datasets", {})[ask.app.params.dataset] or {}
end

-- On a large cluster only some nodes are scored, so these are named.
policy.candidates = hosts_with_data

function policy.score(node, ask)
  for _, host in ipairs(hosts_with_data(ask)) do
    if host == node.host then
      return 100
    end
  end
end

return policy
