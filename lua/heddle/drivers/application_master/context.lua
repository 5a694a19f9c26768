--- An ApplicationMaster's launch context: what was submitted, with what a ResourceManager adds.
local credentials = require("heddle.hadoop.credentials")
local protobuf = require("heddle.hadoop.protobuf")
local text = require("heddle.util.text")

--- The timeline service files an application under a flow, which its tags may name.
---@param record heddle.AppRecord
---@return table<string, string>
local function flow_of(record)
  local is_named = record.name ~= "" and record.name ~= "N/A"
  local flow = {
    TIMELINE_FLOW_NAME_TAG = is_named and record.name or record.id:gsub("^application", "flow"),
    TIMELINE_FLOW_VERSION_TAG = "1",
    TIMELINE_FLOW_RUN_ID_TAG = ("%d"):format(record.submitted),
  }
  for _, tag in ipairs(record.tags) do
    local name, value = tag:match("^([^:]*):(.+)$")
    if name and flow[name:upper()] then
      flow[name:upper()] = value
    end
  end
  return flow
end

---@param record heddle.AppRecord
---@param token heddle.HadoopToken
---@param has_timeline boolean
---@return table
return function(record, token, has_timeline)
  local submitted, context = record.launch.context, {}
  for field, value in pairs(submitted) do
    context[field] = value
  end
  if submitted.retry_context then -- The first release stored it packed.
    context.retries = protobuf.decode("retries", submitted.retry_context)
  end
  local added = has_timeline and flow_of(record) or {}
  added.APPLICATION_WEB_PROXY_BASE = "/proxy/" .. record.id
  added.APP_SUBMIT_TIME_ENV = ("%d"):format(record.submitted)
  context.credentials, context.environment = credentials.add(submitted.credentials, token), {}
  for _, name in ipairs(text.sorted_keys(added)) do
    table.insert(context.environment, { name = name, value = added[name] })
  end
  for _, variable in ipairs(submitted.environment) do
    if not added[variable.name] then
      table.insert(context.environment, variable)
    end
  end
  return context
end
