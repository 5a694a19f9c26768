--- Notebooks go to the interactive queue, ahead of other work there, wherever they were sent.
---@type heddle.Policy
local policy = {}

function policy.admit(app)
  if app.name:find("^notebook") then
    return { queue = "interactive", priority = 5 }
  end
end

return policy
