--- Gives handles their methods that act. A script only proposes: the manager takes each action
--- once the script has returned.

---@class heddle.Action
---@field verb "drain"|"resume"|"kill"|"move"|"stop"|"enable"|"disable"|"override"
---@field target string # The id of a node, an application or a container, a script's name or a queue's path.
---@field detail? any
---@field by? string
---@field idle? boolean # It turned out to change nothing.

---@param facts heddle.Facts
---@param propose fun(action: heddle.Action)
return function(facts, propose)
  local function method(kind, verb)
    kind.methods[verb] = function(handle, detail)
      local target = kind.fields.id(kind.resolve(handle))
      if verb == "move" and type(detail) ~= "string" then
        error("move needs the name of a queue", 2)
      end
      propose({ verb = verb, target = target, detail = detail and tostring(detail):sub(1, 1000) })
    end
  end
  method(facts.node, "drain")
  method(facts.node, "resume")
  method(facts.app, "kill")
  method(facts.app, "move")
  method(facts.container, "stop")
end
