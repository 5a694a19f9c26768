--- IPv4 networks, such as 10.1.0.0/16. A lone address is a network of one.
local networks = {}

--- Returns nothing if it is malformed.
---@param network string
---@return number? address
---@return number? size
function networks.parse(network)
  local dotted, bits = network:match("^([%d.]+)/(%d+)$")
  local octets, address = { (dotted or network):match("^(%d+)%.(%d+)%.(%d+)%.(%d+)$") }, 0
  bits = tonumber(bits or 32)
  for _, octet in ipairs(octets) do
    address = tonumber(octet) <= 255 and address * 256 + tonumber(octet) or math.huge
  end
  if #octets == 4 and address < math.huge and bits <= 32 then
    return address, 2 ^ (32 - bits)
  end
end

---@param network string
---@param ip string
---@return boolean
function networks.has(network, ip)
  local start, size = networks.parse(network)
  local address = networks.parse(ip)
  return start ~= nil and address ~= nil and math.floor(start / size) == math.floor(address / size)
end

return networks
