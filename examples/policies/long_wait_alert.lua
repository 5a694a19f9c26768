-- Emits one event, for the log and heddle.events.webhook-url, when an application has waited an hour.
local policy = {}

local PATIENCE = 3600

function policy.tick(now)
  for _, ask in ipairs(cluster.asks) do
    local app, waited = ask.app, now - ask.waiting_since
    if ask.count > 0 and waited >= PATIENCE and not heddle.state[app.id] then
      local event = { app = app.id, user = app.user, seconds = waited, reason = ask.reason }
      heddle.state[app.id] = heddle.emit("long_wait", event) or nil
    end
  end
end

function policy.ended(app)
  heddle.state[app.id] = nil
end

return policy
