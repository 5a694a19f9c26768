--- memcached, as a provider. Put it in policies/providers/, reload, and then:
---     heddle service create cache --provider memcached --component server 3 --wait
---     heddle service config cache servers
---@type heddle.Provider
local provider = {
  roles = {
    server = {
      memory = 256,
      aliases = { "MEMCACHED" },
      ports = { "client" },
      ready = { port = "client" },
    },
  },
}

function provider.launch(task)
  local megabytes = math.floor(task.memory * 0.8)
  return { command = { "memcached", "-l", task.host, "-p", task.ports.client, "-m", megabytes } }
end

function provider.publish(service)
  local lines = {}
  for index, member in ipairs(service.members) do
    lines[index] = ("%s:%d\n"):format(member.host, member.ports.client or 0)
  end
  return { servers = table.concat(lines) }
end

return provider
