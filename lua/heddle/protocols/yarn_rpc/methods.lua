--- The methods of Hadoop RPC that Lua answers, by protocol and then by name. Each names its request
--- and its reply, as core/rpc/proto has them.
local methods = { clients = {}, masters = {}, admin = {} }

---@param protocol table
---@param surveys? boolean # They walk the cluster, and so are answered by a copy of the manager.
---@return fun(name: string, request: string, reply: string, handle: fun(request: table, caller: any): table?)
function methods.definer(protocol, surveys)
  return function(name, request, reply, handle)
    protocol[name] = { request = request, reply = reply, handle = handle, surveys = surveys }
  end
end

return methods
