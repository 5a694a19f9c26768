--- ApplicationMasterProtocol, apart from `allocate`. The caller is the application.
local reports = require("heddle.protocols.yarn_rpc.reports")

local methods, define = require("heddle.protocols.yarn_rpc.methods")()

define(
  "registerApplicationMaster",
  "register_master_request",
  "register_master_reply",
  function(view, request, record)
    local scheduler = view.scheduler
    local kept = view.manager.masters:register(record, request)
    return {
      kept = kept.containers,
      node_tokens = kept.node_tokens,
      largest = reports.resource(scheduler, scheduler:largest_container(record.object)),
      client_key = view.manager.kerberos:is_on() and view.manager.kerberos:client_key(record)
        or nil,
      acls = record.launch.acls,
      queue = record.queue,
      counted = scheduler.engine.settings.memory_only and { "MEMORY" } or { "MEMORY", "CPU" },
      resource_types = scheduler:resource_types(),
    }
  end
)

define(
  "finishApplicationMaster",
  "finish_master_request",
  "finish_master_reply",
  function(view, request, record)
    view.manager.masters:unregister(record, request)
    -- Until this is true, a master keeps asking.
    return { unregistered = not view.manager.store:settle() }
  end
)

return methods
