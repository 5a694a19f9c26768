--- The methods of Hadoop RPC that Lua answers, by protocol and then by name. Heartbeats and `allocate`
--- are answered in core/manager.
local clients = {}

for _, group in ipairs({
  require("heddle.protocols.yarn_rpc.clients"),
  require("heddle.protocols.yarn_rpc.labels"),
  (require("heddle.protocols.yarn_rpc.reservations")),
}) do
  for name, method in pairs(group) do
    clients[name] = method
  end
end

---@type table<string, table<string, heddle.RpcMethod>>
return {
  ApplicationClientProtocolPB = clients,
  ApplicationMasterProtocolPB = require("heddle.protocols.yarn_rpc.masters"),
  HAServiceProtocol = require("heddle.protocols.yarn_rpc.ha"),
  ResourceManagerAdministrationProtocolPB = require("heddle.protocols.yarn_rpc.admin"),
}
