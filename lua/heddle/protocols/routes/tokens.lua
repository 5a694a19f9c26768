--- The routes for people's own tokens. Administrators deal with everybody's.

---@type table<string, heddle.Route>
local routes = {}

routes.tokens = {
  summary = "Lists the caller's tokens, or for an administrator everybody's.",
  reply = "A list of `id`, `user`, `name`, `created` and `expires`.",
  parameters = {},
  handle = function(context)
    return context.manager.tokens:list(not context.account.is_admin and context.account.user or nil)
  end,
}

routes["create-token"] = {
  summary = "Makes a token that lasts for `ttl`, such as `12h` or `30d`.",
  reply = "What `tokens` gives for it, and the `token` itself, which is never shown again.",
  parameters = { name = "string?", ttl = "string" },
  acts = true,
  handle = function(context, request)
    return context:change("create-token", nil, function()
      return context.manager.tokens:create(context.account, request.name or "", request.ttl)
    end)
  end,
}

routes["revoke-token"] = {
  summary = "Revokes one of the caller's tokens, or for an administrator anybody's.",
  reply = "What `tokens` gave for it.",
  parameters = { id = "string" },
  acts = true,
  handle = function(context, request)
    return context:change("revoke-token", nil, function()
      return context.manager.tokens:revoke(
        request.id,
        not context.account.is_admin and context.account.user or nil
      )
    end)
  end,
}

return routes
