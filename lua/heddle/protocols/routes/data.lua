--- The routes for the data that operators set for scripts.
local base64 = require("heddle.util.base64")
local refusal = require("heddle.util.refusal")

---@type table<string, heddle.Route>
local routes = {}

routes.data = {
  summary = "Lists the data that has been set, without its contents.",
  reply = "A list of `name`, `bytes`, `by` and `time`.",
  parameters = {},
  handle = function(context)
    return context.scheduler.feeds:list()
  end,
}

routes["set-data"] = {
  summary = "Replaces what `heddle.data(name)` returns with `content`: JSON of up to 1 MB, in base64. It makes "
    .. "no policy generation. For administrators.",
  reply = "`name`.",
  parameters = { name = "string", content = "string" },
  acts = true,
  handle = function(context, request)
    return context:change("set-data", request.name, function()
      context:require_admin("set data")
      local source = refusal.check(base64.decode(request.content), "content must be base64")
      context.scheduler.feeds:set(request.name, source, context.account.user)
      return { name = request.name }
    end)
  end,
}

routes["unset-data"] = {
  summary = "Undoes `set-data`, so that any file of that name counts again. For administrators.",
  reply = "`name`.",
  parameters = { name = "string" },
  acts = true,
  handle = function(context, request)
    return context:change("unset-data", request.name, function()
      context:require_admin("unset data")
      context.scheduler.feeds:unset(request.name)
      return { name = request.name }
    end)
  end,
}

return routes
