--- A table of the methods of Hadoop RPC that Lua answers, and how a file fills one in.

--- Its request and its reply are named as core/rpc/proto has them.
---@class heddle.RpcMethod
---@field request string
---@field reply string
---@field handle heddle.RpcHandler
---@field forked? boolean # It walks the cluster, and so is answered by a copy of the manager.

---@alias heddle.RpcHandler fun(view: heddle.YarnView, request: table, caller: any): table? # A master's `caller` is its application.
---@alias heddle.RpcDefiner fun(name: string, request: string, reply: string, handle: heddle.RpcHandler)

---@return table<string, heddle.RpcMethod> methods # By name.
---@return heddle.RpcDefiner define
---@return heddle.RpcDefiner define_forked
return function()
  local methods = {}
  local function definer(forked)
    return function(name, request, reply, handle)
      methods[name] = { request = request, reply = reply, handle = handle, forked = forked }
    end
  end
  return methods, definer(false), definer(true)
end
